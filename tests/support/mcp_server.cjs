// An MCP server on the official TypeScript SDK. It speaks stdio, or with the argument "http" prints
// the port that it listens on. Each run that matters is a line in the file RUNS.
//
// Over HTTP, /mcp is the shop that mcp_server.py also is, and /listed has the tools that a test gives.
// A test sets `scene` by a POST to /scene.

const { randomUUID } = require("node:crypto");
const fs = require("node:fs");
const http = require("node:http");
const { json } = require("node:stream/consumers");
const { Server } = require("@modelcontextprotocol/sdk/server/index.js");
const { McpServer } = require("@modelcontextprotocol/sdk/server/mcp.js");
const types = require("@modelcontextprotocol/sdk/types.js");
const { z } = require("zod");

const scene = { tools: [], result: null, error: null, faults: [], statusOfExpired: 404 };
const sessions = new Map();

const note = (run) => fs.appendFileSync(process.env.RUNS, `${JSON.stringify(run)}\n`);
const say = (text) => ({ content: [{ type: "text", text }] });

function shop() {
  const server = new McpServer({ name: "shop", version: "1" });
  const add = (name, inputSchema, run) => server.registerTool(name, { inputSchema }, run);
  const refund = {
    order: z.string().default("all"),
    amount: z.number().nullish(),
    to: z.object({ city: z.string().default("London") }).nullish(),
  };
  add("refund", refund, ({ order }) => (note(order), say(`Refunded ${order}.`)));
  add("process", {}, () => say(`${process.pid}`));
  add("wait", { file: z.string() }, async ({ file }) => {
    note("wait");
    while (!fs.existsSync(file)) await new Promise((resolve) => setTimeout(resolve, 10));
    return say("Waited.");
  });
  add("block", { file: z.string() }, ({ file }) => {
    note("block");
    while (!fs.existsSync(file)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
    return say("Unblocked.");
  });
  add("fail", { message: z.string() }, ({ message }) => {
    throw new Error(message);
  });
  add("mutter", { words: z.string() }, ({ words }) => {
    console.error(words);
    console.log(words);
    console.log(JSON.stringify({ jsonrpc: "2.0", method: "notifications/message", params: { words } }));
    return say("Muttered.");
  });
  add("receipt", {}, () => ({
    content: [{ type: "resource", resource: { uri: "shop://receipt", text: "One kettle." } }],
  }));
  const logIn = add("log_in", {}, () => {
    add("balance", {}, () => say("Ten pounds."));
    logIn.remove();
    return say("Logged in.");
  });
  add("die", {}, () => (note("die"), process.exit(1)));
  return server;
}

function listed() {
  const server = new Server({ name: "listed", version: "1" }, { capabilities: { tools: {} } });
  server.setRequestHandler(types.ListToolsRequestSchema, ({ params }) => {
    const end = Number(params?.cursor ?? 0) + 50;
    const nextCursor = end < scene.tools.length ? `${end}` : undefined;
    return { tools: scene.tools.slice(end - 50, end), nextCursor };
  });
  server.setRequestHandler(types.CallToolRequestSchema, ({ params }) => {
    note([params.name, params.arguments]);
    if (scene.error) throw Object.assign(new Error(), scene.error);
    return scene.result ?? say("Done.");
  });
  return server;
}

// What may befall the next calls of a tool, on the way there or back.
const faults = {
  expired: (response) => turnAway(response),
  unauthorised: (response) => response.writeHead(401).end("Who are you?"),
  gateway: (response) => (note("unanswered"), response.writeHead(504).end("Gateway Timeout")),
  reset: (response) => (note("unanswered"), response.destroy()),
  html: (response) => answerAs(response, "text/html", "<p>Rosebud</p>"),
  json: (response) => answerAs(response, "application/json", '{"Rosebud'),
  event: (response) => answerAs(response, "text/event-stream", "data: Rosebud\n\n"),
  ended: (response) => answerAs(response, "text/event-stream", ""),
  huge: (response) => answerAs(response, "text/event-stream", `data: ${"x".repeat(9e6)}\n\n`),
  accepted: (response) => (note("unanswered"), response.writeHead(202).end()),
  // The client tries to resume this stream, and finds nobody there.
  gone: (response) => {
    response.on("finish", () => process.exit(1));
    answerAs(response, "text/event-stream", "id: 1\nretry: 100\ndata:\n\n");
  },
};

function answerAs(response, type, body) {
  note("unanswered");
  response.writeHead(200, { "content-type": type }).end(body);
}

// The SDK's examples answer with 404, and many servers with 400.
function turnAway(response) {
  const status = scene.statusOfExpired;
  const error = { code: status === 404 ? -32001 : -32000, message: "Session not found" };
  response.writeHead(status, { "content-type": "application/json" });
  response.end(JSON.stringify({ jsonrpc: "2.0", error, id: null }));
}

async function serve(request, response) {
  const body = request.method === "POST" ? await json(request) : undefined;
  if (request.url === "/scene") {
    if (body.expire) sessions.clear();
    Object.assign(scene, body);
    return response.end(`${sessions.size}`);
  }
  const id = request.headers["mcp-session-id"];
  if (id && !sessions.has(id)) return turnAway(response);
  if (body?.method === "tools/call" && scene.faults.length) {
    const fault = scene.faults.shift();
    if (fault === "expired") sessions.delete(id);
    return faults[fault](response);
  }
  let transport = sessions.get(id);
  if (!transport) {
    const sdk = require("@modelcontextprotocol/sdk/server/streamableHttp.js");
    transport = new sdk.StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => sessions.set(id, transport),
      onsessionclosed: (id) => sessions.delete(id),
    });
    await (request.url.startsWith("/listed") ? listed() : shop()).connect(transport);
  }
  await transport.handleRequest(request, response, body);
}

if (process.argv[2] === "http") {
  const server = http.createServer(serve);
  server.listen(0, "127.0.0.1", () => console.log(server.address().port));
} else {
  const { StdioServerTransport } = require("@modelcontextprotocol/sdk/server/stdio.js");
  shop().connect(new StdioServerTransport());
}
