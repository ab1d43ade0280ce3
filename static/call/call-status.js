// Chooses the heading and the hint that tell the caller what is going on, and what they can do.

import { spaceTalks } from "./talk-button.js";

const IN_CALL = {
  listening: ["Listening", "Go ahead and speak."],
  thinking: ["Thinking", "Working on an answer."],
  speaking: ["Speaking", "Just talk to interrupt."],
};
const TOUCH_ONLY = matchMedia("(any-hover: none) and (pointer: coarse)");
const NEEDS_KEY = ["Key needed", "Enter a key above to call."];
const UNAVAILABLE = {
  not_ready: ["Warming up", "The server is loading its models."],
  needs_key: NEEDS_KEY,
  invalid_api_key: NEEDS_KEY,
  invalid_client_secret: NEEDS_KEY,
};

/** Returns both in English, between calls. `problem` is why the server takes none now. */
export function idleStatus(hasEnded, problem) {
  const unavailable = UNAVAILABLE[problem?.code] ?? ["Unavailable", "Waiting for the server."];
  if (hasEnded) return ["Call ended", problem ? unavailable[1] : "Click Call to start again."];
  return problem ? unavailable : ["Ready", "Click Call and ask something."];
}

/** Returns both in English, during a call. */
export function callStatus(call, { wantsMicrophone, pushing, pressed }) {
  if (call.state === "connecting") {
    if (call.microphone || !wantsMicrophone) return ["Connecting", "Reaching the server."];
    return ["Connecting", "Allow the microphone if the browser asks."];
  }
  if (call.state === "reconnecting") {
    const offline = "This device is offline. Trying for 30 seconds.";
    const silent = "The server is not answering. Trying for 30 seconds.";
    return ["Reconnecting", navigator.onLine ? silent : offline];
  }
  const [name, hint] = IN_CALL[call.state];
  const unheard = whyUnheard(call);
  if (unheard) return [call.state === "listening" ? unheard[0] : name, unheard[1]];
  if (pressed) return [name, "Let go when you have finished."];
  if (call.state === "thinking") return [name, hint];
  if (pushing && (TOUCH_ONLY.matches || !spaceTalks())) return [name, "Hold the button to talk."];
  if (pushing) return [name, "Hold the button or the space bar to talk."];
  const interrupts = call.session.audio.input.turn_detection?.interrupt_response;
  if (call.state === "speaking" && !interrupts) return [name, "Speak when the agent has finished."];
  return [name, hint];
}

function whyUnheard({ microphone, microphoneError, muted }) {
  if (!microphone) return ["Text only", "Type a message. To talk, hang up and click Call."];
  if (microphoneError) return ["No microphone", "The agent can't hear you."];
  return muted ? ["Muted", "The agent can't hear you."] : null;
}
