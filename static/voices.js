// The voice menu. Until its user chooses, the server or a client secret decides the voice.

import { $ } from "./dom.js";

const menu = $("voice");
const [byDefault] = menu.options;
let voices = [];
let chosen = "";
let inUse = ""; // The voice of the call under way.

export const chosenVoice = () => chosen || undefined;

/** Takes the server's current voices. A choice that is no longer among them is dropped. */
export function setVoices(list) {
  if (JSON.stringify(list) === JSON.stringify(voices)) return; // An open menu would close.
  voices = list;
  if (!voices.some(({ id }) => id === chosen)) chosen = "";
  menu.replaceChildren(byDefault, ...voices.map(({ id }) => new Option(id, id)));
  menu.disabled = false;
  draw();
}

/** Shows the voice that a call really has. Give "" when the call has ended. */
export function showVoiceInUse(voice) {
  if (voice === inUse) return;
  inUse = voice;
  draw();
}

function draw() {
  menu.value = chosen || inUse;
  byDefault.disabled = inUse !== ""; // A call can only be changed to a voice with a name.
  const voice = voices.find(({ id }) => id === menu.value) ?? voices[0];
  $("style-field").hidden = !voice?.takes_style;
}

menu.addEventListener("change", () => {
  chosen = menu.value;
  draw();
});
