// An audio worklet that turns the microphone into 20 ms frames of 16-bit PCM at 24 kHz.

const RATE = 24_000;
const FRAME = 480;

registerProcessor(
  "capture",
  class extends AudioWorkletProcessor {
    #frame = new Int16Array(FRAME);
    #filled = 0;
    #sum = 0;
    #weight = 0;

    /** Resamples by averaging the inputs under each output sample, which is enough for speech. */
    process([[samples = []]]) {
      const step = sampleRate / RATE;
      for (const sample of samples) {
        for (let left = 1; left > 0; ) {
          const share = Math.min(left, step - this.#weight);
          [this.#sum, this.#weight] = [this.#sum + share * sample, this.#weight + share];
          left -= share;
          if (this.#weight >= step - 1e-9) this.#put(this.#sum / step);
        }
      }
      return true;
    }

    #put(sample) {
      this.#frame[this.#filled++] = 32767 * Math.max(-1, Math.min(1, sample));
      this.#sum = this.#weight = 0;
      if (this.#filled < FRAME) return;
      this.port.postMessage(this.#frame.slice().buffer);
      this.#filled = 0;
    }
  },
);
