// Chooses the codecs that a call offers.

/** Lists RED first, which makes a browser that has it repeat earlier audio in each packet. */
export function preferRedundancy(peer) {
  const codecs = RTCRtpReceiver.getCapabilities?.("audio")?.codecs ?? [];
  const isRed = ({ mimeType }) => mimeType.toLowerCase() === "audio/red";
  const ordered = [...codecs.filter(isRed), ...codecs.filter((codec) => !isRed(codec))];
  peer.getTransceivers()[0].setCodecPreferences?.(ordered);
}
