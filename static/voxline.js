// The browser client for a Voxline server. It does not modify the page.

import { Expression } from "./client/expression.js";
import { Microphone } from "./client/microphone.js";
import { CallError, request } from "./client/request.js";
import { RtcLink } from "./client/rtc-link.js";
import { SocketLink } from "./client/socket-link.js";

export { CallError };

const MAX_EVENT_BYTES = 65_536;
const MAX_TEXT_CHARS = 10_000;

const BLOCKED = "Neither WebRTC nor a WebSocket gets through: check for a firewall or a proxy.";
const ENDINGS = {
  idle: "The call ended because nobody had spoken for a long time.",
  too_long: "The call reached the longest time that the server allows.",
  shutdown: "The server was stopped, which ended the call. Call again when it is back.",
};

/**
 * One call. Dispatches `state` when `state` changes, and `event` with each event from the server
 * in `detail`. It dispatches `cue`, with a `name` in `detail`, when a cue's place is heard. If the
 * call ends by itself, `error` says why.
 *
 * Two events are only for Voxline's own page: `microphone`, when `microphoneError` changes, and
 * `replaced`, when a new connection takes the place of a broken one, whose events are lost.
 */
export class Call extends EventTarget {
  /** "new", "connecting", "listening", "thinking", "speaking", "reconnecting" or "ended". */
  state = "new";
  error = null;
  session = null;
  /** "webrtc", or "websocket" after WebRTC has failed. */
  transport = "webrtc";
  /** The agent's MediaStream, for a level meter. */
  speaker = null;

