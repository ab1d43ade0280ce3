// Live captions: the user's words as they are recognised, and the character's as they are played.

import { element } from "./dom.js";

const MAX_BUBBLES = 200;
const NEAR_END_PX = 60;
// Chinese is written without spaces, also around its punctuation.
const UNSPACED = /[\p{Script=Han}\u3000-\u303f\uff00-\uffef]/u;

export class Captions {
  #root;
  #turns = new Map(); // The bubbles of the turns that have no transcript yet, by their item's id.
  #reply = null;

  constructor(root) {
    this.#root = root;
  }

  clear() {
    this.#root.replaceChildren();
    this.#turns.clear();
    this.#reply = null;
  }

  /** Takes each event from the server. */
  show(event) {
    const root = this.#root;
    const wasAtEnd = root.scrollHeight - root.scrollTop - root.clientHeight < NEAR_END_PX;
    this.#apply(event);
    if (wasAtEnd) root.scrollTop = root.scrollHeight;
  }

  #apply(event) {
    switch (event.type) {
      case "input_audio_buffer.speech_started":
        return this.#turn(event.item_id);
      case "turn.partial":
        return this.#turn(event.item_id).replaceChildren(event.text);
      case "conversation.item.input_audio_transcription.completed":
      case "conversation.item.input_audio_transcription.failed":
        return this.#endTurn(event.item_id, event.transcript);
      case "conversation.item.added": {
        const [part] = event.item.content ?? [];
        return part?.type === "input_text" && this.#add("user", part.text);
      }
      case "speech.word":
        return this.#addWord(event.text);
      case "response.done":
        this.#reply?.classList.toggle("cut", event.response.status !== "completed");
        this.#reply = null;
    }
  }

  #turn(id) {
    if (!this.#turns.has(id)) this.#turns.set(id, this.#add("user partial"));
    return this.#turns.get(id);
  }

  #endTurn(id, transcript) {
    if (transcript) this.#turn(id).replaceWith(element("p", "user", transcript));
    else this.#turns.get(id)?.remove();
    this.#turns.delete(id);
  }

  #addWord(word) {
    this.#reply ??= this.#add("assistant");
    const last = this.#reply.textContent.slice(-1);
    if (last && !UNSPACED.test(last + word[0])) this.#reply.append(" ");
    this.#reply.append(element("span", "word", word));
  }

  #add(className, text = "") {
    if (this.#root.children.length >= MAX_BUBBLES) this.#root.firstChild.remove();
    return this.#root.appendChild(element("p", className, text));
  }
}
