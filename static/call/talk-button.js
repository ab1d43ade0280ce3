// The push-to-talk button, which is held with a pointer, with Enter, or with the space bar.

import { $ } from "../dom.js";

const button = $("talk-button");

/** Whether the space bar talks now. Only typing and the checkbox itself need it more. */
export function spaceTalks() {
  const focused = document.activeElement;
  const isTaken = focused.matches("input") && (focused !== $("text") || focused.value !== "");
  return button.offsetParent !== null && !isTaken;
}

/** Calls `onChange` with true when the button is pressed, and with false when it is let go. */
export function watchTalkButton(onChange) {
  let heldBy = null; // "pointer", or the name of a key.

  function press(by) {
    if (heldBy) return;
    heldBy = by;
    onChange(true);
  }

  function release(by) {
    if (!heldBy || by !== heldBy) return;
    heldBy = null;
    onChange(false);
  }

  button.onpointerdown = (event) => event.button === 0 && press("pointer");
  button.oncontextmenu = (event) => event.preventDefault(); // A long touch would open a menu.
  for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => release("pointer"));
  addEventListener("blur", () => release(heldBy));
  addEventListener("keydown", (event) => {
    const { key, target, isComposing } = event;
    const talks = key === " " ? spaceTalks() && !isComposing : key === "Enter" && target === button;
    if (!talks && key !== heldBy) return;
    event.preventDefault();
    press(key);
  });
  addEventListener("keyup", (event) => {
    if (event.key === heldBy) event.preventDefault(); // It would click the focused button.
    release(event.key);
  });
}
