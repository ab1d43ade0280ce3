// Times the agent's mouth shapes and cues by the audio that is heard, which lags the events.

export class Expression {
  #shapes = []; // Each has a `viseme`, and the `start` and `end` at which it is heard.
  #cues = new Map(); // The time at which each timer fires.
  #onCue;

  constructor(onCue) {
    this.#onCue = onCue;
  }

  get viseme() {
    const now = performance.now();
    return this.#shapes.findLast(({ start, end }) => start <= now && now < end)?.viseme ?? "sil";
  }

  /** `delayMs` is how long it takes until the audio that came with the event is heard. */
  receive(event, delayMs) {
    const heardAt = performance.now() + delayMs;
    switch (event.type) {
      case "speech.visemes":
        return this.#add(event.visemes, heardAt - event.position_ms);
      case "speech.cue":
        return this.#schedule(event.name, heardAt);
      case "speech.paused":
        return this.#endShapes(heardAt);
      case "output_audio_buffer.cleared":
        return this.stop(heardAt);
    }
  }

  /** Drops all that would be heard after `at`. */
  stop(at = performance.now()) {
    this.#endShapes(at);
    for (const [timer, firesAt] of this.#cues) {
      if (firesAt > at && this.#cues.delete(timer)) clearTimeout(timer);
    }
  }

  #add(visemes, zero) {
    const now = performance.now();
    const shapes = visemes.map(({ viseme, start_ms, end_ms }) => {
      return { viseme, start: zero + start_ms, end: zero + end_ms, start_ms, end_ms };
    });
    // Each batch sets the clock anew, and the mouth must not shut between two.
    const last = this.#shapes.at(-1);
    if (last?.end_ms === shapes[0].start_ms && last.end > now) last.end = shapes[0].start;
    this.#shapes = [...this.#shapes.filter(({ end }) => end > now), ...shapes];
  }

  #endShapes(at) {
    for (const shape of this.#shapes) [shape.end, shape.end_ms] = [Math.min(shape.end, at), null];
  }

  #schedule(name, at) {
    const fire = () => this.#cues.delete(timer) && this.#onCue(name);
    const timer = setTimeout(fire, at - performance.now());
    this.#cues.set(timer, at);
  }
}
