// Has one text at a time spoken over the speech WebSocket, and finds out why if that fails.

import { access } from "../key.js";
import { openSocket, request } from "../client/request.js";

export const RATE = 24_000;
const PATH = "v1/audio/speech/stream";
const QUIET_MS = 3000; // After this long without a message, the server is asked if it is alive.
const TIMEOUT_MS = 4000;
// The speech goes on after these errors. Any other means that the request was refused.
const PARTIAL = [
  "tts_failed",
  "tts_fallback",
  "unsupported_script",
  "text_left_out",
  "nothing_to_say",
];
const CUT = { english: "The connection to the server was lost before the end of the text." };
const BLOCKED = {
  english: "A WebSocket did not get through. Try again; if it goes on, check for a proxy.",
};

let spare = null;

/** Opens the next text's socket. Call it before the click, so that the handshake adds no delay. */
export function connect() {
  if (!(spare?.readyState <= WebSocket.OPEN)) spare = openSocket(access, PATH);
}

export function disconnect() {
  spare?.close();
  spare = null;
}

access.addEventListener("change", disconnect);

/**
 * Asks for `text`. Returns `words`, a list of `speech.word` events that is kept up to date, and
 * `cancel`. Unless that is called, the last callback is `onDone` or `onFailure`.
 */
export function synthesize(text, settings, { onAudio, onProblem, onDone, onFailure }) {
  connect();
  // Each text has a socket of its own, so no setting or late audio carries over to the next.
  const socket = spare;
  spare = null;
  const words = [];
  let [samples, soundMs] = [0, 0];
  let [wasOpen, isOver] = [false, false];
  let watchdog;

  function close() {
    if (isOver) return;
    isOver = true;
    clearTimeout(watchdog);
    socket.onopen = socket.onmessage = socket.onclose = null;
    socket.close(); // This stops the synthesis.
    if (wasOpen) connect();
  }

  function fail(problem) {
    if (isOver) return;
    close();
    onFailure(problem);
  }

  function watch() {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => {
      if (wasOpen) socket.send(JSON.stringify({ type: "ping" }));
      watchdog = setTimeout(() => fail({ code: "server_unreachable" }), TIMEOUT_MS);
    }, QUIET_MS);
  }

  function send() {
    wasOpen = true;
    watch();
    const config = { type: "session.config", response_format: "pcm", ...settings };
    for (const message of [config, { type: "input.text", text }, { type: "input.done" }]) {
      socket.send(JSON.stringify(message));
    }
  }

  function receiveAudio(audio) {
    samples += audio.length;
    if (audio.some(Boolean)) soundMs = (1000 * samples) / RATE;
    onAudio(audio);
  }

  function receiveEvent(event) {
    if (event.type === "speech.word") {
      words.push(event);
    } else if (event.type === "audio.done") {
      // Words are announced ahead of their audio, which never comes if the voice then fails.
      while (words.at(-1)?.start_ms >= Math.round(soundMs)) words.pop();
    } else if (event.type === "error") {
      (PARTIAL.includes(event.code) ? onProblem : fail)(event);
    } else if (event.type === "session.done") {
      close();
      onDone();
    }
  }

  socket.binaryType = "arraybuffer";
  socket.onmessage = ({ data }) => {
    watch();
    if (data instanceof ArrayBuffer) receiveAudio(new Int16Array(data));
    else receiveEvent(JSON.parse(data));
  };
  socket.onclose = async () => {
    clearTimeout(watchdog);
    fail(wasOpen ? CUT : await whyNotOpened());
  };
  if (socket.readyState === WebSocket.OPEN) send();
  else socket.onopen = send;
  watch();
  return { words, cancel: close };
}

/** A browser hides why a WebSocket was refused, so this asks for the same path without one. */
async function whyNotOpened() {
  const problem = await request(access, PATH, { timeoutMs: TIMEOUT_MS }).then(
    () => null,
    (refusal) => refusal,
  );
  if (problem?.status === 401 && !access.key) return { code: "needs_key" };
  // A 400 only says that this request was not for a WebSocket.
  return !problem || problem.status === 400 ? BLOCKED : problem;
}
