// Records what a call's page hears, and when it gets each mouth shape and cue, all on one clock.

async () => {
  const meter = () =>
    registerProcessor(
      "power",
      class extends AudioWorkletProcessor {
        process([[agent]]) {
          const power = agent ? agent.reduce((sum, x) => sum + x * x, 0) / agent.length : 0;
          this.port.postMessage([currentTime, power]);
          return true;
        }
      },
    );

  const { call, context } = bench;
  const source = new Blob([`(${meter})()`], { type: "text/javascript" });
  await context.audioWorklet.addModule(URL.createObjectURL(source));
  const node = new AudioWorkletNode(context, "power");
  context.createMediaStreamSource(call.speaker).connect(node).connect(context.destination);

  const empty = () => ({ powers: [], shapes: [], cues: [], resumed: [] });
  let log = empty();
  const now = () => performance.now() / 1000;
  node.port.onmessage = ({ data: [at, power] }) => {
    // This is when the block leaves the sound device.
    const { contextTime, performanceTime } = context.getOutputTimestamp();
    log.powers.push([performanceTime / 1000 + at - contextTime, power]);
  };
  setInterval(() => {
    if (log.shapes.at(-1)?.[1] !== call.viseme) log.shapes.push([now(), call.viseme]);
  }, 4);
  call.addEventListener("cue", () => log.cues.push(now()));
  call.addEventListener("event", ({ detail: { type } }) => {
    if (type === "speech.resumed") log.resumed.push(now());
    if (type === "response.done") log.isDone = true;
  });
  bench.isDone = () => log.isDone;
  bench.takeLog = () => {
    const taken = log;
    log = empty();
    return taken;
  };
};