  #server;
  #link;
  #audio = new Audio();
  #ended = new AbortController();
  #microphone = new Microphone(this.#ended.signal);
  #expression = new Expression((name) => {
    this.dispatchEvent(new CustomEvent("cue", { detail: { name } }));
  });
  #muted = false;
  #choices = {}; // The settings that the server has not confirmed yet.
  #reconnecting = false;
  #replyState = null;
  #awaitsTranscript = false;
  #releases = 0; // Push-to-talk turns that are waiting for a transcript.

  /** `server` defaults to the server that this module was loaded from. */
  constructor(server = new URL("..", import.meta.url)) {
    super();
    this.#server = String(server).replace(/\/?$/, "/");
    this.#microphone.addEventListener("change", () => {
      this.#link?.useMicrophone();
      this.dispatchEvent(new Event("microphone"));
    });
  }

  /** Places the call. Call this from a click handler, so that the browser allows playback. */
  async connect({ microphone = true, voice, pushToTalk, visemes, key, clientData } = {}) {
    if (this.state !== "new") throw new CallError("already_used", "Make a new Call each time.");
    const { signal } = this.#ended;
    const ended = new Promise((done) => signal.addEventListener("abort", done));
    this.#setChoices({ voice, pushToTalk, visemes: visemes ? true : undefined });
    this.#setState("connecting");
    const opened = this.#open(microphone, key, clientData).catch((error) => this.#end(error));
    await Promise.race([opened, ended]);
    signal.throwIfAborted();
  }

  hangUp() {
    this.#end(null);
  }

  /** The caller's MediaStream. A microphone that was lost and opened again has a new one. */
  get microphone() {
    return this.#microphone.stream;
  }

  get microphoneError() {
    return this.#microphone.error;
  }

  /** The mouth shape that is heard now, if the call was connected with `visemes`. */
  get viseme() {
    return this.#expression.viseme;
  }

  get muted() {
    return this.#muted || !this.microphone;
  }

  set muted(muted) {
    this.#muted = Boolean(muted);
    this.#updateMicrophone();
  }

  /** Sends any client event. */
  send(event) {
    const message = JSON.stringify(event);
    if (!this.#link?.isOpen) {
      throw new CallError("not_connected", "The call is not connected.");
    }
    // Browsers close the data channel if a message is too large.
    if (new Blob([message]).size > MAX_EVENT_BYTES) {
      throw new CallError("event_too_large", "That is too long to send.");
    }
    this.#link.send(message);
  }

  /** Makes the agent speak `text` verbatim. */
  say(text) {
    checkLength(text);
    this.send({ type: "speech.say", text });
  }

  /** Interrupts the agent and makes it answer `text`. */
  ask(text) {
    checkLength(text);
    const item = { type: "message", role: "user", content: [{ type: "input_text", text }] };
    this.send({ type: "output_audio_buffer.clear" });
    this.send({ type: "conversation.item.create", item });
    this.send({ type: "response.create" });
  }

  setVoice(voice) {
    this.#choose({ voice });
  }

  /** With push-to-talk on, the agent hears only the speech between `press()` and `release()`. */
  setPushToTalk(pushToTalk) {
    this.#choose({ pushToTalk });
  }

  press() {
    this.send({ type: "output_audio_buffer.clear" });
    this.send({ type: "input_audio_buffer.clear" });
  }

  release() {
    this.send({ type: "input_audio_buffer.commit" });
    if (this.session.model !== "none") this.#releases++;
  }

  get #isWaiting() {
    return this.state === "connecting" || this.state === "reconnecting";
  }

  /** Changes a setting now, or as soon as there is a connection. */
  #choose(choice) {
    if (!this.#isWaiting) this.send({ type: "session.update", session: settings(choice) });
    this.#setChoices(choice);
  }

  #setChoices(choices) {
    Object.assign(this.#choices, choices);
    this.#choices.pushToTalk = { true: true, false: false }[this.#choices.pushToTalk];
    this.#updateMicrophone();
  }

  #confirmChoices({ audio }) {
    const { voice, visemes } = audio.output;
    const actual = { voice, visemes, pushToTalk: audio.input.turn_detection === null };
    for (const [name, value] of Object.entries(actual)) {
      if (this.#choices[name] === value) this.#setChoices({ [name]: undefined });
    }
  }

  #sendChoices() {
    for (const [name, value] of Object.entries(this.#choices)) {
      if (value === undefined || !this.#link.isOpen) continue;
      this.send({ type: "session.update", session: settings({ [name]: value }) });
    }
  }

  #updateMicrophone() {
    // Until the server has push-to-talk on, it would take any speech for a turn.
    this.#microphone.enabled = !this.#muted && !this.#choices.pushToTalk;
  }

  async #open(hasMicrophone, key, clientData) {
    const { signal } = this.#ended;
    const owner = {
      server: this.#server,
      key,
      signal,
      microphone: this.#microphone,
      onEvent: (event) => this.#receive(event),
      onSound: (stream) => this.#play(stream),
      onLost: (error) => this.#end(error),
      onReconnecting: (is) => {
        this.#reconnecting = is;
        this.#updateState();
      },
      onReplaced: () => {
        [this.#replyState, this.#awaitsTranscript, this.#releases] = [null, false, 0];
        this.#expression.stop();
        this.dispatchEvent(new Event("replaced"));
      },
      onBlocked: async () => {
        this.transport = "websocket";
        if (await (this.#link = new SocketLink(owner)).open(rtc.callId)) return rtc.close();
        this.#end(new CallError("connection_failed", BLOCKED));
        signal.throwIfAborted();
      },
    };
    const rtc = new RtcLink(owner);
    const iceServers = request(owner, "v1/ice_servers").then((response) => response.json());
    iceServers.catch(() => {}); // Errors surface when it is awaited, after the microphone opens.
    if (hasMicrophone) await this.#microphone.open();
    const session = () => settings(this.#choices);
    if (!(await (this.#link = rtc).open(session, clientData, iceServers))) await owner.onBlocked();
    if (this.state === "connecting") {
      await new Promise((done) => this.addEventListener("state", done, { once: true }));
    }
  }

  #play(stream) {
    this.#audio.srcObject = this.speaker = stream;
    // Safari plays nothing without an explicit play().
    this.#audio.play().catch(({ name }) => {
      if (name !== "NotAllowedError") return;
      this.#end(new CallError("sound_blocked", "The browser blocked sound. Click to call again."));
    });
  }

  #receive(event) {
    this.#expression.receive(event, this.#link.delayMs);
    switch (event.type) {
      case "session.created":
      case "session.updated":
        this.#confirmChoices((this.session = event.session));
        break;
      case "input_audio_buffer.speech_stopped":
      case "input_audio_buffer.committed": // Push-to-talk on a WebSocket gets only this one.
        this.#awaitsTranscript = this.session.model !== "none";
        break;
      case "input_audio_buffer.speech_started":
        this.#awaitsTranscript = false;
        break;
      case "conversation.item.input_audio_transcription.completed":
      case "conversation.item.input_audio_transcription.failed":
        // Request the answer only after the transcript, so that a press with no words gets none.
        if (this.#releases && event.transcript) this.send({ type: "response.create" });
        this.#releases = Math.max(0, this.#releases - 1);
        this.#awaitsTranscript = false;
        break;
      case "error":
        if (event.error.code !== "input_audio_buffer_commit_empty") break;
        this.#releases = Math.max(0, this.#releases - 1);
        break;
      case "call.ended":
        this.#end(errorFor(event.reason));
        break;
      case "response.created":
        this.#replyState = "thinking";
        break;
      case "output_audio_buffer.started":
      case "speech.resumed":
        this.#replyState = "speaking";
        break;
      case "speech.paused":
      case "response.done":
        this.#replyState = null;
        break;
    }
    this.#updateState();
    this.dispatchEvent(new CustomEvent("event", { detail: event }));
  }

  #updateState() {
    if (this.#reconnecting) return this.#setState("reconnecting");
    if (this.#isWaiting) this.#sendChoices();
    this.#setState(this.#replyState ?? (this.#awaitsTranscript ? "thinking" : "listening"));
  }

  #end(error) {
    if (this.state === "ended") return;
    this.error = error;
    this.#ended.abort(error ?? new CallError("hung_up", "The call was hung up."));
    this.#audio.srcObject = null;
    this.#expression.stop();
    this.#setState("ended");
  }

  #setState(state) {
    if (state === this.state || this.state === "ended") return;
    this.state = state;
    this.dispatchEvent(new Event("state"));
  }
}

/** Returns the error for a call that the server has ended, or null for a plain hang-up. */
function errorFor(reason) {
  return ENDINGS[reason] ? new CallError(reason, ENDINGS[reason]) : null;
}

function checkLength(text) {
  if ([...text].length <= MAX_TEXT_CHARS) return;
  throw new CallError("text_too_long", `A text may have ${MAX_TEXT_CHARS} characters at most.`);
}

/** Builds a session update. Undefined fields are omitted, so the server keeps their values. */
function settings({ voice, visemes, pushToTalk }) {
  const turn_detection = { true: null, false: { type: "semantic_vad" } }[pushToTalk];
  return { type: "realtime", audio: { input: { turn_detection }, output: { voice, visemes } } };
}
