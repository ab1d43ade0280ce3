// A call's WebSocket transport, for networks that block WebRTC. The page schedules playback itself.

import { RECONNECT_FOR_MS, connectionLost, openSocket, request, sleep } from "./request.js";

const RATE = 24_000;
const CONNECT_MS = 10_000;
const QUIET_MS = 2_000; // After this long with no event, the server is asked if it is there.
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
    const path = `v1/realtime?audio=true&call_id=${callId}`;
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

  /** Notices a server that has gone without closing the socket. A page can't see its pings. */
  async #watchServer() {
    const owner = this.#owner;
    const quietMs = () => performance.now() - this.#heardAt;
    let wasSilent = false;
    this.#heardAt = performance.now();
    while (!owner.signal.aborted) {
      const isSilent = quietMs() > QUIET_MS && !(await this.#serverAnswers());
      if (isSilent && quietMs() > RECONNECT_FOR_MS) return owner.onLost(connectionLost());
      if (isSilent !== wasSilent) owner.onReconnecting((wasSilent = isSilent));
      await sleep(QUIET_MS / 4);
    }
  }

  async #serverAnswers() {
    const asked = request(this.#owner, "healthz", { timeoutMs: QUIET_MS });
    // A refusal will do, since a proxy may not pass this route on.
    const answers = await asked.then(Boolean, ({ status }) => status < 500);
    if (answers) this.#heardAt = performance.now();
    return answers;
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
    this.#heardAt = performance.now();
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
