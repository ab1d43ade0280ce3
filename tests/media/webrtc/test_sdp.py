import pytest

from voxline.media.addresses import check_addresses, local_addresses
from voxline.media.webrtc.sdp import MAX_CANDIDATES, filter_candidates, is_usable

LOOPBACK = "a=candidate:1 1 udp 1 127.0.0.1 5000 typ host"
OTHER = "a=candidate:2 1 UDP 1 203.0.113.9 5000 typ host"
USELESS = [
    "a=candidate:3 1 udp 1 0b1c2d3e.local 5000 typ host",
    "a=candidate:4 1 tcp 1 127.0.0.1 9 typ host tcptype active",
    "a=candidate:5 1 udp 1 127.0.0.1 70000 typ host",
    "a=candidate:",
    "a=end-of-candidates",
]


@pytest.mark.parametrize(
    ("loopback_only", "kept"), [(False, [LOOPBACK, OTHER]), (True, [LOOPBACK])]
)
def test_only_candidates_that_cost_no_wait_are_kept(loopback_only, kept):
    sdp = "\n".join(["v=0", LOOPBACK, OTHER, *USELESS])
    assert filter_candidates(sdp, loopback_only=loopback_only).splitlines() == ["v=0", *kept]


@pytest.mark.parametrize("separator", ["\r\n", "\n", "\r", "\x0b", "\x85", "\u2028"])
def test_no_line_ending_that_aiortc_knows_hides_a_candidate(separator):
    sdp = separator.join(["v=0", OTHER, *[LOOPBACK] * 200])
    lines = filter_candidates(sdp, loopback_only=True).splitlines()
    assert lines == ["v=0", *[LOOPBACK] * MAX_CANDIDATES]


def test_loopback_is_always_offered():
    assert "127.0.0.1" in local_addresses()


@pytest.mark.parametrize("address", ["203.0.113.9", "0.0.0.0", "localhost", ""])
def test_an_address_that_is_not_ours_is_refused(address):
    with pytest.raises(ValueError, match="not an IP address of this machine"):
        check_addresses([address])


def test_a_candidate_with_a_scope_is_left_out():
    assert is_usable("candidate:1 1 udp 1 ::1 5000 typ host", loopback_only=True)
    assert not is_usable("candidate:1 1 udp 1 ::1%é..x 5000 typ host", loopback_only=True)
