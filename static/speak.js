// The Speak tab: sends text over the TTS WebSocket, then plays and captions the streamed audio.

import { key } from "./key.js";
import { Player } from "./player.js";
import { explain, t } from "./translations.js";

const RATE = 24_000;
const MAX_CHARS = 20_000;
const TICK_MS = 40;

const $ = (id) => document.getElementById(id);
let player = null;
let socket = null;
let current = null; // The utterance being spoken.

/** Opens the socket. It is called before the click, so that the handshake adds no latency. */
export function connect() {
  if (socket?.readyState <= WebSocket.OPEN) return;
  const url = new URL("v1/audio/speech/stream", document.baseURI);
  const protocols = key ? ["realtime", `openai-insecure-api-key.${key}`] : [];
  const mine = (socket = new WebSocket(url.href.replace(/^http/, "ws"), protocols));
  mine.binaryType = "arraybuffer";
  mine.onmessage = ({ data }) => mine === socket && current && receive(data);
  mine.onclose = () => {
    if (mine !== socket || !current || current.whole) return;
    showProblem(t("The server can't be reached. Is it running?"));
    stop();
  };
}

function showProblem(message) {
  $("speak-problem").textContent = message ?? "";
  $("speak-problem").hidden = !message;
}

async function speak(submit) {
  submit.preventDefault();
  const text = $("script").value.toWellFormed();
  const characters = [...text]; // The server counts code points.
  if (!text.trim()) return;
  if (characters.length > MAX_CHARS) {
    return showProblem(t("A text may have {} characters at most.", MAX_CHARS));
  }
  stop();
  connect();
  showProblem(null);
  $("first-audio").textContent = "";
  $("download").disabled = true;
  $("download").onclick = null;
  const mine = { characters, words: [], shown: -1, parts: [], asked: performance.now() };
  current = mine;
  mine.timer = setInterval(follow, TICK_MS);
  $("stop").disabled = false;
  drawCaption(0, 0);
  const config = {
    type: "session.config",
    response_format: "pcm",
    voice: $("voice").value || undefined,
    speed: Number($("speed").value),
    profile: $("profile").value || undefined,
    instructions: $("style").value || undefined,
  };
  const messages = [config, { type: "input.text", text }, { type: "input.done" }];
  const send = () => messages.forEach((message) => socket.send(JSON.stringify(message)));
  if (socket.readyState === WebSocket.OPEN) send();
  else socket.onopen = send;
  player ??= new Player(RATE);
  if (!(await player.start()) && current === mine) {
    showProblem(t("The browser blocked sound. Click again."));
    stop();
  }
}

function receive(data) {
  if (data instanceof ArrayBuffer) {
    if (!current.parts.length) {
      const ms = Math.round(performance.now() - current.asked);
      $("first-audio").textContent = t("First audio in {} ms", ms);
    }
    current.parts.push(data);
    return player.add(new Int16Array(data));
  }
  const event = JSON.parse(data);
  if (event.type === "speech.word") current.words.push(event);
  if (event.type === "error" && event.code !== "idle_timeout") showProblem(explain(event));
  if (event.type === "session.done") {
    current.whole = true;
    player.finish();
    offerDownload(current.parts);
  }
}

function follow() {
  const { words, characters } = current;
  if (current.whole && player.done) {
    drawCaption(characters.length, characters.length);
    return stop();
  }
  const before = current.shown;
  while (words[current.shown + 1]?.start_ms < player.position * 1000) current.shown++;
  if (current.shown === before) return;
  const { text, text_end: end } = words[current.shown];
  drawCaption(end - [...text].length, end);
}

function drawCaption(start, end) {
  const [played, now, ahead] = $("caption").children;
  played.textContent = current.characters.slice(0, start).join("");
  now.textContent = current.characters.slice(start, end).join("");
  ahead.textContent = current.characters.slice(end).join("");
  $("caption").classList.add("used");
  $("caption").scrollTop = now.offsetTop - $("caption").clientHeight / 2;
}

export function stop() {
  if (!current) return;
  const { timer, whole, parts } = current;
  current = null;
  clearInterval(timer);
  player?.stop();
  $("stop").disabled = true;
  if (whole) return;
  // Closing stops the synthesis, and keeps audio in flight out of the next utterance.
  socket.close();
  offerDownload(parts);
}

function offerDownload(parts) {
  $("download").disabled = !parts.length;
  $("download").onclick = () => {
    const href = URL.createObjectURL(wav(parts));
    Object.assign(document.createElement("a"), { href, download: "speech.wav" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
}

function wav(parts) {
  const size = parts.reduce((sum, part) => sum + part.byteLength, 0);
  const format = [Uint16Array.of(1, 1), Uint32Array.of(RATE, 2 * RATE), Uint16Array.of(2, 16)];
  const header = ["RIFF", Uint32Array.of(36 + size), "WAVEfmt ", Uint32Array.of(16), ...format];
  return new Blob([...header, "data", Uint32Array.of(size), ...parts], { type: "audio/wav" });
}

$("speak-form").onsubmit = speak;
$("stop").onclick = stop;
$("script").onfocus = connect;
$("script").onkeydown = ({ key, ctrlKey, metaKey }) => {
  if (key === "Enter" && (ctrlKey || metaKey)) $("speak-form").requestSubmit();
};
$("speak-panel").onkeydown = ({ key, isComposing }) => {
  if (key === "Escape" && !isComposing) stop();
};
