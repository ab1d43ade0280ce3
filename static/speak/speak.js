// The Speak tab: sends a text to be spoken, then plays, captions and saves the streamed audio.

import { $ } from "../dom.js";
import { Player } from "./player.js";
import { Caption } from "./speak-caption.js";
import { connect, disconnect, RATE, synthesize } from "./speak-socket.js";
import { explain, setText, t } from "../languages/translations.js";

const MAX_CHARS = 20_000;
const TICK_MS = 40;

let player = null;
let current = null; // The utterance being spoken.

export { connect };

/** Stops speaking and frees the server's stream, because the tab is being left. */
export function stop() {
  end();
  disconnect();
}

/** Shows what `write` returns in one of the tab's messages. Without `write` it hides it. */
function show(id, write) {
  setText($(id), write ?? (() => "")).hidden = !write;
}

function showProblem(problem) {
  show("speak-problem", () => (problem.english ? t(problem.english) : explain(problem)));
}

async function speak(submit) {
  submit.preventDefault();
  const text = $("script").value.toWellFormed();
  if (!text.trim()) {
    $("script").focus();
    return showProblem({ code: "empty_text" });
  }
  if ([...text].length > MAX_CHARS) {
    return show("speak-problem", () => t("A text may have {} characters at most.", MAX_CHARS));
  }
  end();
  for (const id of ["speak-problem", "speak-notice", "first-audio"]) show(id);
  $("download").disabled = true;
  $("stop").disabled = false;
  const { words, cancel } = synthesize(text, settings(), { onAudio, onProblem, onDone, onFailure });
  const mine = (current = {
    cancel,
    caption: new Caption($("caption"), text, words),
    parts: [],
    asked: performance.now(),
    timer: setInterval(follow, TICK_MS),
  });
  player ??= new Player(RATE);
  if (!(await player.start()) && current === mine) onFailure({ code: "sound_blocked" });
}

/** Leaves out whatever is set to "Default", so that the server's own setting holds. */
function settings() {
  return {
    voice: $("voice").value || undefined,
    speed: Number($("speed").value) || undefined,
    profile: $("profile").value || undefined,
    instructions: $("style").value || undefined,
  };
}

function onAudio(samples) {
  if (!current.parts.length) {
    const ms = Math.round(performance.now() - current.asked);
    show("first-audio", () => t("First audio in {} ms", ms));
  }
  current.parts.push(samples);
  player.add(samples);
}

function onProblem(problem) {
  current.hasGaps ||= problem.code !== "tts_fallback";
  showProblem(problem);
}

function onDone() {
  current.isDone = true;
  player.finish();
  offerDownload(current);
}

function onFailure(problem) {
  showProblem(problem);
  end();
}

function follow() {
  if (!(current.isDone && player.done)) return current.caption.follow(player.position * 1000);
  current.caption.finish();
  end();
}

function end() {
  if (!current) return;
  clearInterval(current.timer);
  current.cancel();
  player?.stop();
  $("stop").disabled = true;
  offerDownload(current);
  current = null;
}

/** Offers the audio so far. If it is not the whole text, a notice and the file's name say so. */
function offerDownload({ parts, isDone, hasGaps }) {
  const samples = parts.reduce((sum, part) => sum + part.length, 0);
  $("download").disabled = !samples;
  if (samples && !isDone) {
    const seconds = (samples / RATE).toFixed(1);
    show("speak-notice", () => t("The download is cut off after {} s.", seconds));
  } else if (samples && hasGaps) {
    show("speak-notice", () => t("The download lacks the text that was left out."));
  }
  const download = isDone && !hasGaps ? "speech.wav" : "speech-incomplete.wav";
  $("download").onclick = () => {
    const href = URL.createObjectURL(wav(parts, 2 * samples));
    Object.assign(document.createElement("a"), { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
}

function wav(parts, size) {
  const format = [Uint16Array.of(1, 1), Uint32Array.of(RATE, 2 * RATE), Uint16Array.of(2, 16)];
  const header = ["RIFF", Uint32Array.of(36 + size), "WAVEfmt ", Uint32Array.of(16), ...format];
  return new Blob([...header, "data", Uint32Array.of(size), ...parts], { type: "audio/wav" });
}

$("speak-form").onsubmit = speak;
$("stop").onclick = end;
$("script").onfocus = connect;
$("script").onkeydown = ({ key, ctrlKey, metaKey }) => {
  if (key === "Enter" && (ctrlKey || metaKey)) $("speak-form").requestSubmit();
};
$("speak-panel").onkeydown = ({ key, isComposing }) => {
  if (key === "Escape" && !isComposing) end();
};
