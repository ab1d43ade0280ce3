// Shows a text as it is spoken: what has been said, the current word, and what is still ahead.

import { element } from "../dom.js";

const WORDS = /[\p{L}\p{N}](?:.*[\p{L}\p{N}\p{M}])?/su;

export class Caption {
  #box;
  #characters;
  #words;
  #shown = 0; // How many words have been reached.
  #end = 0; // Where the current word ends.

  /** `box` holds three elements: for the text that is played, current and ahead. `words` grows. */
  constructor(box, text, words) {
    this.#box = box;
    this.#words = words;
    this.#characters = [...text]; // The server counts code points.
    const [played, now, ahead] = box.children;
    played.textContent = now.textContent = "";
    ahead.textContent = text;
    box.classList.add("used");
    box.scrollTop = 0;
  }

  /** Moves to the word that is heard `ms` into the audio. */
  follow(ms) {
    const before = this.#shown;
    while (this.#words[this.#shown]?.start_ms < ms) {
      const { text, text_end: end } = this.#words[this.#shown++];
      this.#advance(end - [...text].length, end);
    }
    if (this.#shown > before) this.#drawAhead();
  }

  /** Ends the caption, once all of the audio has been played. */
  finish() {
    this.follow(Infinity);
    this.#advance(this.#characters.length, this.#characters.length);
    this.#drawAhead();
  }

  /** Makes this range the current word. Any words before it that were passed over are marked. */
  #advance(start, end) {
    const [played, now] = this.#box.children;
    const passed = this.#text(this.#end, start);
    const { 0: unspoken = "", index = 0 } = passed.match(WORDS) ?? {};
    played.append(now.textContent + passed.slice(0, index));
    if (unspoken) played.append(element("s", "left-out", unspoken));
    played.append(passed.slice(index + unspoken.length));
    now.textContent = this.#text(Math.max(start, this.#end), end);
    this.#end = Math.max(end, this.#end);
  }

  #drawAhead() {
    const [played, now, ahead] = this.#box.children;
    played.normalize();
    ahead.textContent = this.#text(this.#end);
    this.#box.scrollTop = now.offsetTop + (now.offsetHeight - this.#box.clientHeight) / 2;
  }

  #text(start, end) {
    return this.#characters.slice(start, end).join("");
  }
}
