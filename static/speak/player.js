// Plays streamed 16-bit PCM without gaps, through a jitter buffer that grows after an underrun.

const FIRST_BUFFER_S = 0.06;
const MAX_BUFFER_S = 3;
const SCHEDULE_AHEAD_S = 4; // Later audio stays queued as 16-bit samples, to save memory.
const TICK_MS = 200;
const FADE_S = 0.01;

export class Player {
  /** How many times the buffer has emptied before the end of the audio. */
  underruns = 0;

  #context;
  #bufferS = FIRST_BUFFER_S;
  #output = null;
  #waiting = [];
  #runs = []; // Each gapless run's first sample: `at` on the context's clock, `from` in the audio.
  #scheduled = 0;
  #next = 0;
  #finished = false;
  #timer;

  /** Construct this in a click or key handler, because browsers block autoplay elsewhere. */
  constructor(rate) {
    // Use the audio's own rate: buffers that are resampled one by one click where they join.
    this.#context = new AudioContext({ sampleRate: rate });
  }

  /** Starts a new stream. Resolves to false if the browser blocks playback. */
  async start() {
    this.stop();
    this.#output = new GainNode(this.#context);
    this.#output.connect(this.#context.destination);
    [this.#runs, this.#scheduled, this.#next, this.#finished] = [[], 0, 0, false];
    if (!this.underruns) this.#bufferS = Math.max(FIRST_BUFFER_S, this.#bufferS / 2);
    this.underruns = 0;
    this.#timer = setInterval(() => this.#schedule(), TICK_MS);
    // If playback is blocked, resume() never settles, so it needs a timeout.
    await Promise.race([this.#context.resume(), new Promise((done) => setTimeout(done, 1500))]);
    return this.#context.state === "running";
  }

  add(samples) {
    if (!this.#output || !samples.length) return;
    this.#waiting.push(samples);
    this.#schedule();
  }

  /** Marks the end of the stream. */
  finish() {
    this.#finished = true;
  }

  stop() {
    clearInterval(this.#timer);
    const output = this.#output;
    [this.#output, this.#waiting] = [null, []];
    output?.gain.setTargetAtTime(0, this.#context.currentTime, FADE_S / 3);
    setTimeout(() => output?.disconnect(), 10_000 * FADE_S);
  }

  /** The seconds of audio played so far. */
  get position() {
    const now = this.#now();
    const index = this.#runs.findLastIndex(({ at }) => at <= now);
    if (index < 0) return 0;
    const { at, from } = this.#runs[index];
    const end = this.#runs[index + 1]?.from ?? this.#scheduled;
    return Math.min(from + now - at, end) / this.#context.sampleRate;
  }

  get done() {
    return this.#finished && !this.#waiting.length && this.#now() >= this.#next;
  }

  #now() {
    return Math.ceil(this.#context.currentTime * this.#context.sampleRate);
  }

  #schedule() {
    const rate = this.#context.sampleRate;
    while (this.#waiting.length && this.#next - this.#now() < SCHEDULE_AHEAD_S * rate) {
      if (this.#next <= this.#now()) this.#beginRun(rate);
      const samples = this.#waiting.shift();
      const buffer = this.#context.createBuffer(1, samples.length, rate);
      buffer.copyToChannel(Float32Array.from(samples, (sample) => sample / 32768), 0);
      const source = new AudioBufferSourceNode(this.#context, { buffer });
      source.connect(this.#output);
      source.start(this.#next / rate);
      this.#next += samples.length;
      this.#scheduled += samples.length;
    }
  }

  /** Starts a gapless run. After an underrun, the buffer doubles or grows to cover the delay. */
  #beginRun(rate) {
    if (this.#runs.length) {
      this.underruns++;
      const lateS = (this.#now() - this.#next) / rate;
      this.#bufferS = Math.min(Math.max(2 * this.#bufferS, lateS), MAX_BUFFER_S);
    }
    this.#next = this.#now() + Math.round(this.#bufferS * rate);
    this.#runs.push({ at: this.#next, from: this.#scheduled });
  }
}
