"""Joins Janus's rooms. An AudioBridge mixes the participants, and a VideoRoom keeps them apart."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import NoReturn

from aiortc.rtp import RtpPacket

from ...media.audio import Samples
from ...media.mixer import MAX_VOICES, RoomStreams
from ...media.opus import Decoder
from ...media.webrtc.peer import Peer
from ...media.webrtc.sdp import SdpError
from ...runtime.tasks import Tasks, until_failure
from ..calls.line import Line
from ..http.messages import Json
from ..transports.rtp_audio import RtpAudio
from .bridge import RemovedFromRoomError, SfuError, stay_connected
from .janus import Handle, Janus, PluginError
from .janus_messages import plugin_data

log = logging.getLogger(__name__)

MAX_NAME_CHARS = 64
PREBUFFER = 2  # Packets. Ours leave on time, so AudioBridge's default of 6 (120 ms) is too many.
REASON_WAIT_S = 0.5  # The connection can close before the event comes that says why.
RESUBSCRIBE_S, LONGEST_RESUBSCRIBE_S = 0.5, 30.0
# Each plugin's numbers for these errors.
_NO_SUCH_ROOM = {"audiobridge": 485, "videoroom": 426}
_WRONG_TYPE = {"audiobridge": 484, "videoroom": 430}
_UNAUTHORIZED = {"audiobridge": 489, "videoroom": 433}


@dataclass
class JanusRoom:
    name: str
    identity: object
    plugin: str
    connect: Callable[[], Janus]
    room: int | str
    keys: dict[str, str]
    """The room's `pin` and `token`, where given."""
    display: str
    addresses: Sequence[str]
    _others: set[int | str] = field(default_factory=set)

    @property
    def is_empty(self) -> bool:
        return not self._others

    async def join_and_stay(self, line: Line, on_joined: Callable[[], None]) -> NoReturn:
        stay = self._in_audio_bridge if self.plugin == "audiobridge" else self._in_video_room
        await self.connect().run(self.plugin, lambda handle: stay(handle, line, on_joined))

    async def _in_audio_bridge(
        self, handle: Handle, line: Line, on_joined: Callable[[], None]
    ) -> NoReturn:
        joined, audio = await self._join(handle, codec="opus", prebuffer=PREBUFFER), RtpAudio(line)
        async with Peer(self.addresses, audio.next_frame, audio.receive) as peer:
            await _publish(handle, peer, on_joined, partial(self._follow_room, joined["id"]))

    async def _in_video_room(
        self, handle: Handle, line: Line, on_joined: Callable[[], None]
    ) -> NoReturn:
        joined = await self._join(handle, ptype="publisher")
        subscriber = {**self._entry(), "ptype": "subscriber", "private_id": joined["private_id"]}
        others = _Publishers(handle.janus, subscriber, self.addresses)

        def next_frame() -> Samples | None:
            line.hear_room(others.streams.read())
            return line.next_frame()

        def on_event(data: Json) -> None:
            self._follow_room(joined["id"], data)
            others.follow(data)

        try:
            others.follow(joined)
            async with Peer(self.addresses, next_frame, None) as peer:
                await _publish(handle, peer, on_joined, on_event)
        finally:
            await others.close()

    def _follow_room(self, our_id: int | str, data: Json) -> None:
        """Keep track of who is there. Janus lists those who only listen if the room is so set."""
        _check_not_removed(our_id, data)
        lists = (data.get(name) or () for name in ("participants", "publishers", "attendees"))
        self._others |= {one["id"] for one in (*chain(*lists), data.get("joining")) if one}
        self._others -= {our_id, data.get("leaving"), data.get("kicked")}

    def _entry(self) -> Json:
        return {"request": "join", "room": self.room, **self.keys}

    async def _join(self, handle: Handle, **how: object) -> Json:
        try:
            joined, _ = await handle.request({**self._entry(), "display": self.display, **how})
        except PluginError as error:
            if error.number == _WRONG_TYPE[self.plugin] and isinstance(self.room, int):
                self.room = str(self.room)  # This Janus runs with string_ids.
                return await self._join(handle, **how)
            if error.number in (_NO_SUCH_ROOM[self.plugin], _WRONG_TYPE[self.plugin]):
                raise SfuError("no_such_room", f"there is no such room. {error}") from None
            if error.number == _UNAUTHORIZED[self.plugin] or "(pin)" in str(error):
                raise SfuError(
                    "sfu_unauthorized", f"it wants another PIN or room token. {error}"
                ) from None
            raise
        self._others = set()
        self._follow_room(joined["id"], joined)
        return joined


