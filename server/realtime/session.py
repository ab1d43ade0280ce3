"""A call's Realtime session, which carries out its clients' events."""

import base64
import logging
import time
from collections.abc import Sequence
from functools import partial

from ...agent.events import RequestError
from ...agent.replies.reply import MAX_TEXT_CHARS
from ...media.pcm import BYTES_PER_S
from ...stt.protocol import MAX_UTTERANCE_S
from ..calls.call import ActiveCall, AudioLost, CallEvent
from ..http.messages import Transmit, new_id
from . import incoming
from .beta import ONLY_GA, has_beta_field
from .clients import Clients
from .items import Item, Items
from .outgoing import Reporter
from .params import OutputItem, Params, ResponseParams, SessionParams
from .settings import SessionSettings

log = logging.getLogger(__name__)


class RealtimeSession:
    """Every call has one, so that a sideband can join a call of any protocol."""

    def __init__(
        self, call: ActiveCall, settings: SessionSettings, updates: Sequence[SessionParams]
    ) -> None:
        """Apply `updates` in order, and follow the call's events. Raises RequestError."""
        self.call, self._conversation, self._id = call, call.conversation, new_id("sess")
        self.clients, self._items = Clients(), Items(call.conversation)
        self._reporter = Reporter(self.clients, self._items, call.conversation, settings)
        self._buffered_s = 0.0
        self.sidebands = 0
        for update in updates:
            self._update(update)
        if ignored := [name for update in updates for name in self._unsupported(update)]:
            call.warning = _no_effect("The session", ignored)
        call.observers.append(self._on_event)

    @property
    def settings(self) -> SessionSettings:
        return self._reporter.settings

    def attach(self, client: Transmit, plays: bool = False) -> None:
        """Add a client. If it `plays`, it sends and gets the audio as events."""
        self.clients.all.append(client)
        if plays:
            self.clients.player = client
            self._conversation.leave_playout_to_client(self._reporter.send_audio)
        self._describe("session.created", client)
        if warning := self.call.warning:
            self.call.warning = None
            self.clients.refuse(warning, client)

    def receive(self, client: Transmit, message: str | bytes) -> bytes:
        """Act on a client's event. Whatever is wrong with it, the call goes on.

        Returns the audio that it carried, which is the transport's to decode and pace.
        """
        try:
            event = incoming.parse(message)
            audio = self._audio_of(event, client) if isinstance(event, incoming.Append) else b""
            if not isinstance(event, incoming.Append | incoming.Stalled | incoming.Ping):
                self.call.active_at = time.monotonic()
            self._handle(event, client)
            if ignored := self._unsupported(event):
                self.clients.refuse(_no_effect(event.type, ignored), client, event.event_id)
            return audio
        except RequestError as error:
            self.clients.refuse(error, client, incoming.event_id_of(message))
        except Exception:
            log.exception("An event could not be handled")
            self.clients.server_error("internal_error", "The event failed.", client)
        return b""

    def _on_event(self, event: CallEvent) -> None:
        if not isinstance(event, AudioLost):
            return self._reporter.report(event)
        # Remove from the history the speech that was sent after the connection died.
        for item in self._items.spoken():
            heard_ms = max(0, event.since - item.audible_at) * 1000
            if item.status == "in_progress" or (item.words and item.words[-1][0] >= heard_ms):
                self._truncate(item, heard_ms)

    def _handle(self, event: incoming.ClientEvent, client: Transmit) -> None:
        conversation, send, items = self._conversation, self.clients.send, self._items
        match event:
            case incoming.Speak(type="speech.say"):
                if not event.text.strip():
                    raise RequestError("empty_text", "speech.say: the text is empty.")
                conversation.say(event.text, event.interruptible)
            case incoming.Speak():
                conversation.append(event.text, event.interruptible)
            case incoming.Command(type="speech.flush"):
                conversation.flush()
            case incoming.Command(type="output_audio_buffer.clear"):
                conversation.cancel()
            case incoming.Command(type="input_audio_buffer.clear"):
                self._buffered_s = 0
                conversation.clear_input()
                send("input_audio_buffer.cleared")
            case incoming.Command():
                self._commit()
            case incoming.ResponseCancel():
                self._cancel_response(event.response_id)
            case incoming.ResponseCreate():
                self._answer(event.response or ResponseParams())
            case incoming.ItemCreate():
                self._reporter.item_created(items.create(event.item, event.previous_item_id))
            case incoming.ItemCommand(type="conversation.item.retrieve"):
                send("conversation.item.retrieved", client, item=items.get(event.item_id).json)
            case incoming.ItemCommand():
                items.delete(items.get(event.item_id))
                send("conversation.item.deleted", item_id=event.item_id)
            case incoming.Ping():
                send("pong", client)
            case incoming.Stalled():
                self.call.metrics.stalls.inc(event.count)
            case incoming.Truncate():
                self._truncate(items.get(event.item_id), event.audio_end_ms)
            case incoming.SessionUpdate():
                self._update(event.session)
                self._describe("session.updated")

    def _describe(self, kind: str, only: Transmit | None = None) -> None:
        session = self.settings.describe(self._conversation.config, self._id)
        self.clients.send(kind, only, session=session | {"call_id": self.call.id})

    def _update(self, update: SessionParams) -> None:
        self._reporter.settings, config = self.settings.updated(self._conversation.config, update)
        self._conversation.configure(config)

    def _audio_of(self, event: incoming.Append, client: Transmit) -> bytes:
        if client != self.clients.player:
            raise RequestError("unsupported_event", "This call's audio travels on its own track.")
        try:
            audio = base64.b64decode(event.audio, validate=True)
        except ValueError:
            raise RequestError("invalid_event", f"{event.type}: audio is not base64.") from None
        self._buffered_s += len(audio) / BYTES_PER_S[self.settings.input_format]
        return audio

    def _commit(self) -> None:
        player, conversation = self.clients.player, self._conversation
        if not conversation.has_input or (player and not self._buffered_s):
            raise RequestError("input_audio_buffer_commit_empty", "There is no audio to commit.")
        if conversation.config.push_to_talk and self._buffered_s > MAX_UTTERANCE_S:
            lost = [f"all but its last {MAX_UTTERANCE_S} s"]
            self.clients.refuse(_no_effect("input_audio_buffer.commit", lost), player)
        self._buffered_s = 0
        conversation.commit_input(is_complete=player is not None)

    def _answer(self, params: ResponseParams) -> None:
        if params.conversation not in (None, "auto") or params.input is not None:
            advice = "A response is always to the call's conversation: leave out these two."
            raise RequestError("unsupported_parameter", f"conversation, input: {advice}")
        adjust = partial(self.settings.response_config, params=params)
        # Both are tried now, so that an error reaches the client that asked.
        adjust(self._conversation.config.response)
        self.settings.response_format(params)
        self._reporter.requested = params  # First, since the answer may start at once.
        try:
            self._conversation.answer(adjust)
        except RequestError:
            self._reporter.requested = None
            raise

    def _cancel_response(self, response_id: str | None) -> None:
        current = self._reporter.response
        # Clients with their own player send this on speech_started, and mean no later answer.
        is_late = self.clients.player and not (current or self._reporter.requested)
        is_other = response_id not in (None, current and current.id)
        if is_late or is_other or not self._conversation.cancel():
            raise RequestError("response_cancel_not_active", "No such response is active.")

    def _truncate(self, item: Item, heard_ms: float) -> None:
        if item.words is None:
            raise RequestError("item_not_audio", "Only the agent's speech can be truncated.")
        if item.status == "in_progress":
            self._conversation.stop_reply()
        self._items.truncate(item, heard_ms)
        cut = {"content_index": 0, "audio_end_ms": round(heard_ms)}
        self.clients.send("conversation.item.truncated", item_id=item.id, **cut)

    def _unsupported(self, given: Params) -> list[str]:
        names = list(given.unsupported())
        inner = getattr(given, "session", None) or getattr(given, "response", None) or given
        has_tools = isinstance(inner, SessionParams | ResponseParams) and inner.tools
        if has_tools and not self.settings.calls_tools:
            names.append("tools, which need a server with --llm-url")
        item = getattr(given, "item", None)
        if isinstance(item, OutputItem) and len(item.output) > MAX_TEXT_CHARS:
            names.append(f"the output after its first {MAX_TEXT_CHARS} characters")
        return names


def _no_effect(what: str, names: list[str]) -> RequestError:
    note = f"{what} was applied, but these have no effect: {'; '.join(names):.1000}."
    if has_beta_field(names):
        note += f" They belong to {ONLY_GA}."
    return RequestError("unsupported_parameter", note)
