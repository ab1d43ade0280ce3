// Holds typed messages until the server has them, so that a broken connection loses none.

import { CallError } from "../client/request.js";

const MAX_MESSAGES = 16;

export class Outbox {
  #transcript;
  #messages = [];

  constructor(transcript) {
    this.#transcript = transcript;
  }

  add(text) {
    if (this.#messages.length >= MAX_MESSAGES) throw new CallError("queue_full", "Too many wait.");
    this.#messages.push({ text, isSent: false, shown: this.#transcript.addUnconfirmed(text) });
  }

  /** Sends the messages that wait. Throws a CallError at the first that can't be sent. */
  send(call) {
    for (const message of this.#messages.filter(({ isSent }) => !isSent)) {
      if (call.session.model === "none") call.say(message.text);
      else call.ask(message.text);
      message.isSent = true;
    }
  }

  /** Takes each of the server's events. With no agent no item is made, so any event confirms. */
  confirm(call, { type, item }) {
    const isOurs = ({ text }) =>
      type === "conversation.item.added" && item.role === "user" && item.content[0].text === text;
    const confirmed = this.#messages.find(
      (message) => message.isSent && (call.session.model === "none" || isOurs(message)),
    );
    this.takeBack((message) => message === confirmed);
  }

  /** Removes the messages that pass `test`, and returns their texts. */
  takeBack(test = () => true) {
    const taken = this.#messages.filter(test);
    this.#messages = this.#messages.filter((message) => !taken.includes(message));
    for (const { shown } of taken) shown.remove();
    return taken.map(({ text }) => text);
  }
}
