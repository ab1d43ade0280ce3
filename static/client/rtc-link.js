// A call's WebRTC transport. If the connection breaks, it reconnects to the same conversation.

import { preferRedundancy } from "./codecs.js";
import { RECONNECT_FOR_MS, connectionLost, request, sleep } from "./request.js";

const CONNECT_MS = 6_000;
const PLACE_MS = 20_000; // The server may wait 10 s for an agent's setup function.
const RECOVER_MS = 1_000; // A connection that is "disconnected" often recovers by itself.
const REPORT_MS = 5_000;
// The server sends a packet every 20 ms, even in silence. ICE would take 7 s to miss them.
const POLL_MS = 400;
const SILENT_POLLS = 5;
const USUAL_DELAY_MS = 60; // Until the browser has measured its own.

export class RtcLink {
  /** How long the audio that arrives next will take to be heard. */
  delayMs = USUAL_DELAY_MS;

  #owner;
  #peer;
  #channel;
  #path; // The call's URL path on the server.
  #recovery;
  #reporter;
  #watchdog;
  #reconnecting = false;
  #replaced = [];

  /** `owner` has `server`, `key`, `microphone` and `signal`, and the `on...` callbacks. */
  constructor(owner) {
    this.#owner = owner;
    owner.signal.addEventListener("abort", () => this.#leave());
  }

  get callId() {
    return this.#path.split("/").pop();
  }

  get isOpen() {
    return this.#channel?.readyState === "open";
  }

  send(message) {
    this.#channel.send(message);
  }

  useMicrophone() {
    const track = this.#owner.microphone.stream.getAudioTracks()[0];
    // This fails only if the connection has been closed meanwhile.
    this.#peer?.getSenders()[0].replaceTrack(track).catch(() => {});
  }

  /**
   * Places the call, and resolves to false if WebRTC did not connect. `session` is a function
   * that returns the settings, and `iceServers` is a promise.
   */
  async open(session, clientData, iceServers) {
    const body = (sdp) => {
      const form = new FormData();
      form.set("sdp", sdp);
      form.set("session", JSON.stringify(session()));
      return form;
    };
    const query = new URLSearchParams(clientData ?? {});
    query.set("voxline_events", "true");
    return this.#connect(`v1/realtime/calls?${query}`, body, iceServers);
  }

  async #connect(path, body, iceServers) {
    const settings = await iceServers;
    const [microphone, signal] = [this.#owner.microphone.stream, this.#owner.signal];
    signal.throwIfAborted();
    // Keep the old connection open for now: the server would treat closing it as a hang-up.
    if (this.#peer) this.#replaced.push(this.#peer);
    const peer = (this.#peer = new RTCPeerConnection(settings));
    if (microphone) peer.addTrack(microphone.getAudioTracks()[0], microphone);
    else peer.addTransceiver("audio", { direction: "recvonly" });
    preferRedundancy(peer);
    peer.ontrack = ({ track }) => this.#owner.onSound(new MediaStream([track]));
    const channel = (this.#channel = peer.createDataChannel("oai-events"));
    channel.onmessage = ({ data }) => this.#owner.onEvent(JSON.parse(data));

    // Trickle ICE: send the offer at once, and each candidate as it is found.
    let answered;
    const ready = new Promise((done) => (answered = done));
    peer.onicecandidate = ({ candidate }) => ready.then(() => this.#trickle(peer, candidate));
    await peer.setLocalDescription();
    const post = { method: "POST", body: body(peer.localDescription.sdp) };
    if (!this.#path) post.timeoutMs = PLACE_MS;
    const response = await this.#request(path, post);
    this.#closeReplaced();
    if (this.#path) this.#owner.onReplaced();
    this.#path ??= `v1/realtime/calls/${response.headers.get("Location").split("/").pop()}`;
    if (signal.aborted) this.#leave(); // Hanging up needs the call id, which has just arrived.
    await peer.setRemoteDescription({ type: "answer", sdp: await response.text() });
    answered();
    await new Promise((done) => {
      channel.onopen = done;
      peer.onconnectionstatechange = () => peer.connectionState === "failed" && done();
      setTimeout(done, CONNECT_MS);
    });
    signal.throwIfAborted();
    if (!this.isOpen) return false;
    channel.onclose = () => peer === this.#peer && this.#reconnect();
    peer.onconnectionstatechange = () => peer === this.#peer && this.#watch(peer.connectionState);
    this.#watchPackets(peer);
    this.#reportStalls(peer);
    return true;
  }

  /** Sends a candidate. It skips .local names: the server learns the address from ICE checks. */
  #trickle(peer, candidate) {
    const line = candidate?.candidate;
    if (!line || line.includes(".local") || peer !== this.#peer || this.isOpen) return;
    const headers = { "Content-Type": "application/trickle-ice-sdpfrag", "If-Match": "*" };
    this.#request(this.#path, { method: "PATCH", headers, body: `a=${line}\r\n` }).catch(() => {});
  }

  #watch(state) {
    clearTimeout(this.#recovery);
    if (state === "failed") this.#reconnect();
    if (state === "disconnected") this.#recovery = setTimeout(() => this.#reconnect(), RECOVER_MS);
  }

  #watchPackets(peer) {
    let [last, silentPolls] = [{ packetsReceived: 0 }, 0];
    clearInterval(this.#watchdog);
    this.#watchdog = setInterval(async () => {
      const stats = await inboundStats(peer);
      this.delayMs = delayBetween(last, stats) || this.delayMs;
      silentPolls = stats.packetsReceived === last.packetsReceived ? silentPolls + 1 : 0;
      last = stats;
      if (silentPolls >= SILENT_POLLS && peer === this.#peer) this.#reconnect();
    }, POLL_MS);
  }

  /** Resolves to whether the connection works again, as after a short stall of the server. */
  async #hasRecovered() {
    const peer = this.#peer;
    if (!this.isOpen || peer?.connectionState !== "connected") return false;
    const before = await inboundStats(peer);
    await sleep(POLL_MS);
    return this.isOpen && (await inboundStats(peer)).packetsReceived > before.packetsReceived;
  }

  async #reconnect() {
    const owner = this.#owner;
    if (this.#reconnecting || owner.signal.aborted) return;
    this.#reconnecting = true;
    owner.onReconnecting(true);
    const deadline = performance.now() + RECONNECT_FOR_MS;
    while (performance.now() < deadline && !owner.signal.aborted) {
      try {
        // The old TURN credentials may have expired. This also shows that the call still exists.
        const iceServers = await (await this.#request(`${this.#path}/ice_servers`)).json();
        const replace = () => this.#connect(`${this.#path}/reconnect`, (sdp) => sdp, iceServers);
        if (!(await this.#hasRecovered()) && !(await replace())) await owner.onBlocked();
        this.#reconnecting = false;
        return owner.onReconnecting(false);
      } catch ({ status }) {
        if (status < 500) break; // The call is over.
        await sleep(POLL_MS);
      }
    }
    owner.onLost(connectionLost());
  }

  #reportStalls(peer) {
    let reported = 0;
    clearInterval(this.#reporter);
    this.#reporter = setInterval(async () => {
      const { concealmentEvents: total } = await inboundStats(peer);
      if (total <= reported || !this.isOpen) return;
      this.send(JSON.stringify({ type: "playback.stalled", count: total - reported }));
      reported = total;
    }, REPORT_MS);
  }

  #request(path, options) {
    return request(this.#owner, path, options);
  }

  #closeReplaced() {
    for (const peer of this.#replaced.splice(0)) peer.close();
  }

  /** Hangs up. With no live connection to close, it uses HTTP to free the call's slot. */
  #leave() {
    const isLive = this.#peer?.connectionState === "connected" && !this.#reconnecting;
    if (this.#path && !isLive) {
      this.#request(`${this.#path}/hangup`, { method: "POST", keepalive: true }).catch(() => {});
    }
    this.close();
  }

  close() {
    this.#closeReplaced();
    clearTimeout(this.#recovery);
    clearInterval(this.#reporter);
    clearInterval(this.#watchdog);
    const peer = this.#peer;
    this.#peer = null;
    peer?.close();
  }
}

async function inboundStats(peer) {
  const stats = [...(await peer.getStats().catch(() => [])).values()];
  const inbound = stats.find(({ type }) => type === "inbound-rtp");
  const playout = stats.find(({ type }) => type === "media-playout");
  return { packetsReceived: 0, concealmentEvents: 0, ...inbound, playout };
}

/** Returns the mean time that audio spent in the jitter buffer and in the sound device, or NaN. */
function delayBetween(before, after) {
  const mean = (a, b, total, count) => (b?.[total] - a?.[total]) / (b?.[count] - a?.[count]);
  const bufferS = mean(before, after, "jitterBufferDelay", "jitterBufferEmittedCount");
  const deviceS = mean(before.playout, after.playout, "totalPlayoutDelay", "totalSamplesCount");
  return 1000 * (bufferS + (deviceS || 0));
}
