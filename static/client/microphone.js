// A call's microphone. If it is lost, it is opened again as soon as the browser has one to give.

import { CallError } from "./request.js";

const CONSTRAINTS = { audio: { echoCancellation: true, noiseSuppression: true, channelCount: 1 } };
const OPEN_ERRORS = {
  NotAllowedError: [
    "microphone_denied",
    "The microphone is blocked. Allow it for this site from the address bar, then call again.",
  ],
  NotFoundError: ["no_microphone", "No microphone was found. Connect one, then call again."],
};

/** Dispatches `change` when `stream` or `error` changes during the call. */
export class Microphone extends EventTarget {
  stream = null;
  #signal;
  #enabled = true;

  /** The microphone is released when `signal` is aborted. */
  constructor(signal) {
    super();
    this.#signal = signal;
    signal.addEventListener("abort", () => this.#track?.stop());
  }

  /** Why an opened microphone gives no sound, or null. */
  get error() {
    if (!this.#track || this.#signal.aborted) return null;
    if (this.#isLost) return new CallError("microphone_lost", "The microphone was lost.");
    if (!this.#track.muted) return null;
    return new CallError("microphone_silenced", "The device has muted the microphone.");
  }

  set enabled(enabled) {
    this.#enabled = enabled;
    if (this.#track) this.#track.enabled = enabled;
  }

  async open() {
    this.#use(await openStream());
    const [reopen, options] = [() => this.#reopen(), { signal: this.#signal }];
    navigator.mediaDevices.addEventListener("devicechange", reopen, options);
    navigator.permissions?.query({ name: "microphone" }).then(
      (permission) => permission.addEventListener("change", reopen, options),
      () => {}, // Older browsers can't be asked about this permission.
    );
  }

  get #track() {
    return this.stream?.getAudioTracks()[0];
  }

  get #isLost() {
    return this.#track.readyState === "ended";
  }

  #use(stream) {
    this.stream = stream;
    if (this.#signal.aborted) return this.#track.stop();
    this.#track.enabled = this.#enabled;
    this.#track.onmute = this.#track.onunmute = () => this.#changed();
    this.#track.onended = () => {
      this.#changed();
      this.#reopen(); // After a headset is unplugged, there is often a built-in microphone.
    };
  }

  async #reopen() {
    if (!this.#isLost) return;
    const stream = await openStream().catch(() => null); // `error` already reports the loss.
    if (!stream) return;
    if (!this.#isLost) return stream.getAudioTracks()[0].stop(); // Another attempt was quicker.
    this.#use(stream);
    this.#changed();
  }

  #changed() {
    if (!this.#signal.aborted) this.dispatchEvent(new Event("change"));
  }
}

async function openStream() {
  if (!navigator.mediaDevices) {
    throw new CallError(
      "needs_https",
      "Browsers allow the microphone only over HTTPS or on localhost. Open this page at an " +
        "https:// address or at http://localhost.",
    );
  }
  try {
    return await navigator.mediaDevices.getUserMedia(CONSTRAINTS);
  } catch ({ name }) {
    const other = ["microphone_failed", `The microphone could not be opened (${name}).`];
    throw new CallError(...(OPEN_ERRORS[name] ?? other));
  }
}
