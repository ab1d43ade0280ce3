// A face that follows a call's visemes, cues and state.

import { ACTIVITIES, EXPRESSIONS, MOUTHS, NEUTRAL, expressionFor } from "./poses.js";
import { Rig } from "./rig.js";

// After one of these times, a move has gone 63% of its way, whatever the frame rate.
const MOUTH_EASING_MS = 25;
const POSE_EASING_MS = 90;
const MOOD_LINGERS_MS = 2000;
const BLINK_MS = 170;
const BREATH_MS = 4200;

const stillness = matchMedia("(prefers-reduced-motion: reduce)");
const between = (low, high) => low + Math.random() * (high - low);

function ease(values, targets, elapsedMs, easingMs) {
  const share = 1 - Math.exp(-elapsedMs / easingMs);
  for (const name in values) values[name] += (targets[name] - values[name]) * share;
}

/** Returns an element that shows the character whose drawing is `ID.svg`, beside this file. */
export function createFace(id) {
  return Object.assign(new Face(), { character: id, ariaHidden: "true" });
}

class Face extends HTMLElement {
  character;

  #rig;
  #call = null;
  #isHearing = false;
  #mood = { name: "neutral", until: 0 };
  #gesture = { name: "neutral", until: 0 };
  #pose = { ...NEUTRAL };
  #mouth = { ...MOUTHS.sil };
  #voiceLift = { open: 0 }; // The mouth's opening, smoothed, which the head and brows follow.
  #glance = { gazeX: 0, gazeY: 0, until: 0 };
  #blinkAt = 0;
  #drawnAt = 0;
  #phaseMs = between(0, BREATH_MS); // Two faces on one page should not breathe in step.

  async connectedCallback() {
    const file = new URL(`${this.character}.svg`, import.meta.url);
    const source = await (await fetch(file)).text();
    const svg = new DOMParser().parseFromString(source, "image/svg+xml").documentElement;
    // A shadow root keeps the ids in one drawing apart from those in another.
    this.attachShadow({ mode: "open" }).append(svg);
    this.#rig = new Rig(svg);
    const onFrame = (now) => {
      if (this.isConnected) requestAnimationFrame(onFrame);
      if (this.offsetParent) this.#draw(now);
    };
    requestAnimationFrame(onFrame);
  }

  /** Follows a `Call` from voxline.js, which has to connect with `visemes: true`. */
  follow(call) {
    [this.#call, this.#isHearing] = [call, false];
    call.addEventListener("cue", ({ detail }) => this.cue(detail.name));
    call.addEventListener("event", ({ detail: { type } }) => {
      if (type === "input_audio_buffer.speech_started") this.#isHearing = true;
      if (type === "input_audio_buffer.speech_stopped") this.#isHearing = false;
    });
  }

  /** Shows the expression that a cue names. A cue that names none changes nothing. */
  cue(cue) {
    const name = expressionFor(cue);
    if (!name) return;
    const { ms } = EXPRESSIONS[name];
    if (ms) this.#gesture = { name, until: performance.now() + ms };
    else this.#mood = { name, until: performance.now() + MOOD_LINGERS_MS };
  }

  get #activity() {
    const state = this.#call?.state;
    if (state === "listening" && this.#isHearing) return "hearing";
    return state in ACTIVITIES ? state : "resting";
  }

  #draw(now) {
    const elapsedMs = now - this.#drawnAt;
    this.#drawnAt = now;
    const activity = this.#activity;
    if (activity === "speaking" && now < this.#mood.until) this.#mood.until = now + MOOD_LINGERS_MS;
    const active = [this.#mood, this.#gesture].filter(({ until }) => now < until);
    const expression = active.at(-1)?.name ?? "neutral";
    const viseme = this.#call?.viseme ?? "sil";

    const poses = [ACTIVITIES[activity], ...active.map(({ name }) => EXPRESSIONS[name].pose)];
    const target = Object.assign({}, NEUTRAL, this.#glanceAt(now), ...poses);
    ease(this.#pose, target, elapsedMs, POSE_EASING_MS);
    const shape = viseme === "sil" ? (EXPRESSIONS[expression].mouth ?? "sil") : viseme;
    // A p, b or m may last only 40 ms, so the lips close at once.
    if (shape === "PP") Object.assign(this.#mouth, MOUTHS.PP);
    else ease(this.#mouth, MOUTHS[shape], elapsedMs, MOUTH_EASING_MS);
    ease(this.#voiceLift, this.#mouth, elapsedMs, 2 * POSE_EASING_MS);

    const motion = stillness.matches ? 0 : 1;
    const wave = (periodMs) => motion * Math.sin((2 * Math.PI * (now + this.#phaseMs)) / periodMs);
    this.#rig.draw(this.#alive(wave, this.#blink(now)), this.#mouth, wave(BREATH_MS));
    for (const [name, value] of Object.entries({ activity, expression, viseme })) {
      if (this.dataset[name] !== value) this.dataset[name] = value; // For styles and tests.
    }
  }

  /** Returns the pose with the small movements that keep it from looking frozen. */
  #alive(wave, lids) {
    const [pose, lift] = [this.#pose, this.#voiceLift.open];
    return {
      ...pose,
      leftEye: pose.leftEye * lids,
      rightEye: pose.rightEye * lids,
      brows: pose.brows + lift * 0.4,
      tilt: pose.tilt + wave(7300) * 1.4 + wave(1900) * lift * 4,
      drop: pose.drop + wave(330) * pose.bounce * 2.5 + wave(900) * pose.nodding * 2.5 - lift * 4,
    };
  }

  /** Returns how far the lids are open, which is 1 except during a blink. */
  #blink(now) {
    if (now > this.#blinkAt + BLINK_MS) this.#blinkAt = now + between(1800, 5500);
    return now < this.#blinkAt ? 1 : Math.cos((Math.PI * (now - this.#blinkAt)) / BLINK_MS) ** 2;
  }

  /** Returns where the eyes wander to. They stay near the user during a call. */
  #glanceAt(now) {
    if (now > this.#glance.until) {
      const reach = this.#activity === "resting" ? 0.7 : 0.2;
      const [gazeX, gazeY] = [between(-reach, reach), between(-reach, reach) / 2];
      this.#glance = { gazeX, gazeY, until: now + between(900, 3200) };
    }
    return { gazeX: this.#glance.gazeX, gazeY: this.#glance.gazeY };
  }
}

customElements.define("companion-face", Face);
