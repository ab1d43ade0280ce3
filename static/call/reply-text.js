// Shows a reply's text in three parts: what has been played, the current word, and the rest.

import { element } from "../dom.js";
import { Markdown } from "./markdown.js";

const PARTS = ["played", "now", "ahead"];
const WAIT_MS_PER_CHAR = 0.05; // Deltas are rendered in batches, and a long text less often.

export class ReplyText {
  root = element("div", "text");
  #text = "";
  #markdown = new Markdown("");
  #isStale = false;
  #wordStart = 0;
  #wordEnd = 0;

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
    if (start >= 0) this.#moveTo(start, start + word.length);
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
    const edges = [start, this.#wordStart, this.#wordEnd, Infinity];
    const offsets = edges.map((edge) => Math.max(0, edge - start));
    const part = (name, i) => element("span", name, text.slice(offsets[i], offsets[i + 1]));
    span.replaceChildren(...PARTS.map(part).filter(({ textContent }) => textContent));
  }
}
