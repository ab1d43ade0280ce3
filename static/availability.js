// Asks the server for its voices between calls, which also shows whether it would take a call.

import { access } from "./key.js";
import { request } from "./client/request.js";
import { setVoices } from "./voices.js";

const POLL_MS = 2000;
const TIMEOUT_MS = 4000;

/** Dispatches `change` when `problem` changes. */
class Availability extends EventTarget {
  /** The CallError with which the server refuses this page now, or null. */
  problem = null;
  #timer;
  #round = 0; // An answer to an earlier round's request is ignored.
  #isPaused = false;

  constructor() {
    super();
    const checkAgain = () => this.#isPaused || this.watch();
    access.addEventListener("change", checkAgain);
    document.addEventListener("visibilitychange", () => document.hidden || checkAgain());
  }

  /** Checks now, and then regularly while the page is visible. */
  async watch() {
    this.pause();
    this.#isPaused = false;
    const round = this.#round;
    const { data, problem = null } = await listVoices();
    if (round !== this.#round) return;
    if (data) setVoices(data);
    if (!document.hidden) this.#timer = setTimeout(() => this.watch(), POLL_MS);
    if (problem?.code === this.problem?.code) return;
    this.problem = problem;
    this.dispatchEvent(new Event("change"));
  }

  /** Stops checking. A call goes on even after its client secret has expired. */
  pause() {
    clearTimeout(this.#timer);
    this.#isPaused = true;
    this.#round++;
  }
}

async function listVoices() {
  try {
    return await (await request(access, "v1/audio/voices", { timeoutMs: TIMEOUT_MS })).json();
  } catch (problem) {
    if (problem.status === 401 && !access.key) problem.code = "needs_key";
    return { problem };
  }
}

export const availability = new Availability();
