// Sends HTTP requests and opens WebSockets with the key, and turns failures into CallErrors.

const TIMEOUT_MS = 10_000;
export const RECONNECT_FOR_MS = 30_000; // The server's RECONNECT_GRACE_S.

/** An error whose `message` can be shown to users, and whose `code` is for programs. */
export class CallError extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

export function connectionLost() {
  return new CallError("connection_lost", "The connection to the server was lost.");
}

export function sleep(ms) {
  return new Promise((done) => setTimeout(done, ms));
}

export async function request({ server, key }, path, options = {}) {
  const { headers, timeoutMs = TIMEOUT_MS, ...rest } = options;
  // A header holds bytes, and the server reads them as UTF-8.
  const token = key && String.fromCharCode(...new TextEncoder().encode(key));
  const response = await fetch(server + path, {
    ...rest,
    headers: { ...headers, ...(token && { Authorization: `Bearer ${token}` }) },
    signal: AbortSignal.timeout(timeoutMs),
  }).catch(() => {
    throw new CallError("server_unreachable", "The server can't be reached. Is it running?");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  const message = error?.message ?? `The server refused the call (HTTP ${response.status}).`;
  const refusal = new CallError(error?.code ?? "call_refused", message);
  throw Object.assign(refusal, { status: response.status });
}

/** Opens a WebSocket. The key goes in a subprotocol, whose few allowed characters need escapes. */
export function openSocket({ server, key }, path) {
  const url = new URL(server + path, location).href.replace(/^http/, "ws");
  if (!key) return new WebSocket(url);
  const escaped = encodeURIComponent(key).replaceAll("(", "%28").replaceAll(")", "%29");
  return new WebSocket(url, ["realtime", `voxline-key.${escaped}`]);
}
