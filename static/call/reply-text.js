// Shows a reply's text in three parts: what has been played, the current word, and the rest.

import { element } from "../dom.js";
import { Markdown } from "./markdown.js";

const WORDS = /[\p{L}\p{N}](?:.*[\p{L}\p{N}\p{M}])?/dsu;
const WAIT_MS_PER_CHAR = 0.05; // Deltas are rendered in batches, and a long text less often.

export class ReplyText {
  root = element("div", "text");
  #text = "";
  #markdown = new Markdown("");
  #isStale = false;
  #wordStart = 0;
  #wordEnd = 0;
  #passedOver = []; // The `[start, end]` of each run of words that the voice went past.
  #leftOut = []; // Those of them that are shown as not spoken.

  get isEmpty() {
    return !this.#text.trim();
  }

  /** The element at which the voice is, unless all has been played. */
  get position() {
    return this.root.querySelector(".now, .ahead");
  }

  write(delta) {
    this.#text += delta;
    if (!this.#isStale) setTimeout(() => this.#render(), this.#text.length * WAIT_MS_PER_CHAR);
    this.#isStale = true;
  }

  play(word) {
    this.#render();
    let start = this.#text.indexOf(word, this.#wordEnd);
    const isUnspoken = ([from, to]) => from <= start && start + word.length <= to;
    while (this.#markdown.unspoken.some(isUnspoken)) start = this.#text.indexOf(word, start + 1);
    if (start < 0) return;
    const passed = this.#text.slice(this.#wordEnd, start).match(WORDS);
    if (passed) this.#passedOver.push(passed.indices[0].map((at) => this.#wordEnd + at));
    this.#moveTo(start, start + word.length);
  }

  /** Strikes through the words that the voice went past. */
  showLeftOut() {
    this.#leftOut = this.#passedOver;
    for (const run of this.#markdown.runs) this.#draw(run);
  }

  /** Ends the reply. If it was cut, `mark` is put after the last word that was played. */
  end(mark) {
    this.#render();
    const end = mark ? this.#wordEnd : this.#text.length;
    this.#moveTo(end, end);
    if (!mark) return;
    const lastPlayed = [...this.root.querySelectorAll(".played")].at(-1);
    if (lastPlayed) lastPlayed.after(mark);
    else this.root.prepend(mark);
  }

  #render() {
    if (!this.#isStale) return;
    this.#isStale = false;
    this.#markdown = new Markdown(this.#text);
    for (const run of this.#markdown.runs) this.#draw(run);
    this.root.replaceChildren(...this.#markdown.nodes);
  }

  #moveTo(start, end) {
    const from = this.#wordStart;
    [this.#wordStart, this.#wordEnd] = [start, end];
    for (const run of this.#markdown.runs) {
      if (run.start < end && from < run.start + run.text.length) this.#draw(run);
    }
  }

  #draw({ start, text, span }) {
    // Each part is a class, and the place in the source where it ends.
    const parts = [
      ...this.#leftOut.flatMap(([from, to]) => [["played", from], ["left-out", to]]),
      ["played", this.#wordStart],
      ["now", this.#wordEnd],
      ["ahead", Infinity],
    ];
    const offsets = [0, ...parts.map(([, end]) => Math.max(0, end - start))];
    const part = ([name], i) => element("span", name, text.slice(offsets[i], offsets[i + 1]));
    span.replaceChildren(...parts.map(part).filter(({ textContent }) => textContent));
  }
}
