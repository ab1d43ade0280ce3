// The Call tab: connects the page's controls to a Call.

import { availability } from "../availability.js";
import { callStatus, idleStatus } from "./call-status.js";
import { $ } from "../dom.js";
import { access } from "../key.js";
import { watchLevels } from "./levels.js";
import { Outbox } from "./outbox.js";
import { watchTalkButton } from "./talk-button.js";
import { Transcript } from "./transcript.js";
import { explain, setText, t } from "../languages/translations.js";
import { chosenVoice, showVoiceInUse } from "../voices.js";
import { Call } from "../voxline.js";

const transcript = new Transcript($("transcript"));
const outbox = new Outbox(transcript);
let call = null;
let wantsMicrophone = false;
let pressed = false;
let pushToTalk; // Undefined until the user chooses, so that a client secret's setting holds.
let problems = [];

const inCall = () => call !== null && call.state !== "ended";
const isConnected = () => inCall() && !["connecting", "reconnecting"].includes(call.state);

function showProblems(...errors) {
  problems = errors.filter(Boolean);
  setText($("problem"), () => problems.map(explain).join("\n"));
  $("problem").hidden = !problems.length;
}

/** Removes the messages that a new turn makes stale. A lost microphone is still lost. */
function clearProblems() {
  showProblems(call.microphoneError);
}

function showState() {
  const canMute = inCall() && call.microphone !== null;
  const canTalk = isConnected() && !call.muted && !call.microphoneError;
  const pushing = $("push-to-talk").checked;
  $("talk-button").hidden = !(pushing && canTalk);
  $("talk-button").ariaPressed = String(pressed);
  const [name, hint] = inCall()
    ? callStatus(call, { wantsMicrophone, pushing, pressed })
    : idleStatus(call !== null, availability.problem);
  setText($("state"), () => t(name));
  setText($("hint"), () => t(hint));
  setText($("call"), () => t(inCall() ? "Hang up" : "Call"));
  document.body.dataset.state = call?.state ?? "new";
  $("route").hidden = !inCall() || call.transport !== "websocket";
  $("mute").disabled = !canMute;
  $("mute").ariaPressed = String(canMute && call.muted);
  const recites = call?.session?.model === "none";
  $("text").placeholder = t(recites ? "Type something for the agent to say" : "Or type a message");
}

async function start(microphone) {
  const mine = (call = new Call());
  wantsMicrophone = microphone;
  mine.addEventListener("state", onState);
  mine.addEventListener("event", ({ detail }) => mine === call && onEvent(detail));
  mine.addEventListener("microphone", () => {
    clearProblems();
    showState();
  });
  mine.addEventListener("replaced", () => {
    transcript.cut("failed");
    returnMessages(({ isSent }) => isSent);
  });
  clearProblems();
  availability.pause();
  const choices = { microphone, voice: chosenVoice(), key: access.key, pushToTalk };
  try {
    await mine.connect({ ...choices, clientData: new URLSearchParams(location.search) });
  } catch {
    return; // `onState` has already shown the error.
  }
  transcript.clear();
  if (!$("text").value) $("talk-button").focus(); // This has no effect while it is hidden.
  watchLevels(mine, document.body);
}

function onState() {
  if (isConnected()) sendMessages();
  if (!inCall()) {
    const needsKey = call.error?.status === 401; // The form for a key explains that.
    showProblems(needsKey ? null : call.error);
    transcript.end(call.error ? "failed" : "cancelled");
    returnMessages();
    showVoiceInUse("");
    availability.watch().then(() => needsKey && $("key").focus());
  }
  showState();
}

function onEvent(event) {
  if (event.error) {
    console.warn(`${event.error.code}: ${event.error.message}`);
    showProblems(event.error, call.microphoneError);
  }
  if (event.type === "input_audio_buffer.speech_started") clearProblems();
  if (event.session && inCall()) {
    const { input, output } = event.session.audio;
    showVoiceInUse(output.voice);
    $("push-to-talk").checked = pushToTalk ?? input.turn_detection === null;
    showState();
  }
  outbox.confirm(call, event);
  transcript.show(event);
}

function submitText(submit) {
  submit.preventDefault();
  const text = $("text").value.trim().toWellFormed(); // The server refuses half of a pair.
  if (!text) return;
  try {
    outbox.add(text);
  } catch (error) {
    return showProblems(error);
  }
  $("text").value = "";
  if (!inCall()) return start(false);
  clearProblems();
  if (isConnected()) sendMessages();
  showState();
}

function sendMessages() {
  try {
    outbox.send(call);
  } catch (error) {
    putInBox(outbox.takeBack(({ isSent }) => !isSent));
    showProblems(error);
  }
}

/** Gives messages back to the user. They are not sent again unasked, as they may have arrived. */
function returnMessages(test) {
  const texts = outbox.takeBack(test);
  putInBox(texts);
  if (texts.length) showProblems(...problems, { code: "message_unsent" });
}

function putInBox(texts) {
  if (texts.length) $("text").value = [...texts, $("text").value].join(" ").trim();
}

function toggleMute() {
  if ($("mute").disabled) return;
  call.muted = !call.muted;
  showState();
}

/** Runs a request of the call. The connection may have closed before the call has noticed. */
function attempt(request) {
  try {
    if (inCall()) request();
  } catch (error) {
    showProblems(error);
  }
  showState();
}

watchTalkButton((down) => {
  pressed = down;
  if (down) clearProblems();
  attempt(() => (down ? call.press() : call.release()));
});
$("call").onclick = ({ detail: clicks }) => {
  if (clicks > 1) return; // The second click of a double click would undo the first.
  if (inCall()) call.hangUp();
  else start(true);
};
$("call").onkeydown = (event) => {
  if (event.key === "Enter" && event.repeat) event.preventDefault(); // So would a held key.
};
$("mute").onclick = toggleMute;
$("compose").onsubmit = submitText;
$("voice").addEventListener("change", () => attempt(() => call.setVoice(chosenVoice())));
$("push-to-talk").onchange = () => {
  pushToTalk = $("push-to-talk").checked;
  attempt(() => call.setPushToTalk(pushToTalk));
  $("talk-button").focus();
};
availability.addEventListener("change", () => {
  // The last call's refusal, such as "not ready", is stale once the server is back.
  if (!availability.problem) showProblems(...problems.filter(({ status }) => status !== 503));
  showState();
});
for (const change of ["focusin", "focusout", "input", "online", "offline", "translated"]) {
  addEventListener(change, showState);
}
addEventListener("pagehide", () => call?.hangUp());
addEventListener("keydown", ({ key, target, ctrlKey, metaKey, altKey, repeat }) => {
  const typing = target.matches("#text, #key, select, #speak-panel *");
  if (typing || ctrlKey || metaKey || altKey || repeat) return;
  if (key.toLowerCase() === "m") toggleMute();
});
