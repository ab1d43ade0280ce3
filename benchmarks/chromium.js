// Calls the server from one of its pages, with a WebAudio track as the microphone, and records
// when audio is rendered. The agent's audio is timed after the jitter buffer.

async ({ audibleDb, visemes, transport }) => {
  const meter = () =>
    registerProcessor(
      "meter",
      class extends AudioWorkletProcessor {
        constructor({ processorOptions }) {
          super();
          this.audible = processorOptions.audible;
          this.powers = [];
        }

        process([[agent], [speaking]]) {
          const power = agent ? agent.reduce((sum, x) => sum + x * x, 0) / agent.length : 0;
          // The level must be audible over the last 20 ms, as for a packet, and also in this
          // block, so that the window adds no tail.
          this.powers = [...this.powers.slice(-6), power];
          const mean = this.powers.reduce((sum, x) => sum + x) / this.powers.length;
          const heard = Math.min(power, mean) > this.audible;
          const spoken = speaking?.some((x) => x > 0.5);
          if (heard || spoken) this.port.postMessage({ at: Date.now() / 1000, heard, spoken });
          return true;
        }
      },
    );

  const context = new AudioContext({ sampleRate: 48000 });
  const source = new Blob([`(${meter})()`], { type: "text/javascript" });
  await context.audioWorklet.addModule(URL.createObjectURL(source));
  const processorOptions = { audible: 10 ** (audibleDb / 10) };
  const node = new AudioWorkletNode(context, "meter", { numberOfInputs: 2, processorOptions });
  node.connect(context.destination);
  let [heard, spoken] = [[], []];
  node.port.onmessage = ({ data }) => {
    if (data.heard) heard.push(data.at);
    if (data.spoken) spoken.push(data.at);
  };

  const microphone = context.createMediaStreamDestination();
  const hum = new ConstantSourceNode(context, { offset: 0 }); // This keeps the track running.
  hum.connect(microphone);
  hum.start();
  const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
  // Without the permission that this gets, Chromium offers no loopback address.
  navigator.mediaDevices.getUserMedia = async (constraints) =>
    (await open(constraints)) && microphone.stream;

  const { Call } = await import("/static/voxline.js");
  const call = new Call();
  if (transport === "websocket") RTCPeerConnection.prototype.setRemoteDescription = () => {};
  await call.connect({ visemes });
  if (call.transport !== transport) throw new Error("The call fell back to a WebSocket.");
  context.createMediaStreamSource(call.speaker).connect(node, 0, 0);

  const transcripts = [];
  const openTurns = new Set();
  let repliesPlayed = 0;
  call.addEventListener("event", ({ detail: { type, item_id: id, transcript } }) => {
    if (type === "output_audio_buffer.stopped") repliesPlayed++;
    if (type === "input_audio_buffer.speech_started") openTurns.add(id);
    if (!/input_audio_transcription.(completed|failed)/.test(type)) return;
    openTurns.delete(id);
    transcripts.push(transcript ?? "");
  });

  const now = () => Date.now() / 1000;
  const until = async (isDone, timeout) => {
    const deadline = now() + timeout;
    while (now() < deadline && !isDone()) await new Promise((done) => setTimeout(done, 50));
  };

  let clip;
  window.bench = {
    call,
    context,
    transcripts,
    transcribeOnly() {
      const input = { turn_detection: { create_response: false } };
      call.send({ type: "session.update", session: { audio: { input } } });
    },
    /** Resolves once every turn that has begun has its transcript. */
    async transcribed(timeout) {
      await until(() => !openTurns.size, timeout);
      openTurns.clear();
    },
    /** Has the agent say `text`. Resolves to what the browser played, as base64 of WebM. */
    async record({ text, quiet, timeout }) {
      const recorder = new MediaRecorder(call.speaker, { mimeType: "audio/webm;codecs=pcm" });
      recorder.start();
      const [before, after] = [repliesPlayed, this.say(text)];
      await until(() => repliesPlayed > before, timeout);
      await this.listen({ after, quiet, timeout });
      recorder.stop();
      const { data } = await new Promise((done) => (recorder.ondataavailable = done));
      return (await data.bytes()).toBase64();
    },
    /** `pcm` is base64 of 32-bit floats, of which the samples `first` to `last` are speech. */
    load({ pcm, rate, first, last }) {
      const bytes = Uint8Array.from(atob(pcm), (letter) => letter.charCodeAt(0));
      clip = context.createBuffer(2, bytes.length / 4, rate);
      clip.copyToChannel(new Float32Array(bytes.buffer), 0);
      clip.getChannelData(1).fill(1, first, last);
    },
    say(text) {
      [heard, spoken] = [[], []];
      const at = Date.now() / 1000;
      call.say(text);
      return at;
    },
    /** Resolves to when the speech began and ended. */
    async speak() {
      const player = new AudioBufferSourceNode(context, { buffer: clip });
      const channels = player.connect(new ChannelSplitterNode(context, { numberOfOutputs: 2 }));
      channels.connect(microphone, 0);
      channels.connect(node, 1, 1);
      player.start();
      await new Promise((done) => (player.onended = done));
      return [spoken[0], spoken.at(-1)];
    },
    /** Resolves once the agent has been heard after `after`, and then not for `quiet` seconds. */
    async listen({ after, quiet, timeout }) {
      await until(() => heard.at(-1) > after && now() - heard.at(-1) >= quiet, timeout);
      return heard;
    },
    hangUp: () => call.hangUp(),
  };
};
