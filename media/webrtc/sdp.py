"""Checks and edits session descriptions (SDP)."""

import ipaddress
import re
from collections.abc import Sequence
from typing import Literal

from aiortc.sdp import SessionDescription

Direction = Literal["sendrecv", "sendonly", "recvonly"]

MAX_SECTIONS = 8
MAX_CANDIDATES = 64
_PUBLIC_PRIORITY = 2_000_000_000  # This is just below the priority of the machine's own addresses.
_DYNAMIC_TYPES = {*range(35, 64), *range(96, 128)}  # Those between would be taken for RTCP.


class SdpError(Exception):
    """The peer's description can't be used. The message says why."""

    def __init__(self, message: str, code: str = "invalid_offer") -> None:
        super().__init__(message)
        self.code = code


def check_offer(sdp: str, direction: Direction = "sendrecv") -> None:
    """Raise SdpError unless the offer is usable. `direction` is our side's use of the audio."""
    if not sdp.startswith("v=0"):
        raise SdpError("The offer is not SDP: it must start with 'v=0'.")
    try:
        description = SessionDescription.parse(sdp)
    except Exception as error:  # aiortc's parser can raise any type of error on a bad line.
        raise SdpError(f"The offer is not valid SDP ({error!r:.200}).") from error
    sections = description.media
    if len(sections) > MAX_SECTIONS:
        raise SdpError(f"The offer has more than {MAX_SECTIONS} media sections.")
    audio = next((m for m in sections if m.kind == "audio" and (m.port or m.bundle_only)), None)
    if audio is None:
        raise SdpError("The offer has no audio. Add a microphone track to it.", "no_audio")
    codecs = [(c.mimeType.lower(), c.clockRate, c.channels) for c in audio.rtp.codecs]
    if ("audio/opus", 48_000, 2) not in codecs:  # SDP names even mono Opus so (RFC 7587).
        raise SdpError("The offer's audio has no Opus, the only supported codec.", "no_opus")
    useless, must = ("recvonly", "send") if direction == "recvonly" else ("sendonly", "receive")
    if audio.direction in (useless, "inactive"):
        raise SdpError(f"The offer's audio is {audio.direction}: it must {must}.", "no_audio")
    bundle = next((group.items for group in description.group if group.semantic == "BUNDLE"), [])
    mids = [m.rtp.muxId for m in sections if m.port or m.bundle_only]
    if (bundle or len(mids) > 1) and not (set(mids) <= set(bundle) and bundle[0] in mids):
        raise SdpError("The offer's sections must share one transport (a=mid, a=group:BUNDLE).")
    if not audio.dtls or not audio.dtls.fingerprints:
        raise SdpError("The offer lacks a DTLS fingerprint or setup role.")


def audio_direction(sdp: str) -> str:
    """Return the first audio section's direction. It accepts any text; `check_offer` validates."""
    audio = sdp.partition("m=audio")[2].partition("\nm=")[0].split()
    directions = ("sendonly", "recvonly", "inactive")
    return next((one for one in directions if f"a={one}" in audio), "sendrecv")


def offered_red(offer: str, opus_type: int) -> tuple[int, bool] | None:
    """Return the payload type of RED for this Opus, and whether the offer prefers it to Opus."""
    sections = SessionDescription.parse(offer).media
    codecs = next(m for m in sections if m.kind == "audio" and (m.port or m.bundle_only)).rtp.codecs
    for index, codec in enumerate(codecs):
        is_red = (codec.mimeType.lower(), codec.clockRate) == ("audio/red", 48_000)
        carries_opus = set("/".join(codec.parameters).split("/")) == {str(opus_type)}
        red_type = codec.payloadType or 0
        if is_red and carries_opus and red_type in _DYNAMIC_TYPES - {opus_type}:
            return red_type, all(one.payloadType != opus_type for one in codecs[:index])
    return None


def filter_candidates(sdp: str, *, loopback_only: bool) -> str:
    """Keep UDP candidates with a numeric address, and leave the list open-ended.

    Resolving a browser's `.local` name costs a second. It isn't needed, since the browser's own
    checks show where it is; but aioice waits for those only while the list is open.
    """
    kept, candidates = [], 0
    for line in filter(None, sdp.strip().splitlines()):
        if line.startswith("a=candidate:"):
            if candidates == MAX_CANDIDATES or not is_usable(line, loopback_only):
                continue
            candidates += 1
        if not line.startswith("a=end-of-candidates"):
            kept.append(line)
    return "\r\n".join([*kept, ""])


def request_fec(sdp: str) -> str:
    """Ask for forward error correction in our description. aiortc gives Opus no parameters."""
    return re.sub(r"(?m)^a=rtpmap:(\d+) opus/.*\n", r"\g<0>a=fmtp:\1 useinbandfec=1\r\n", sdp)


def add_public_candidates(sdp: str, public: Sequence[str]) -> str:
    """Add candidates to our description for `public` addresses whose ports a NAT forwards."""

    def with_public(candidates: re.Match[str]) -> str:
        hosts = [line.split()[4:6] for line in candidates[0].splitlines()]
        lines = [
            f"a=candidate:public{at} 1 udp {_PUBLIC_PRIORITY} {address} {port} typ host\r\n"
            for at, address in enumerate(public)
            for port in dict.fromkeys(p for host, p in hosts if (":" in host) == (":" in address))
        ]
        return candidates[0] + "".join(lines)

    return re.sub(r"(?m)(?:^a=candidate:.*\n)+", with_public, sdp)


def is_usable(candidate: str, loopback_only: bool) -> bool:
    fields = candidate.split()
    try:
        address = ipaddress.ip_address(fields[4])
        in_range = 0 < int(fields[5]) < 0x10000
    except (IndexError, ValueError):
        return False
    # An IPv6 scope is free text, which would make the socket raise.
    is_plain = in_range and fields[2].lower() == "udp" and "%" not in fields[4]
    return is_plain and (address.is_loopback or not loopback_only)
