// Draws the conversation from the server's events. Text is never inserted as HTML.

import { element } from "../dom.js";
import { Follower } from "./follow.js";
import { ReplyText } from "./reply-text.js";
import { setText, t } from "../languages/translations.js";

const MAX_MESSAGES = 300;
const STAGES = {
  endpoint: "End of turn",
  stt: "Transcription",
  llm: "Language model",
  tts: "Speech",
  playout: "Playout",
};
const MIN_BAR_MS = 1500; // Bars share this scale, so that turns can be compared.
const CUT_MARKS = {
  cancelled: "interrupted",
  failed: "cut by a failure",
  incomplete: "cut at the length limit",
  unsupported_script: "partly not spoken",
};

function label(tag, className, english) {
  return setText(element(tag, className), () => t(english));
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
    legend.append(setText(element("span", stage), () => `${t(name)} ${ms}`));
  }
  return element("div", "latency", bar, legend);
}

export class Transcript {
  #root;
  #turns = new Map();
  #captioned = null;
  #lastTurn = null; // The newest turn that has its words, as { id, message }.
  #reply = null;
  #isApology = false; // It answers nothing, so its delay says nothing.
  #transcribes = true;
  #follower;

  constructor(root) {
    this.#root = root;
    this.#follower = new Follower(root, () => this.#reply?.position);
  }

  /** Removes the previous call's messages, and keeps a greeting that the new call has started. */
  clear() {
    for (const old of this.#root.querySelectorAll(".old")) old.remove();
  }

  /** Closes any open messages when the call ends, and marks all messages as old. */
  end(status) {
    this.cut(status);
    for (const message of this.#root.children) message.classList.add("old");
  }

  /** Ends the current reply as "cancelled" or "failed", and removes turns with no transcript. */
  cut(status) {
    this.#endReply(status);
    for (const id of this.#turns.keys()) this.#endTurn(id, "");
  }

  /** Shows a typed message that the server does not have yet, and returns its element. */
  addUnconfirmed(text) {
    const message = this.#add("you pending", "You", element("p", "", text));
    this.#follower.resume();
    return message;
  }

  show(event) {
    this.#apply(event);
    if (!event.type.endsWith(".delta")) this.#follower.update();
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
        if (this.#transcribes) this.#openTurn(event.item_id);
        if (event.item_id === this.#captioned) this.#captioned = null;
        break;
      case "input_audio_buffer.cleared":
      case "session.updated":
        // Words that were never committed get no transcript. If the turn goes on, they come back.
        this.#turns.get(this.#captioned)?.remove();
        this.#turns.delete(this.#captioned);
        break;
      case "turn.joined":
        this.#join(event.item_id, event.previous_item_id);
        break;
      case "conversation.item.input_audio_transcription.completed":
      case "conversation.item.input_audio_transcription.failed":
        this.#endTurn(event.item_id, event.transcript);
        break;
      case "conversation.item.added":
        if (event.item.role === "user" && event.item.content[0].type === "input_text") {
          this.#add("you", "You", element("p", "", event.item.content[0].text));
        }
        break;
      case "response.created":
        this.#isApology = Boolean(event.response.metadata?.apology);
        this.#reply = new ReplyText();
        this.#add("agent", "Agent", this.#reply.root);
        break;
      case "response.output_audio_transcript.delta":
        this.#reply?.write(event.delta);
        break;
      case "speech.word":
        this.#reply?.play(event.text);
        break;
      case "turn.metrics":
        if (!this.#isApology) this.#reply?.root.after(latencyBar(event));
        break;
      case "response.done":
        this.#endReply(event.response.status, event.response.status_details?.error?.code);
        break;
    }
  }

  #endReply(status, errorCode) {
    const [reply, mark] = [this.#reply, CUT_MARKS[errorCode] ?? CUT_MARKS[status]];
    if (!reply) return;
    this.#reply = null;
    const message = reply.root.parentElement;
    if (reply.isEmpty) return message.remove();
    if (errorCode) reply.showLeftOut();
    reply.end(mark && label("span", "cut-mark", mark));
    message.classList.toggle("cut", Boolean(mark));
  }

  #add(className, speaker, content) {
    const message = element("article", className, label("h2", "", speaker), content);
    this.#root.append(message);
    if (this.#root.children.length > MAX_MESSAGES) this.#root.firstElementChild.remove();
    return message;
  }

  #openTurn(id) {
    if (!this.#turns.has(id)) {
      this.#turns.set(id, this.#add("you pending", "You", element("p")));
      this.#turns.get(id).ariaHidden = "true"; // A screen reader would talk over the caller.
    }
    return this.#turns.get(id);
  }

  /** Moves an earlier turn's words into this one, and removes the answer that came between. */
  #join(id, earlierId) {
    if (this.#lastTurn?.id !== earlierId) return;
    const [earlier, message] = [this.#lastTurn.message, this.#openTurn(id)];
    while (earlier.nextElementSibling?.matches(".agent.cut")) earlier.nextElementSibling.remove();
    message.dataset.earlier = earlier.querySelector("p").textContent;
    earlier.remove();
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
    const { earlier } = message.dataset;
    message.querySelector("p").textContent = earlier ? `${earlier} ${text}` : text;
    this.#lastTurn = { id, message };
  }
}
