"""A call's Realtime session, which carries out its clients' events."""

import base64
import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ...agent.config import MAX_TEXT_CHARS
from ...agent.events import HandedOff, RequestError
from ...media.audio import Samples
from ...media.pcm import BYTES_PER_S
from ...stt.protocol import MAX_UTTERANCE_S
from ..calls.call import CallEvent, ServerCall
from ..http.messages import Transmit, new_id
from . import incoming
from .beta import ONLY_GA, has_beta_field
from .clients import Clients
from .items import Item, Items
from .lock import Lock
from .outgoing import Reporter
from .params import OutputItem, Params, ResponseParams, SessionParams
from .settings import SessionSettings

log = logging.getLogger(__name__)


class RealtimeSession:
    """Every call has one, so that a sideband can join a call of any protocol."""

    def __init__(self, call: ServerCall, updates: Sequence[tuple[SessionParams, bool]]) -> None:
        """Apply the settings that the call was placed with, and follow its events.

        Each update comes with whether it is trusted. Raises RequestError.
        """
        self.call, self._conversation, self._id = call, call.conversation, new_id("sess")
        self._items = Items(conversation := call.conversation)
        self._lock = Lock(conversation, self._items)
        self.clients = Clients(self._lock.shown)
        settings = SessionSettings(conversation.dialogue.models, conversation.agent)
        self._reporter = Reporter(self.clients, self._items, conversation, settings)
        self._buffered_s = 0.0
        self.sidebands = 0
        for update, is_trusted in updates:
            self._apply_first(update, is_trusted)
        if ignored := [name for update, _ in updates for name in self._unsupported(update)]:
            call.warning = call.warning or _no_effect("The session", ignored)
        call.observers.append(self._on_event)

    @property
    def settings(self) -> SessionSettings:
        return self._reporter.settings

    def attach(
        self, client: Transmit, is_trusted: bool, wants_additions: bool, plays: bool = False
    ) -> None:
        """Add a client. If it `plays`, it sends and gets the audio as events.

        Unless it `is_trusted`, a locked agent is locked to it.
        """
        self.clients.all.append(client)
        if is_trusted:
            self.clients.trusted.add(client)
        if wants_additions or self._conversation.config.response.speech.visemes:
            self.clients.with_additions.add(client)
        if plays:
            self.clients.player = client
        self._describe("session.created", client)
        if warning := self.call.warning:
            self.call.warning = None
            self.clients.refuse(warning, client)

    def send_audio(self, frame: Samples) -> None:
        """Send a frame of the agent's to the client that plays it."""
        self._reporter.send_audio(frame)

    def receive(self, client: Transmit, message: str | bytes) -> bytes:
        """Act on a client's event. Whatever is wrong with it, the call goes on.

        Returns the audio that it carried, which is the transport's to decode and pace.
        """
        try:
            event, refusal = incoming.parse(message), None
            if incoming.uses_addition(event):
                self.clients.with_additions.add(client)
            if self._lock.is_on and client not in self.clients.trusted:
                event, refusal = self._lock.allowed(event, client == self.clients.player)
            audio = self._audio_of(event, client) if isinstance(event, incoming.Append) else b""
            if not isinstance(event, incoming.Append | incoming.Stalled | incoming.Ping):
                self.call.activity.note()
            self._handle(event, client)
            if refusal:
                self.clients.refuse(refusal, client, event.event_id)
            if ignored := self._unsupported(event):
                self.clients.refuse(_no_effect(event.type, ignored), client, event.event_id)
            return audio
        except RequestError as error:
            self.clients.refuse(error, client, incoming.event_id_of(message))
        except Exception:
            log.exception("An event could not be handled")
            self.clients.server_error("internal_error", "The event failed.", client)
        return b""

    def _apply_first(self, update: SessionParams, is_trusted: bool) -> None:
        if self._lock.is_on and not is_trusted:
            update, refusal = self._lock.allowed_settings(update)
            self.call.warning = self.call.warning or refusal
        self._update(update, is_trusted)
        config = self._conversation.config.response
        if self._lock.allows_tools:  # Tools that a call is placed with are its client's to run.
            names = (one["function"]["name"] for one in config.tools)
            self._lock.note_tools(names, are_clients=True)
        if is_trusted:
            self._reporter.settings = self.settings.with_usual(config.speech)

    def _on_event(self, event: CallEvent) -> None:
        if isinstance(event, HandedOff):
            return self._follow_hand_off()
        self._reporter.report(event)

    def _follow_hand_off(self) -> None:
        conversation = self._conversation
        models, agent = conversation.dialogue.models, conversation.agent
        self._reporter.settings = replace(self.settings, models=models, agent=agent)
        if not self._lock.allows_tools:
            self._update(SessionParams(tools=[]), is_trusted=False)
        self._describe("session.updated")

    def _handle(self, event: incoming.ClientEvent, client: Transmit) -> None:
        controls, send, items = self._conversation.controls, self.clients.send, self._items
        match event:
            case incoming.Speak(type="speech.say"):
                if not event.text.strip():
                    raise RequestError("empty_text", "speech.say: the text is empty.")
                controls.say(event.text, event.interruptible)
            case incoming.Speak():
                controls.append(event.text, event.interruptible)
            case incoming.Command(type="speech.flush"):
                controls.flush()
            case incoming.Command(type="output_audio_buffer.clear"):
                controls.cancel()
            case incoming.Command(type="input_audio_buffer.clear"):
                self._buffered_s = 0
                controls.clear_input()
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
            case incoming.AppMessage():
                controls.receive_message(event.data)
            case incoming.Ping():
                send("pong", client)
            case incoming.Stalled():
                self.call.metrics.stalls.inc(event.count)
            case incoming.Truncate():
                self._truncate(items.get(event.item_id), event.audio_end_ms)
            case incoming.SessionUpdate():
                self._update(event.session, client in self.clients.trusted)
                self._describe("session.updated")

    def _describe(self, kind: str, only: Transmit | None = None) -> None:
        session = self.settings.describe(self._conversation.config, self._id)
        self.clients.send(kind, only, session=session | {"call_id": self.call.id})

    def _update(self, update: SessionParams, is_trusted: bool) -> None:
        lock, before = self._lock, self._conversation.config
        settings, config = self.settings.updated(before, update)
        if update.tools is not None:
            names = [tool.name for tool in update.tools]
            if lock.is_on and not is_trusted:  # The client replaces only its own tools.
                tools = before.response.tools
                kept = [one for one in tools if one["function"]["name"] not in lock.client_tools]
                if any(one["function"]["name"] in names for one in kept):
                    raise RequestError("duplicate_tool", "There is a tool of that name already.")
                response = replace(config.response, tools=[*kept, *config.response.tools])
                config = replace(config, response=response)
            lock.note_tools(names, are_clients=not is_trusted)
        self._reporter.settings = settings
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
        if not conversation.machine.has_input or (player and not self._buffered_s):
            raise RequestError("input_audio_buffer_commit_empty", "There is no audio to commit.")
        is_unpressed = conversation.config.push_to_talk and not conversation.machine.is_button_down
        if is_unpressed and self._buffered_s > MAX_UTTERANCE_S:
            lost = [f"all but its last {MAX_UTTERANCE_S} s, since it did not begin with a clear"]
            self.clients.refuse(_no_effect("input_audio_buffer.commit", lost), player)
        self._buffered_s = 0
        conversation.controls.commit_input(is_complete=player is not None)

    def _answer(self, params: ResponseParams) -> None:
        if params.conversation not in (None, "auto") or params.input is not None:
            advice = "A response is always to the call's conversation: leave out these two."
            raise RequestError("unsupported_parameter", f"conversation, input: {advice}")
        adjust = partial(self.settings.response_config, params=params)
        # Both are tried now, so that an error reaches the client that asked.
        adjust(self._conversation.config.response)
        self.settings.response_format(params)
        if params.instructions:  # It is more than the routine request that follows a result.
            self._conversation.dialogue.client_calls.clear()
        self._reporter.requested = params  # First, since the answer may start at once.
        try:
            self._conversation.controls.answer(adjust)
        except RequestError:
            self._reporter.requested = None
            raise

    def _cancel_response(self, response_id: str | None) -> None:
        current = self._reporter.current
        # Clients with their own player send this on speech_started, and mean no later answer.
        is_late = self.clients.player and not (current or self._reporter.requested)
        is_other = response_id not in (None, current and current.id)
        if is_late or is_other or not self._conversation.controls.cancel():
            # LiveKit's plugin knows a harmless error by how its message begins.
            raise RequestError(
                "response_cancel_not_active", "Cancellation failed: no such response is active."
            )

    def _truncate(self, item: Item, heard_ms: float) -> None:
        if item.words is None:
            raise RequestError("item_not_audio", "Only the agent's speech can be truncated.")
        if item.status == "in_progress":
            self._conversation.controls.stop_reply()
        self._conversation.history.set_text(item.messages[0], item.truncate(heard_ms))
        self.clients.send_truncated(item.id, heard_ms)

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
