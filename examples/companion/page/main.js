// Opens the room for a user who is signed in, and the sign-in form for anyone else.

import { api } from "./api.js";
import { $ } from "./dom.js";
import { createFace } from "./face/face.js";
import { openRoom } from "./room.js";
import { reloadAllTabs } from "./session.js";

function openWelcome(characters) {
  $("portraits").append(...characters.map(({ id }) => createFace(id)));
  $("sign-in").onsubmit = async (event) => {
    event.preventDefault();
    try {
      // Each of the two buttons has its route as its value.
      await api("POST", event.submitter.value, Object.fromEntries(new FormData(event.target)));
      reloadAllTabs();
    } catch (error) {
      $("sign-in-problem").textContent = error.message;
      for (const face of $("portraits").children) face.cue("worried");
    }
  };
  $("welcome").hidden = false;
}

const [characters, { name }] = await Promise.all([api("GET", "characters"), api("GET", "session")]);
if (name) openRoom(characters, name);
else openWelcome(characters);
