// The signed-in page: choosing a character, and calling them.

import { Call } from "/voice/static/voxline.js";
import { api } from "./api.js";
import { Captions } from "./captions.js";
import { $, element } from "./dom.js";
import { createFace } from "./face/face.js";
import { showMemory } from "./memory.js";
import { reloadAllTabs } from "./session.js";

const STATES = {
  new: "Calling",
  connecting: "Calling",
  reconnecting: "Reconnecting",
  listening: "Listening",
  thinking: "Thinking",
  speaking: "Speaking",
};

const captions = new Captions($("captions"));
let character, face, call;

export function openRoom(characters, userName) {
  for (const one of characters) {
    const button = element("button", "", one.name);
    button.onclick = () => one === character || choose(one);
    $("characters").append(button);
  }
  choose(characters.find(({ id }) => id === localStorage.character) ?? characters[0]);
  $("captions").dataset.hint = `Hello, ${userName}. Call, and just start talking.`;
  $("room").hidden = false;
}

function choose(chosen) {
  call?.hangUp();
  character = chosen;
  localStorage.character = document.body.dataset.character = chosen.id;
  face?.remove();
  $("stage").prepend((face = createFace(chosen.id)));
  $("name").textContent = chosen.name;
  $("tagline").textContent = chosen.tagline;
  $("problem").textContent = "";
  for (const button of $("characters").children) {
    button.ariaPressed = button.textContent === chosen.name;
  }
  captions.clear();
  showControls();
}

async function placeCall() {
  const placed = (call = new Call());
  placed.addEventListener("state", () => {
    if (placed.error) $("problem").textContent = placed.error.message;
    showControls();
  });
  placed.addEventListener("event", ({ detail: event }) => {
    captions.show(event);
    if (event.type === "app.message" && event.data.forgotten) showForgotten(placed);
    if (event.type === "error") $("problem").textContent = event.error.message;
    if (event.type === "input_audio_buffer.speech_started") $("problem").textContent = "";
  });
  face.follow(placed);
  captions.clear();
  showControls();
  try {
    const { key } = await api("POST", `characters/${character.id}/calls`);
    await placed.connect({ key, visemes: true, clientData: { language: navigator.language } });
  } catch (error) {
    if (placed.state === "ended") return; // The user hung up, or `placed.error` has been shown.
    placed.hangUp();
    throw error;
  }
}

/** The server ends a call whose character was told to forget, in this tab or in any other. */
function showForgotten(ended) {
  ended.hangUp();
  captions.clear();
  $("problem").textContent = `The call has ended, so that ${character.name} could forget.`;
}

const isInCall = () => Boolean(call) && call.state !== "ended";

function showControls() {
  $("room").dataset.state = call?.state ?? "ended";
  $("state").textContent = STATES[call?.state] ?? "";
  $("call").textContent = isInCall() ? "Hang up" : `Call ${character.name}`;
  $("typing").hidden = $("mute").hidden = !isInCall();
  $("mute").ariaPressed = Boolean(call?.microphone && call.muted);
}

/** Makes an event handler that shows its failure to the user. */
const reporting = (action) => async (event) => {
  event.preventDefault();
  $("problem").textContent = "";
  try {
    await action(event);
  } catch (error) {
    $("problem").textContent = error.message;
  }
};

$("call").onclick = reporting(() => (isInCall() ? call.hangUp() : placeCall()));
$("show-memory").onclick = reporting(() => showMemory(character));
$("mute").onclick = () => {
  call.muted = !call.muted;
  showControls();
};
$("typing").onsubmit = reporting(({ target: form }) => {
  call.ask(form.elements.text.value);
  form.reset();
});
$("sign-out").onclick = reporting(async () => {
  call?.hangUp();
  await api("DELETE", "session");
  reloadAllTabs();
});
