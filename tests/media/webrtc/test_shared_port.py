from types import SimpleNamespace

from aioice import stun

from voxline.media.webrtc.shared_port import PortSocket, PortTransport

CALLER = ("127.0.0.1", 5000)


def check(username, password):
    message = stun.Message(stun.Method.BINDING, stun.Class.REQUEST)
    message.attributes["USERNAME"] = f"{username}:theirs"
    message.add_message_integrity(password.encode())
    return bytes(message)


async def test_an_address_belongs_to_the_first_call_that_proves_it_for_as_long_as_that_lasts():
    port, got = PortSocket("127.0.0.1"), []

    def route(name):
        def receive(data, _):
            got.extend([name] if data == b"audio" else [])

        return PortTransport(
            port, SimpleNamespace(datagram_received=receive, connection_lost=id), name, name
        )

    first, second = route("first"), route("second")
    for datagram in (check("first", "wrong"), check("first", "first"), check("second", "second")):
        port.datagram_received(datagram, CALLER)
        port.datagram_received(b"audio", CALLER)
    first.close()
    for datagram in (check("second", "second"), b"audio"):
        port.datagram_received(datagram, CALLER)
    second.close()
    assert got == ["first", "first", "second"] and not port.routes
