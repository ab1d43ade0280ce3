// A call's WebSocket transport, for networks that block WebRTC. The page schedules playback itself.

import { RECONNECT_FOR_MS, connectionLost, openSocket, sleep } from "./request.js";

const RATE = 24_000;
const CONNECT_MS = 10_000;
const QUIET_MS = 1_000; // After this long with no event, the server is asked if it is there.
const PONG_MS = 2_000;
const BUFFER_S = 0.04; // This adds to the audio that the server sends ahead.
const MAX_UNSENT_BYTES = 500_000;

export class SocketLink {
  #owner;
  #socket;
  #output = new AudioContext({ sampleRate: RATE });
  #input = new AudioContext(); // Firefox requires the microphone's own sample rate.
  #speaker = this.#output.createMediaStreamDestination();
  #capture = null;
  #microphone = null;
  #heardAt = 0;
  #pingedAt = null; // Set until any event follows a ping.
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

  /** How long the audio that arrives next will take to be heard. */
  get delayMs() {
    const { currentTime, baseLatency, outputLatency = 0 } = this.#output;
    const queuedS = this.#next / RATE - currentTime;
    return 1000 * ((queuedS > 0 ? queuedS : BUFFER_S) + baseLatency + outputLatency);
  }

  send(message) {
    this.#socket.send(message);
  }

  useMicrophone() {
    if (!this.#capture) return;
    this.#microphone?.disconnect();
    this.#microphone = this.#input.createMediaStreamSource(this.#owner.microphone.stream);
    this.#microphone.connect(this.#capture);
  }

  /** Moves a call from WebRTC to this socket. Resolves to whether the socket opened. */
  async open(callId) {
    const { microphone, signal } = this.#owner;
    if (microphone.stream) await this.#startCapture();
    signal.throwIfAborted();
    const path = `v1/realtime?audio=true&voxline_events=true&call_id=${callId}`;
    const socket = (this.#socket = openSocket(this.#owner, path));
    socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    await new Promise((done) => {
      socket.onopen = socket.onclose = done;
      setTimeout(done, CONNECT_MS);
    });
    if (!this.isOpen) return false;
    socket.onclose = () => this.#owner.onLost(connectionLost());
    this.#owner.onSound(this.#speaker.stream);
    this.#watchServer();
    return true;
  }

  /** Notices a connection that has died without closing. A page can't see protocol pings. */
  async #watchServer() {
    const owner = this.#owner;
    let wasSilent = false;
    this.#heardAt = performance.now();
    while (!owner.signal.aborted) {
      const now = performance.now();
      if (this.#pingedAt === null && now - this.#heardAt > QUIET_MS) {
        this.#pingedAt = now;
        this.#tell({ type: "ping" });
      }
      const waitedMs = now - (this.#pingedAt ?? now);
      if (waitedMs > RECONNECT_FOR_MS) return owner.onLost(connectionLost());
      const isSilent = waitedMs > PONG_MS;
      if (isSilent !== wasSilent) owner.onReconnecting((wasSilent = isSilent));
      await sleep(QUIET_MS / 4);
    }
  }

  async #startCapture() {
    await this.#input.audioWorklet.addModule(new URL("capture.js", import.meta.url));
    this.#capture = new AudioWorkletNode(this.#input, "capture", { numberOfOutputs: 0 });
    this.useMicrophone();
    this.#capture.port.onmessage = ({ data }) => {
      if (!this.isOpen || this.#socket.bufferedAmount > MAX_UNSENT_BYTES) return;
      const audio = btoa(String.fromCharCode(...new Uint8Array(data)));
      this.#tell({ type: "input_audio_buffer.append", audio });
    };
  }

  #receive(event) {
    [this.#heardAt, this.#pingedAt] = [performance.now(), null];
    if (event.type === "pong") return;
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
