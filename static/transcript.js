// Draws the conversation from the server's events. Text is never inserted as HTML.

import { t } from "./translations.js";

const MAX_MESSAGES = 300;
const STAGES = {
  endpoint: "End of turn",
  stt: "Transcription",
  llm: "Language model",
  tts: "Speech",
  playout: "Playout",
};
const MIN_BAR_MS = 1500; // Bars share this scale, so that turns can be compared.

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** Shows a reply in three parts: the played text, the current word, and the unplayed text. */
class ReplyText {
  #text = "";
  #wordStart = 0;
  #wordEnd = 0;
  #parts = ["played", "now", "ahead"].map((name) => element("span", name));

  constructor(message) {
    this.message = message;
    message.querySelector("p").append(...this.#parts);
  }

  write(delta) {
    this.#text += delta;
    this.#draw();
  }

  play(word) {
    const start = this.#text.indexOf(word, this.#wordEnd);
    if (start >= 0) [this.#wordStart, this.#wordEnd] = [start, start + word.length];
    this.#draw();
  }

  end(cut) {
    this.#wordStart = this.#wordEnd;
    this.#draw();
    if (!this.#text.trim()) this.message.remove();
    if (!cut) return;
    this.message.classList.add("cut");
    this.#parts[2].before(element("span", "cut-mark", t("interrupted")));
  }

  #draw() {
    const edges = [0, this.#wordStart, this.#wordEnd, Infinity];
    this.#parts.forEach((part, i) => (part.textContent = this.#text.slice(edges[i], edges[i + 1])));
  }
}

function latencyBar(metrics) {
  const bar = element("div", "bar");
  const legend = element("div", "legend", element("b", "", `${metrics.total_ms} ms`));
  for (const [stage, name] of Object.entries(STAGES)) {
    const ms = metrics[`${stage}_ms`];
    if (!ms) continue;
    const segment = element("span", stage);
    segment.style.width = `${(100 * ms) / Math.max(metrics.total_ms, MIN_BAR_MS)}%`;
    bar.append(segment);
    legend.append(element("span", stage, `${t(name)} ${ms}`));
  }
  return element("div", "latency", bar, legend);
}

export class Transcript {
  #root;
  #turns = new Map();
  #captioned = null;
  #reply = null;
  #transcribes = true;
  #following = true;

  constructor(root) {
    this.#root = root;
    // Keep the newest message in view, unless the reader has scrolled up.
    let lastTop = 0;
    root.onscroll = () => {
      const atEnd = root.scrollHeight - root.scrollTop - root.clientHeight < 24;
      if (atEnd || root.scrollTop < lastTop) this.#following = atEnd;
      lastTop = root.scrollTop;
    };
    new ResizeObserver(() => this.#follow()).observe(root);
  }

  /** Removes the previous call's messages, and keeps a greeting that the new call has started. */
  clear() {
    for (const old of this.#root.querySelectorAll(".old")) old.remove();
  }

  /** Closes any open messages when the call ends, and marks all messages as old. */
  end() {
    this.cut();
    for (const message of this.#root.children) message.classList.add("old");
  }

  /** Marks the current reply as interrupted, and removes turns that have no transcript yet. */
  cut() {
    this.#reply?.end(true);
    this.#reply = null;
    for (const id of this.#turns.keys()) this.#endTurn(id, "");
  }

  show(event) {
    this.#apply(event);
    this.#follow();
  }

  #follow() {
    if (this.#following) this.#root.scrollTop = this.#root.scrollHeight;
  }

  #apply(event) {
    switch (event.type) {
      case "session.created":
        this.#transcribes = event.session.model !== "none";
        break;
      case "input_audio_buffer.speech_started":
        if (this.#transcribes) this.#openTurn(event.item_id);
        break;
      case "turn.partial":
        this.#openTurn(event.item_id).querySelector("p").textContent = event.text;
        this.#captioned = event.item_id;
        break;
      case "input_audio_buffer.committed":
        if (event.item_id === this.#captioned) this.#captioned = null;
        break;
      case "input_audio_buffer.cleared":
      case "session.updated":
        // Words that were never committed get no transcript. If the turn goes on, they come back.
        this.#turns.get(this.#captioned)?.remove();
        this.#turns.delete(this.#captioned);
        break;
      case "conversation.item.input_audio_transcription.completed":
      case "conversation.item.input_audio_transcription.failed":
        this.#endTurn(event.item_id, event.transcript);
        break;
      case "conversation.item.added":
        if (event.item.role === "user" && event.item.content[0].type === "input_text") {
          this.#add("you", "You", event.item.content[0].text);
        }
        break;
      case "response.created":
        this.#reply = new ReplyText(this.#add("agent", "Agent"));
        break;
      case "response.output_audio_transcript.delta":
        this.#reply?.write(event.delta);
        break;
      case "speech.word":
        this.#reply?.play(event.text);
        break;
      case "turn.metrics":
        this.#reply?.message.append(latencyBar(event));
        break;
      case "response.done":
        this.#reply?.end(event.response.status === "cancelled");
        this.#reply = null;
        break;
    }
  }

  #add(className, speaker, text = "") {
    const parts = [element("h2", "", t(speaker)), element("p", "", text)];
    const message = element("article", className, ...parts);
    this.#root.append(message);
    if (this.#root.children.length > MAX_MESSAGES) this.#root.firstElementChild.remove();
    return message;
  }

  #openTurn(id) {
    if (!this.#turns.has(id)) {
      this.#turns.set(id, this.#add("you pending", "You"));
      this.#turns.get(id).ariaHidden = "true"; // A screen reader would talk over the caller.
    }
    return this.#turns.get(id);
  }

  #endTurn(id, text) {
    if (!text) {
      this.#turns.get(id)?.remove();
      return this.#turns.delete(id);
    }
    const message = this.#openTurn(id);
    this.#turns.delete(id);
    message.classList.remove("pending");
    message.ariaHidden = null;
    message.querySelector("p").textContent = text;
  }
}
