// This script is a page that uses the browser client. The tests call its functions by name.

const client = await import("/static/voxline.js");
const { Call, CallError } = client;

/** Resolves to the next server event of this type. */
function next(call, type) {
  return new Promise((done) => {
    call.addEventListener("event", ({ detail }) => detail.type === type && done(detail));
  });
}

/** Resolves once the call is in this state. */
function reaches(call, state) {
  return new Promise((done) => {
    if (call.state === state) done();
    call.addEventListener("state", () => call.state === state && done());
  });
}

// A test can reach the latest data channel, to break it or to speak for the server.
let channel;
const createDataChannel = RTCPeerConnection.prototype.createDataChannel;
RTCPeerConnection.prototype.createDataChannel = function (...options) {
  return (channel = createDataChannel.apply(this, options));
};

export function members({ methods, properties }) {
  const call = new Call();
  return {
    exports: Object.keys(client),
    methods: methods.filter((name) => typeof call[name] === "function"),
    properties: properties.filter((name) => name in call),
  };
}

export async function converse(options) {
  const call = new Call(location.origin);
  const seen = { states: [call.state], events: [], cues: [] };
  call.addEventListener("state", () => seen.states.push(call.state));
  call.addEventListener("event", ({ detail }) => seen.events.push(detail));
  call.addEventListener("cue", ({ detail }) => seen.cues.push(detail.name));
  const after = async (type, act) => {
    const coming = next(call, type);
    act();
    await coming;
  };

  await call.connect(options);
  seen.transport = call.transport;
  seen.hasStreams = [call.microphone, call.speaker].every((one) => one instanceof MediaStream);
  seen.firstSession = call.session;
  call.muted = true;
  seen.isMuted = call.muted && !call.microphone.getAudioTracks()[0].enabled;
  await after("response.done", () => call.say("[happy] Hello there."));
  await after("response.done", () => call.ask("Is it open?"));
  await after("input_audio_buffer.cleared", () => call.press());
  await after("input_audio_buffer.committed", () => call.release());
  await after("session.updated", () => call.setVoice("tone"));
  await after("session.updated", () => call.setPushToTalk(false));
  const session = { type: "realtime", instructions: "Be brief." };
  await after("session.updated", () => call.send({ type: "session.update", session }));
  seen.lastSession = call.session;

  channel.close();
  await reaches(call, "reconnecting");
  await reaches(call, "listening");
  call.hangUp();
  return { ...seen, error: call.error };
}

function refuseMicrophone(name) {
  navigator.mediaDevices.getUserMedia = () => Promise.reject(new DOMException("No.", name));
}

const BEFORE_CONNECTING = {
  needs_https: () => Object.defineProperty(navigator, "mediaDevices", { value: undefined }),
  microphone_denied: () => refuseMicrophone("NotAllowedError"),
  no_microphone: () => refuseMicrophone("NotFoundError"),
  microphone_failed: () => refuseMicrophone("NotReadableError"),
  sound_blocked: () => {
    HTMLMediaElement.prototype.play = () => Promise.reject(new DOMException("", "NotAllowedError"));
  },
  server_unreachable: () => (window.fetch = () => Promise.reject(new TypeError("No route."))),
  call_refused: () => (window.fetch = async () => new Response("Bad gateway", { status: 502 })),
  not_connected: (call) => call.say("Hello."),
  hung_up: (call) => call.addEventListener("state", () => call.hangUp()),
};

function endFor(reason) {
  const data = JSON.stringify({ type: "call.ended", event_id: "last", reason });
  channel.dispatchEvent(new MessageEvent("message", { data }));
}

const ONCE_CONNECTED = {
  already_used: (call) => call.connect(),
  text_too_long: (call) => call.say("a".repeat(10_001)),
  event_too_large: (call) => call.send({ type: "speech.say", text: "a".repeat(70_000) }),
  idle: () => endFor("idle"),
  too_long: () => endFor("too_long"),
  shutdown: () => endFor("shutdown"),
  connection_lost: () => {
    window.fetch = async () => new Response("", { status: 404 });
    channel.close();
  },
};

/** Brings about the error with this code, and describes what the client gave. */
export async function provoke({ code, key }) {
  const call = new Call();
  let error;
  try {
    BEFORE_CONNECTING[code]?.(call);
    const microphone = code.includes("microphone") || code === "needs_https";
    const connecting = call.connect({ key, microphone });
    // If sound is blocked while the answer is applied, the call ends but `connect` may not settle.
    const blocked = code === "sound_blocked" ? [reaches(call, "ended")] : [];
    await Promise.race([connecting, ...blocked]);
    await ONCE_CONNECTED[code]?.(call);
    await reaches(call, "ended");
    error = call.error;
  } catch (thrown) {
    error = thrown;
  }
  call.hangUp();
  return { isCallError: error instanceof CallError, code: error?.code, message: error?.message };
}
