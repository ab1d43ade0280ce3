// Calls the routes in backend/routes.py. The browser sends the session cookie by itself.

const TIMEOUT_MS = 15_000;

/** Returns the answer's JSON, or throws an error whose message can be shown to the user. */
export async function api(method, path, body) {
  const response = await fetch(`/api/${path}`, {
    method,
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw new Error("The server can't be reached. Is it running?");
  });
  if (response.ok) return response.json();
  const { error } = await response.json().catch(() => ({}));
  throw new Error(error?.message ?? `The server failed (HTTP ${response.status}).`);
}
