"""WebRTC peer connections on aiortc: SDP, the outgoing track and the UDP ports."""