class _Publishers:
    """The others in a VideoRoom, each on a connection of their own, so none is renegotiated."""

    def __init__(self, janus: Janus, entry: Json, addresses: Sequence[str]) -> None:
        self._janus, self._entry, self._addresses = janus, entry, addresses
        self._tasks = Tasks()
        self._published: list[tuple[int | str, str]] = []
        self._heard: dict[tuple[int | str, str], asyncio.Task[None]] = {}
        self._is_closing = False
        self._names: dict[int | str, str] = {}
        self.streams = RoomStreams(Decoder)

    def follow(self, data: Json) -> None:
        """Subscribe and unsubscribe as an event lists publishers. It never lists the agent."""
        publishers = data.get("publishers", ())
        changed = [data.get("unpublished"), data.get("leaving"), *(p["id"] for p in publishers)]
        self._published = [stream for stream in self._published if stream[0] not in changed]
        self._names = {feed: self._names[feed] for feed, _ in self._published}
        for publisher in publishers:
            self._names[publisher["id"]] = self._name_for(publisher)
            for stream in publisher.get("streams", ()):
                if stream["type"] != "audio" or stream.get("disabled"):
                    continue
                if stream.get("codec") == "opus":
                    self._published.append((publisher["id"], stream["mid"]))
                else:
                    log.warning("Publisher %.40r is not heard: it sends no Opus", publisher["id"])
        for stream in set(self._heard) - set(self._published):
            self._heard.pop(stream).cancel()
        for stream in self._published:
            if stream not in self._heard and len(self._heard) < MAX_VOICES:
                self._heard[stream] = self._tasks.spawn(self._hear(*stream))
        if publishers and len(self._published) > MAX_VOICES:
            log.warning("Only %d of %d publishers are heard", MAX_VOICES, len(self._published))

    async def close(self) -> None:
        self._is_closing = True
        await self._tasks.close()

    def _name_for(self, publisher: Json) -> str:
        """Return their display name, with their id if it is missing or taken."""
        name, feed = _one_line(publisher.get("display") or ""), _one_line(publisher["id"])
        return f"{name} ({feed})" if name in self._names.values() else name or feed

    async def _hear(self, feed: int | str, mid: str) -> None:
        wait_s = RESUBSCRIBE_S
        while True:
            try:
                async with self._janus.attached("videoroom") as handle:
                    try:
                        await self._subscribe(handle, feed, mid)
                    finally:
                        self.streams.remove((feed, mid))
                        if not self._is_closing:  # Otherwise the session's end detaches it.
                            await self._janus.detach(handle)
            except (SfuError, SdpError) as error:
                await asyncio.sleep(wait_s)  # If they have merely left, this is cancelled.
                log.warning("Publisher %.40r is not heard: %s", feed, error)
                wait_s = min(2 * wait_s, LONGEST_RESUBSCRIBE_S)

    async def _subscribe(self, handle: Handle, feed: int | str, mid: str) -> NoReturn:
        _, offer = await handle.request({**self._entry, "streams": [{"feed": feed, "mid": mid}]})

        def receive(packet: RtpPacket) -> None:
            if speaker := self._names.get(feed):
                self.streams.receive((feed, mid), speaker, packet)

        async with Peer(self._addresses, None, receive) as peer:
            answer = {"type": "answer", "sdp": await peer.answer(offer)}
            await handle.request({"request": "start"}, answer)
            log.info("Publisher %.40r is heard", feed)
            # Silence is no sign of trouble here: a muted publisher may send nothing at all.
            await _follow(handle, peer, lambda _: None)


async def _publish(
    handle: Handle, peer: Peer, on_joined: Callable[[], None], on_event: Callable[[Json], None]
) -> NoReturn:
    async def hold() -> NoReturn:
        try:
            await stay_connected(peer, on_joined)
        except SfuError:
            await asyncio.sleep(REASON_WAIT_S)
            raise

    offer = {"type": "offer", "sdp": await peer.offer()}
    await peer.accept((await handle.request({"request": "configure"}, offer))[1])
    await until_failure(hold(), _follow(handle, peer, on_event))


async def _follow(handle: Handle, peer: Peer, on_event: Callable[[Json], None]) -> NoReturn:
    reason = ""
    while True:
        try:
            async with asyncio.timeout(REASON_WAIT_S if reason else None):
                event = await handle.events.get()
        except TimeoutError:
            raise SfuError("sfu_no_media", f"Janus hung up: {reason!r:.200}.") from None
        if event["janus"] in ("hangup", "detached"):
            reason = event.get("reason") or event["janus"]
        elif event["janus"] == "trickle":
            await peer.add_candidates([event["candidate"].get("candidate", "")])
        else:
            on_event(plugin_data(event))


def _one_line(name: object) -> str:
    return " ".join("".join(filter(str.isprintable, str(name))).split())[:MAX_NAME_CHARS]


def _check_not_removed(our_id: int | str, data: Json) -> None:
    if "destroyed" in (data.get("audiobridge"), data.get("videoroom")):
        raise RemovedFromRoomError("the room was closed.")
    is_us = data.get("kicked") == our_id or data.get("leaving") == "ok"
    if is_us or "kicked_all" in data:
        raise RemovedFromRoomError("the agent was removed from the room.")
