// The browser client for a Voxline server. It does not modify the page.

import { CallError, request } from "./request.js";
import { RtcLink } from "./rtc-link.js";
import { SocketLink } from "./socket-link.js";

export { CallError };

const MAX_EVENT_BYTES = 65_536;
const MAX_TEXT_CHARS = 10_000;

const ENDINGS = {
  idle: "The call ended because nobody had spoken for a long time.",
  too_long: "The call reached the longest time that the server allows.",
  shutdown: "The server is restarting. Call again in a moment.",
};

const MICROPHONE_ERRORS = {
  NotAllowedError: [
    "microphone_denied",
    "The microphone is blocked. Allow it for this site from the address bar, then call again.",
  ],
  NotFoundError: ["no_microphone", "No microphone was found. Connect one, then call again."],
};

/**
 * One call. Dispatches `state` when `state` changes, and `event` with each event from the server
 * in `detail`. If the call ends by itself, `error` says why.
 */
export class Call extends EventTarget {
  /** "new", "connecting", "listening", "thinking", "speaking", "reconnecting" or "ended". */
  state = "new";
  error = null;
  session = null;
  /** "webrtc", or "websocket" after WebRTC has failed. */
  transport = "webrtc";
  /** The caller's and the agent's MediaStreams, for level meters. */
  microphone = null;
  speaker = null;

  #server;
  #link;
  #audio = new Audio();
  #ended = new AbortController();
  #reconnecting = false;
  #replyState = null;
  #awaitsTranscript = false;
  #releases = 0; // Push-to-talk turns that are waiting for a transcript.

  /** `server` defaults to the server that this module was loaded from. */
  constructor(server = new URL("..", import.meta.url)) {
    super();
    this.#server = String(server).replace(/\/?$/, "/");
  }

  /** Places the call. Call this from a click handler, so that the browser allows playback. */
  async connect({ microphone = true, voice, pushToTalk, key } = {}) {
    if (this.state !== "new") throw new CallError("already_used", "Make a new Call each time.");
    this.#setState("connecting");
    try {
      await this.#open(microphone, settings({ voice, pushToTalk }), key);
    } catch (error) {
      const reason = this.state === "ended" ? this.#ended.signal.reason : error;
      this.#end(reason);
      throw reason;
    }
  }

  hangUp() {
    this.#end(null);
  }

  get muted() {
    return !this.microphone?.getAudioTracks()[0].enabled;
  }

  set muted(muted) {
    for (const track of this.microphone?.getAudioTracks() ?? []) track.enabled = !muted;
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
    this.send({ type: "session.update", session: settings({ voice }) });
  }

  /** With push-to-talk on, the agent hears only the speech between `press()` and `release()`. */
  setPushToTalk(pushToTalk) {
    this.send({ type: "session.update", session: settings({ pushToTalk }) });
  }

  press() {
    this.send({ type: "output_audio_buffer.clear" });
    this.send({ type: "input_audio_buffer.clear" });
  }

  release() {
    this.send({ type: "input_audio_buffer.commit" });
    if (this.session.model !== "none") this.#releases++;
  }

  async #open(hasMicrophone, session, key) {
    const { signal } = this.#ended;
    const owner = {
      server: this.#server,
      key,
      signal,
      onEvent: (event) => this.#receive(event),
      onSound: (stream) => this.#play(stream),
      onLost: (error) => this.#end(error),
      onReconnecting: (is) => {
        [this.#reconnecting, this.#replyState, this.#awaitsTranscript] = [is, null, false];
        this.#setState(is ? "reconnecting" : "listening");
      },
      onBlocked: async () => {
        this.transport = "websocket";
        if (await (this.#link = new SocketLink(owner)).open(rtc.callId)) return rtc.close();
        const failed = "Neither WebRTC nor a WebSocket gets through: check for a firewall or a proxy.";
        this.#end(new CallError("connection_failed", failed));
        signal.throwIfAborted();
      },
    };
    const rtc = new RtcLink(owner);
    const iceServers = request(owner, "v1/ice_servers").then((response) => response.json());
    iceServers.catch(() => {}); // Errors surface when it is awaited, after the microphone opens.
    if (hasMicrophone) owner.microphone = this.microphone = await openMicrophone();
    if (!(await (this.#link = rtc).open(session, iceServers))) await owner.onBlocked();
    if (this.state === "connecting") {
      await new Promise((done) => this.addEventListener("state", done, { once: true }));
    }
    signal.throwIfAborted();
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
    switch (event.type) {
      case "session.created":
      case "session.updated":
        this.session = event.session;
        break;
      case "input_audio_buffer.speech_stopped":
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
      case "call.ended":
        this.#end(ENDINGS[event.reason] ? new CallError(event.reason, ENDINGS[event.reason]) : null);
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
    const state = this.#replyState ?? (this.#awaitsTranscript ? "thinking" : "listening");
    if (!this.#reconnecting) this.#setState(state);
    this.dispatchEvent(new CustomEvent("event", { detail: event }));
  }

  #end(error) {
    for (const track of this.microphone?.getTracks() ?? []) track.stop();
    if (this.state === "ended") return;
    this.error = error;
    this.#ended.abort(error ?? new CallError("hung_up", "The call was hung up."));
    this.#audio.srcObject = null;
    this.#setState("ended");
  }

  #setState(state) {
    if (state === this.state || this.state === "ended") return;
    this.state = state;
    this.dispatchEvent(new Event("state"));
  }
}

function checkLength(text) {
  if ([...text].length <= MAX_TEXT_CHARS) return;
  throw new CallError("text_too_long", `A text may have ${MAX_TEXT_CHARS} characters at most.`);
}

/** Builds a session update. Undefined fields are omitted, so the server keeps their values. */
function settings({ voice, pushToTalk }) {
  const turn_detection = { true: null, false: { type: "semantic_vad" } }[pushToTalk];
  return { type: "realtime", audio: { input: { turn_detection }, output: { voice } } };
}

async function openMicrophone() {
  if (!navigator.mediaDevices) {
    throw new CallError(
      "needs_https",
      "Browsers allow the microphone only over HTTPS or on localhost. Open this page at an " +
        "https:// address or at http://localhost.",
    );
  }
  try {
    const audio = { echoCancellation: true, noiseSuppression: true, channelCount: 1 };
    return await navigator.mediaDevices.getUserMedia({ audio });
  } catch ({ name }) {
    const other = ["microphone_failed", `The microphone could not be opened (${name}).`];
    throw new CallError(...(MICROPHONE_ERRORS[name] ?? other));
  }
}
