// A call's WebSocket transport, for networks that block WebRTC. The page schedules playback itself.

import { CallError, openSocket } from "./request.js";

const RATE = 24_000;
const CONNECT_MS = 10_000;
const BUFFER_S = 0.04; // This adds to the audio that the server sends ahead.
const MAX_UNSENT_BYTES = 500_000;

export class SocketLink {
  #owner;
  #socket;
  #output = new AudioContext({ sampleRate: RATE });
  #input = new AudioContext(); // Firefox requires the microphone's own sample rate.
  #speaker = this.#output.createMediaStreamDestination();
  #sources = new Set();
  #next = 0;
  #item = null; // The item being played: its id, response and samples received.

  /** `owner` is the same object that RtcLink takes. */
  constructor(owner) {
    this.#owner = owner;
    owner.signal.addEventListener("abort", () => {
      this.#socket?.close();
      for (const context of [this.#input, this.#output]) context.close();
    });
  }

  get isOpen() {
    return this.#socket?.readyState === WebSocket.OPEN;
  }

  send(message) {
    this.#socket.send(message);
  }

  /** Moves a call from WebRTC to this socket. Resolves to whether the socket opened. */
  async open(callId) {
    const { microphone, signal } = this.#owner;
    if (microphone) await this.#capture(microphone);
    signal.throwIfAborted();
    const path = `v1/realtime?audio=true&call_id=${callId}`;
    const socket = (this.#socket = openSocket(this.#owner, path));
    socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    await new Promise((done) => {
      socket.onopen = socket.onclose = done;
      setTimeout(done, CONNECT_MS);
    });
    if (!this.isOpen) return false;
    socket.onclose = () =>
      this.#owner.onLost(new CallError("connection_lost", "The connection to the server was lost."));
    this.#owner.onSound(this.#speaker.stream);
    return true;
  }

  async #capture(microphone) {
    await this.#input.audioWorklet.addModule(new URL("capture.js", import.meta.url));
    const capture = new AudioWorkletNode(this.#input, "capture", { numberOfOutputs: 0 });
    this.#input.createMediaStreamSource(microphone).connect(capture);
    capture.port.onmessage = ({ data }) => {
      if (!this.isOpen || this.#socket.bufferedAmount > MAX_UNSENT_BYTES) return;
      const audio = btoa(String.fromCharCode(...new Uint8Array(data)));
      this.#tell({ type: "input_audio_buffer.append", audio });
    };
  }

  #receive(event) {
    if (event.type === "response.output_audio.delta") return this.#play(event);
    if (event.type === "output_audio_buffer.cleared") this.#cut(event.response_id);
    this.#owner.onEvent(event);
  }

  #play({ item_id: id, response_id: response, delta }) {
    const bytes = Uint8Array.from(atob(delta), (character) => character.charCodeAt(0));
    const samples = Float32Array.from(new Int16Array(bytes.buffer), (sample) => sample / 32768);
    const buffer = this.#output.createBuffer(1, samples.length, RATE);
    buffer.copyToChannel(samples, 0);
    const source = new AudioBufferSourceNode(this.#output, { buffer });
    source.connect(this.#speaker);
    this.#sources.add(source);
    source.onended = () => this.#sources.delete(source);
    const now = this.#output.currentTime * RATE;
    if (this.#next <= now) this.#next = Math.ceil(now + BUFFER_S * RATE);
    source.start(this.#next / RATE);
    this.#next += samples.length;
    if (this.#item?.id !== id) this.#item = { id, response, samples: 0 };
    this.#item.samples += samples.length;
  }

  #cut(response) {
    if (this.#item?.response !== response) return;
    const unplayed = Math.max(0, this.#next - this.#output.currentTime * RATE);
    const audio_end_ms = Math.round((Math.max(0, this.#item.samples - unplayed) / RATE) * 1000);
    this.#tell({ type: "conversation.item.truncate", item_id: this.#item.id, audio_end_ms });
    for (const source of this.#sources) source.stop();
    [this.#item, this.#next] = [null, 0];
  }

  #tell(event) {
    if (this.isOpen) this.send(JSON.stringify(event));
  }
}
