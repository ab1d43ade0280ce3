"""A Realtime session: one conversation, steered by its clients' events."""

import base64
import logging
import time
from collections.abc import Callable, Sequence

from ...agent import events
from ...agent.conversation import Conversation
from ...agent.events import RequestError
from ...agent.reply import MAX_TEXT_CHARS
from ...agent.turns.thresholds import MAX_TURN
from ...media.audio import HEAR_RATE
from ...media.pcm import BYTES_PER_S
from ..http.messages import Transmit, new_id
from . import incoming, params
from .clients import Clients
from .items import Item, Items
from .outgoing import Reporter
from .settings import Options

log = logging.getLogger(__name__)


class RealtimeSession:
    def __init__(
        self,
        options: Options,
        wishes: Sequence[params.SessionParams],
        observe: events.Emit,
        on_stalls: Callable[[int], None],
    ) -> None:
        """`wishes` are laid over `options`, in order. Raises RequestError."""
        for wish in wishes:
            options = options.updated(wish)
        self._id, self._observe, self._on_stalls = new_id("sess"), observe, on_stalls
        self.active_at = time.monotonic()
        """When somebody last spoke, or a client asked for something."""
        self.conversation = Conversation(
            options.models, options.persona, options.barge_in, self._report
        )
        self.clients, self._items = Clients(), Items(self.conversation)
        self._out = Reporter(self.clients, self._items, options)
        self._unheeded = [name for wish in wishes for name in self._unsupported(wish)]
        self._buffered_s = 0.0
        self._wish: params.ResponseParams | None = None
        self._adopt(options)

    @property
    def options(self) -> Options:
        return self._out.options

    def attach(self, client: Transmit, plays: bool = False) -> None:
        """`plays`: the client sends and gets the audio as events."""
        self.clients.all.append(client)
        if plays:
            self.clients.player = client
            self.conversation.leave_playout_to_client(self._out.send_audio)
        self.clients.send("session.created", client, session=self.options.describe(self._id))
        self._note_unheeded("The session", self._unheeded, client)
        self._unheeded = []

    def receive(self, client: Transmit, message: str | bytes) -> bytes:
        """Act on a client's event. Whatever is wrong with it, the call goes on.

        Returns the audio that it carried, which is the transport's to decode and pace.
        """
        try:
            event = incoming.parse(message)
            audio = self._audio_of(event, client) if isinstance(event, incoming.Append) else b""
            if not isinstance(event, incoming.Append | incoming.Stalled):
                self.active_at = time.monotonic()
            self._handle(event, client)
            self._note_unheeded(event.type, self._unsupported(event), client, event.event_id)
            return audio
        except RequestError as error:
            event_id = incoming.event_id_of(message)
            self.clients.error(error.code, str(error), only=client, event_id=event_id)
        except Exception:
            log.exception("An event could not be handled")
            self.clients.error("internal_error", "The event failed.", "server_error", client)
        return b""

    def unsay(self, since: float) -> None:
        """The caller has heard nothing since then, on `time.monotonic()`."""
        for item in self._items.spoken():
            heard_ms = max(0, since - item.audible_at) * 1000
            if item.status == "in_progress" or (item.words and item.words[-1][0] >= heard_ms):
                self._cut(item, heard_ms)

    def _report(self, event: events.Event) -> None:
        self.active_at = time.monotonic()
        self._out.report(event)
        self._observe(event)

    def _handle(self, event: incoming.ClientEvent, client: Transmit) -> None:
        conversation, send = self.conversation, self.clients.send
        match event:
            case incoming.Speak(type="speech.say"):
                if not event.text.strip():
                    raise RequestError("empty_text", "speech.say: the text is empty.")
                conversation.say(event.text, event.interruptible)
            case incoming.Speak():
                conversation.append(event.text, event.interruptible)
            case incoming.Bare(type="speech.flush"):
                conversation.flush()
            case incoming.Bare(type="output_audio_buffer.clear"):
                self._cancel()
            case incoming.Bare(type="input_audio_buffer.clear"):
                self._buffered_s = 0
                conversation.clear_input()
                send("input_audio_buffer.cleared")
            case incoming.Bare():
                self._commit()
            case incoming.ResponseCancel():
                self._cancel_response(event.response_id)
            case incoming.ResponseCreate():
                self._answer(event.response)
            case incoming.ItemCreate():
                item = self._items.create(event.item, event.previous_item_id)
                for stage in ("added", "done"):
                    self.clients.send_item(stage, item.json, self._items.before(item))
            case incoming.OfItem(type="conversation.item.retrieve"):
                send(
                    "conversation.item.retrieved", client, item=self._items.get(event.item_id).json
                )
            case incoming.OfItem():
                self._items.delete(self._items.get(event.item_id))
                send("conversation.item.deleted", item_id=event.item_id)
            case incoming.Stalled():
                self._on_stalls(event.count)
            case incoming.Truncate():
                self._truncate(event)
            case incoming.SessionUpdate():
                self._adopt(self.options.updated(event.session))
                send("session.updated", session=self.options.describe(self._id))

    def _adopt(self, options: Options) -> None:
        mind, self._out.options = self.conversation.mind, options
        is_new_prompt = mind.brief.instructions != options.brief.instructions
        mind.brief = options.brief
        if is_new_prompt:
            mind.rest()
        if self._out.asked:  # A response that still waits gets the new settings too.
            self._answer(self._wish)
        turn_taking = not options.detection, options.interruptible, options.answers
        self.conversation.set_turn_taking(*turn_taking)

    def _audio_of(self, event: incoming.Append, client: Transmit) -> bytes:
        if client != self.clients.player:
            raise RequestError("unsupported_event", "This call's audio travels on its own track.")
        try:
            audio = base64.b64decode(event.audio, validate=True)
        except ValueError:
            raise RequestError("invalid_event", f"{event.type}: audio is not base64.") from None
        self._buffered_s += len(audio) / BYTES_PER_S[self.options.input_format]
        return audio

    def _commit(self) -> None:
        in_order = self.clients.player is not None
        if not self.conversation.has_input or (in_order and not self._buffered_s):
            raise RequestError("input_audio_buffer_commit_empty", "There is no audio to commit.")
        if not self.options.detection and self._buffered_s > (most_s := MAX_TURN // HEAR_RATE):
            lost = [f"all but its last {most_s} s"]
            self._note_unheeded("input_audio_buffer.commit", lost, self.clients.player)
        self._buffered_s = 0
        self.conversation.commit_input(is_complete=in_order)

    def _answer(self, wish: params.ResponseParams | None) -> None:
        if wish and (wish.conversation not in (None, "auto") or wish.input is not None):
            advice = "A response is always to the call's conversation: leave out these two."
            raise RequestError("unsupported_parameter", f"conversation, input: {advice}")
        options = self.options.updated(wish) if wish else self.options
        if not self.conversation.mind.can_answer:
            raise RequestError("no_agent", "This server runs with --agent none: use speech.say.")
        self._wish, self._out.asked = wish, (options, wish.metadata if wish else None)
        self.conversation.answer(options.brief)

    def _cancel_response(self, response_id: str | None) -> None:
        current = self._out.response
        # Clients with their own player send this on speech_started, and mean no later answer.
        is_late = self.clients.player and not (current or self._out.asked)
        if is_late or response_id not in (None, current and current.id) or not self._cancel():
            raise RequestError("response_cancel_not_active", "No such response is active.")

    def _cancel(self) -> bool:
        was_busy = self.conversation.cancel()
        self._out.drop_asked()
        return was_busy

    def _truncate(self, event: incoming.Truncate) -> None:
        item = self._items.get(event.item_id)
        if item.words is None:
            raise RequestError("item_not_audio", "Only the agent's speech can be truncated.")
        self._cut(item, event.audio_end_ms)

    def _cut(self, item: Item, heard_ms: float) -> None:
        if item.status == "in_progress":
            self.conversation.stop_reply()
        self._items.truncate(item, heard_ms)
        cut = {"content_index": 0, "audio_end_ms": round(heard_ms)}
        self.clients.send("conversation.item.truncated", item_id=item.id, **cut)

    def _unsupported(self, shape: params.Shape) -> list[str]:
        names = list(shape.unsupported())
        wish = getattr(shape, "session", None) or getattr(shape, "response", None) or shape
        is_wish = isinstance(wish, params.SessionParams | params.ResponseParams)
        if is_wish and wish.tools and not self.options.calls_tools:
            names.append("tools, which need a server with --llm-url")
        item = getattr(shape, "item", None)
        if isinstance(item, params.OutputItem) and len(item.output) > MAX_TEXT_CHARS:
            names.append(f"the output after its first {MAX_TEXT_CHARS} characters")
        return names

    def _note_unheeded(
        self, what: str, names: list[str], client: Transmit | None, event_id: str | None = None
    ) -> None:
        if names:
            note = f"{what} was applied, but these have no effect: {'; '.join(names):.1000}."
            self.clients.error("unsupported_parameter", note, only=client, event_id=event_id)
