// Level meters: sets an element's CSS variables --you and --agent, from 0 to 1, during a call.

const FLOOR_DB = -55;
const CEILING_DB = -12;
const FALL = 0.88; // A meter rises at once, and decays by this factor each frame.

export function watchLevels(call, element) {
  const context = new AudioContext();
  const meters = Object.entries({ "--you": "microphone", "--agent": "speaker" }).map(
    ([property, side]) => {
      return { property, side, analyser: new AnalyserNode(context, { fftSize: 1024 }), level: 0 };
    },
  );
  const samples = new Float32Array(1024);

  function draw() {
    const ended = call.state === "ended";
    for (const meter of meters) {
      if (call[meter.side] && call[meter.side] !== meter.stream) {
        meter.stream = call[meter.side]; // Reconnecting replaces the stream.
        context.createMediaStreamSource(meter.stream).connect(meter.analyser);
      }
      meter.analyser.getFloatTimeDomainData(samples);
      const db = 10 * Math.log10(samples.reduce((sum, x) => sum + x * x, 0) / samples.length);
      const level = Math.min((db - FLOOR_DB) / (CEILING_DB - FLOOR_DB), 1);
      meter.level = ended ? 0 : Math.max(level, meter.level * FALL);
      element.style.setProperty(meter.property, meter.level.toFixed(2));
    }
    if (ended) context.close();
    else requestAnimationFrame(draw);
  }
  draw();
}
