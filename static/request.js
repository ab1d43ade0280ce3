// Sends HTTP requests to the server, and turns every failure into a CallError.

const TIMEOUT_MS = 10_000;

/** An error whose `message` can be shown to users, and whose `code` is for programs. */
export class CallError extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

export async function request({ server, key }, path, { headers, ...options } = {}) {
  const response = await fetch(server + path, {
    ...options,
    headers: { ...headers, ...(key && { Authorization: `Bearer ${key}` }) },
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw new CallError("server_unreachable", "The server can't be reached. Is it running?");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  const message = error?.message ?? `The server refused the call (HTTP ${response.status}).`;
  const refusal = new CallError(error?.code ?? "call_refused", message);
  throw Object.assign(refusal, { status: response.status });
}
