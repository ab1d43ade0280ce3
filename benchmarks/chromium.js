// Calls the server from one of its pages, with a WebAudio track as the microphone.

async () => {
  const context = new AudioContext({ sampleRate: 48000 });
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
  await call.connect();
  if (call.transport !== "webrtc") throw new Error("The call fell back to a WebSocket.");
  const input = { turn_detection: { create_response: false } };
  call.send({ type: "session.update", session: { audio: { input } } });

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

  const pause = (seconds) => new Promise((done) => setTimeout(done, 1000 * seconds));
  const until = async (isDone, timeout) => {
    const deadline = Date.now() + 1000 * timeout;
    while (Date.now() < deadline && !isDone()) await pause(0.05);
  };

  window.bench = {
    transcripts,
    /** Plays base64 of 32-bit floats. Resolves once every turn that began has its transcript. */
    async speak({ pcm, rate, timeout }) {
      const bytes = Uint8Array.from(atob(pcm), (letter) => letter.charCodeAt(0));
      const buffer = context.createBuffer(1, bytes.length / 4, rate);
      buffer.copyToChannel(new Float32Array(bytes.buffer), 0);
      const player = new AudioBufferSourceNode(context, { buffer });
      player.connect(microphone);
      player.start();
      await new Promise((done) => (player.onended = done));
      await until(() => !openTurns.size, timeout);
      openTurns.clear();
    },
    /** Has the agent say `text`. Resolves to what the browser played, as base64 of WebM. */
    async record({ text, timeout }) {
      const recorder = new MediaRecorder(call.speaker, { mimeType: "audio/webm;codecs=pcm" });
      recorder.start();
      const before = repliesPlayed;
      call.say(text);
      await until(() => repliesPlayed > before, timeout);
      await pause(0.5); // The reply's end is still in the jitter buffer.
      recorder.stop();
      const { data } = await new Promise((done) => (recorder.ondataavailable = done));
      return (await data.bytes()).toBase64();
    },
    hangUp: () => call.hangUp(),
  };
};
