// A call's WebRTC transport. If the connection breaks, it reconnects to the same conversation.

import { preferRedundancy } from "./codecs.js";
import { CallError, request } from "./request.js";

const CONNECT_MS = 6_000;
const RECOVER_MS = 1_000; // A connection that is "disconnected" often recovers by itself.
const RECONNECT_FOR_MS = 30_000; // The server's RECONNECT_GRACE_S.
const REPORT_MS = 5_000;

export class RtcLink {
  #owner;
  #peer;
  #channel;
  #path; // The call's URL path on the server.
  #recovery;
  #reporter;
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

  /** Places the call. Resolves to false if WebRTC did not connect. `iceServers` is a promise. */
  async open(session, iceServers) {
    const body = (sdp) => {
      const form = new FormData();
      form.set("sdp", sdp);
      form.set("session", JSON.stringify(session));
      return form;
    };
    return this.#connect("v1/realtime/calls", body, iceServers);
  }

  async #connect(path, body, iceServers) {
    const { microphone, signal } = this.#owner;
    const settings = await iceServers;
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
    const response = await this.#request(path, post);
    this.#closeReplaced();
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

  async #reconnect() {
    const owner = this.#owner;
    if (this.#reconnecting || owner.signal.aborted) return;
    this.#reconnecting = true;
    owner.onReconnecting(true);
    const deadline = performance.now() + RECONNECT_FOR_MS;
    while (performance.now() < deadline && !owner.signal.aborted) {
      try {
        // The old TURN credentials may have expired.
        const iceServers = this.#request(`${this.#path}/ice_servers`).then((r) => r.json());
        const path = `${this.#path}/reconnect`;
        if (!(await this.#connect(path, (sdp) => sdp, iceServers))) await owner.onBlocked();
        this.#reconnecting = false;
        return owner.onReconnecting(false);
      } catch ({ status }) {
        if (status < 500) break; // The call is over.
        await new Promise((done) => setTimeout(done, 500));
      }
    }
    owner.onLost(new CallError("connection_lost", "The connection to the server was lost."));
  }

  #reportStalls(peer) {
    let reported = 0;
    clearInterval(this.#reporter);
    this.#reporter = setInterval(async () => {
      const stats = [...(await peer.getStats().catch(() => [])).values()];
      const total = stats.find(({ type }) => type === "inbound-rtp")?.concealmentEvents ?? 0;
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
    if (this.#path && this.#peer?.connectionState !== "connected") {
      this.#request(`${this.#path}/hangup`, { method: "POST", keepalive: true }).catch(() => {});
    }
    this.close();
  }

  close() {
    this.#closeReplaced();
    clearTimeout(this.#recovery);
    clearInterval(this.#reporter);
    const peer = this.#peer;
    this.#peer = null;
    peer?.close();
  }
}
