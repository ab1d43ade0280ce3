// The Call tab: connects the page's controls to a Call.

import { key } from "./key.js";
import { watchLevels } from "./levels.js";
import { Transcript } from "./transcript.js";
import { Call } from "./voxline.js";
import { explain, t } from "./translations.js";

const STATES = {
  connecting: ["Connecting", "Allow the microphone if the browser asks."],
  listening: ["Listening", "Go ahead and speak."],
  thinking: ["Thinking", "Working on an answer."],
  speaking: ["Speaking", "Just talk to interrupt."],
  reconnecting: ["Reconnecting", "The network changed. The conversation is kept."],
  ended: ["Call ended", "Click Call to start again."],
};

const $ = (id) => document.getElementById(id);
const transcript = new Transcript($("transcript"));
let call = null;
let connected = null;
let pressed = false;

const inCall = () => call !== null && call.state !== "ended";
const isConnected = () => inCall() && call.session !== null && call.state !== "reconnecting";

export function showProblem(error) {
  $("problem").textContent = error ? explain(error) : "";
  $("problem").hidden = !error;
}

function showState() {
  let [name, hint] = STATES[call.state];
  if (call.state === "listening" && !call.microphone) {
    [name, hint] = ["Text only", "Type a message. To talk, hang up and click Call."];
  } else if (call.state === "listening" && call.muted) {
    [name, hint] = ["Muted", "The agent can't hear you."];
  }
  const canMute = inCall() && call.microphone !== null;
  const pushing = canMute && call.session !== null && $("push-to-talk").checked;
  if (pushing && !call.muted && call.state !== "thinking") {
    hint = pressed ? "Let go when you have finished." : "Hold the button or the space bar to talk.";
  }
  $("route").hidden = !inCall() || call.transport !== "websocket";
  $("talk-button").hidden = !pushing || call.state === "reconnecting";
  $("talk-button").ariaPressed = String(pressed);
  document.body.dataset.state = call.state;
  $("state").textContent = t(name);
  $("hint").textContent = t(hint);
  $("call").textContent = t(inCall() ? "Hang up" : "Call");
  $("mute").disabled = !canMute;
  $("mute").ariaPressed = String(canMute && call.muted);
}

/** Starts a call. Resolves to whether it connected. */
async function start(options) {
  const mine = (call = new Call());
  let was = mine.state;
  mine.addEventListener("state", () => {
    showState();
    if (mine.state === "reconnecting") transcript.cut();
    if (was === "reconnecting" && isConnected()) {
      setMode(); // The user may have changed the mode or voice while reconnecting.
      mine.setVoice($("voice").value || undefined);
    }
    was = mine.state;
    if (mine.state !== "ended") return;
    transcript.end();
    if (mine.error) showProblem(mine.error);
  });
  mine.addEventListener("event", ({ detail: event }) => {
    if (event.error) showProblem(event.error);
    if (event.type === "input_audio_buffer.speech_started") showProblem(null);
    transcript.show(event);
  });
  showProblem(null);
  try {
    const voice = $("voice").value || undefined;
    await mine.connect({ ...options, voice, key, pushToTalk: $("push-to-talk").checked });
  } catch {
    return false; // The state listener has already shown the error.
  }
  transcript.clear();
  if (mine.session.model === "none") {
    $("text").placeholder = t("Type something for the agent to say");
  }
  $("talk-button").focus(); // This has no effect while the button is hidden.
  watchLevels(mine, document.body);
  return true;
}

function toggleMute() {
  if ($("mute").disabled) return;
  call.muted = !call.muted;
  showState();
}

function setPressed(down) {
  if (down === pressed) return;
  pressed = down && !$("talk-button").hidden;
  if ($("talk-button").hidden) return;
  if (down) call.press();
  else call.release();
  showState();
}

function setMode() {
  if (!isConnected()) return;
  call.setPushToTalk($("push-to-talk").checked);
  showState();
  $("talk-button").focus();
}

/** Makes the space bar act as the talk button, unless another control has the focus. */
function onSpace(event) {
  const isFree = event.target.matches("#talk-button, #transcript, body");
  const isRelease = pressed && event.type === "keyup";
  if (event.key !== " " || $("talk-button").hidden || !(isFree || isRelease)) return;
  event.preventDefault();
  setPressed(event.type === "keydown");
}

async function sendText(submit) {
  submit.preventDefault();
  if (!$("text").value.trim()) return;
  if (!inCall()) connected = start({ microphone: false });
  if (!(await connected)) return;
  const text = $("text").value.trim();
  if (!text) return; // An earlier Enter, pressed while connecting, already sent the text.
  try {
    showProblem(null);
    if (call.session.model === "none") call.say(text);
    else call.ask(text);
    $("text").value = "";
  } catch (error) {
    showProblem(error);
  }
}

export function setWarming(warming) {
  if (call) return;
  const hint = warming ? "The server is loading its models." : "Click Call and ask something.";
  $("state").textContent = t(warming ? "Warming up" : "Ready");
  $("hint").textContent = t(hint);
}

$("call").onclick = () => (inCall() ? call.hangUp() : (connected = start()));
$("mute").onclick = toggleMute;
$("compose").onsubmit = sendText;
$("voice").onchange = () => isConnected() && call.setVoice($("voice").value);
$("push-to-talk").onchange = setMode;
$("talk-button").onpointerdown = () => setPressed(true);
for (const end of ["pointerup", "pointercancel", "blur"]) {
  addEventListener(end, () => setPressed(false));
}
addEventListener("keydown", onSpace);
addEventListener("keyup", onSpace);
addEventListener("pagehide", () => call?.hangUp());
addEventListener("keydown", ({ key, target, ctrlKey, metaKey, altKey }) => {
  const typing = target.matches("#text, select, #speak-panel *");
  if (key.toLowerCase() === "m" && !(typing || ctrlKey || metaKey || altKey)) toggleMute();
});
