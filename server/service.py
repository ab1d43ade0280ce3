"""An agent as a web application, made from the flags of `voxline serve`."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import fields
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from aiohttp.typedefs import Middleware

from ..agent.api import Agent, Respond
from ..agent.models import Models, load_models
from ..agent.reply import MAX_TEXT_CHARS
from ..agent.session import PreparedAgent
from ..agent.settings import Settings, as_list
from ..media.webrtc.network import Network
from ..runtime.endpoint import is_http_url
from ..runtime.keys import server_keys
from ..runtime.memory import manage_memory
from ..runtime.scheduler import in_thread
from .app import create_app
from .auth.client_secrets import ClientSecrets
from .calls.limits import Limits
from .calls.registry import CallRegistry
from .cluster.relay import Relay, mark_answer
from .cluster.replicas import to_other_replicas
from .cluster.router import CallLocation, CallRouter, replica_origin
from .cluster.slot import WorkerSlot
from .http.listening import ListenError, Listening
from .http.origins import only_local_names
from .http.runner import http_runner
from .sfu.bridge import Bridge, Room
from .sfu.config import named_sfus
from .transports.ice import IceServers


class Service:
    def __init__(
        self,
        agent: Agent | Respond | None,
        *,
        listens: bool,
        media_address: str | Sequence[str] = (),
        allow_origin: str | Sequence[str] = (),
        sfu: str | Sequence[str] = (),
        udp_port: int | None = None,
        public_address: str | Sequence[str] = (),
        ice_server: str | Sequence[str] = (),
        replica_url: str | None = None,
        slot: WorkerSlot | None = None,
        **settings: Any,
    ) -> None:
        """Checks all that can be checked without a model. Raises ValueError or TypeError.

        Unless it `listens`, it only speaks and yields. With a `seat`, it is one of several workers.
        """
        limits = Limits(**taken_for(Limits, settings))
        self._settings = Settings(**settings)
        persona = PreparedAgent(agent, self._settings.language)
        self._agent = persona.agent if listens else None
        self.is_loading = False
        if len(persona.agent.greeting or "") > MAX_TEXT_CHARS:
            raise ValueError(f"A greeting may have {MAX_TEXT_CHARS} characters at most.")
        if persona.tools and not self._settings.llm_url:
            raise ValueError("The local LLM can't call tools: give --llm-url and --llm-model.")
        if listens and self._settings.llm_model == "none" and not persona.agent.respond:
            raise ValueError("With --llm-model none, the agent needs a `respond` of its own.")
        if udp_port and slot:
            udp_port += slot.index
        self.network = Network(as_list(media_address), udp_port, as_list(public_address))
        self.ice = IceServers(
            as_list(ice_server), os.environ.get("VOXLINE_TURN_SECRET", "").strip()
        )
        self._registry = CallRegistry(self.network, persona, self._settings.barge_in, limits)
        self.homes, self.relay = _homes(replica_url, slot), Relay()
        secrets = ClientSecrets(self.homes, slot.secrets if slot else None)
        origins, sfus = list(map(_origin, as_list(allow_origin))), named_sfus(as_list(sfu))
        self.app = create_app(self._registry, origins, server_keys(), sfus, self.ice, secrets)
        if self.homes:
            self._registry.new_call_id = self.homes.new_call_id
            self.app.on_response_prepare.append(mark_answer)
            if replica_url:
                self.app.middlewares.append(to_other_replicas(self.homes, self.relay))

    async def drain(self) -> None:
        deadline = time.monotonic() + self._registry.limits.drain_seconds
        await self._registry.drain()
        await self.relay.drain(deadline)

    @asynccontextmanager
    async def loaded(self) -> AsyncIterator[Models]:
        """Raises ModelError."""
        self.is_loading = True
        models = await in_thread(partial(load_models, self._settings, self._agent), "loading")
        try:
            await models.voices.warm_up()
            self.is_loading = False
            yield models
        finally:
            await models.close()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Takes calls inside this block. Raises ListenError or ModelError."""
        async with reachable(self.network), self.loaded() as models:
            watching = asyncio.create_task(self._registry.watch_load(models))
            try:
                self._registry.open(models)
                yield
            finally:
                watching.cancel()
                await self._registry.close()

    @asynccontextmanager
    async def listening(
        self, listening: Listening | WorkerSlot, *last: Middleware
    ) -> AsyncIterator[str]:
        """Takes HTTP inside this block, and gives the page's address. Raises ListenError."""
        if isinstance(listening, Listening) and listening.is_private:
            self.app.middlewares.append(only_local_names)
        self.app.middlewares.extend(last)
        async with http_runner(self.app) as runner:
            yield await listening.start(runner)

    async def serve(
        self, listening: Listening | WorkerSlot, on_ready: Callable[[str], None]
    ) -> None:
        """Serve until cancelled. `on_ready` gets the page's address once calls are taken."""
        # Listening comes first: a busy port shows at once, and /healthz answers meanwhile.
        async with self.listening(listening) as url, self.running():
            on_ready(url)
            await manage_memory(lambda: self._registry.calls or len(self._registry.streams))

    async def bridge(self, room: Room, on_ready: Callable[[str], None]) -> None:
        """Hold one call in `room`, and serve nothing. Raises HttpError if that fails."""
        async with self.running():
            bridge = Bridge(call := self._registry.open_call(None), room)
            await bridge.wait_joined()
            on_ready(room.name)
            await call.wait_closed()
            if bridge.failure:
                raise bridge.failure


@asynccontextmanager
async def reachable(network: Network) -> AsyncIterator[None]:
    """Holds the media port, if there is one. Raises ListenError."""
    async with AsyncExitStack() as stack:
        try:
            await stack.enter_async_context(network.opened())
        except OSError as error:
            problem = f"UDP port {network.port} can't be used: {error.strerror}"
            raise ListenError(f"{problem}. Check --udp-port.") from None
        yield


def _homes(replica_url: str | None, slot: WorkerSlot | None) -> CallRouter | None:
    """None for a server that is one process."""
    if replica_url and not server_keys():
        raise ValueError("--replica-url needs VOXLINE_API_KEY, the same for every replica.")
    replica = replica_origin(replica_url) if replica_url else ""
    if slot:
        return CallRouter(server_keys() or [slot.key], CallLocation(replica, slot.index))
    return CallRouter(server_keys(), CallLocation(replica)) if replica else None


def _origin(url: str) -> str:
    if not is_http_url(url):
        raise ValueError("--allow-origin: Give a URL such as https://example.com.")
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}".lower()


def taken_for(shape: Any, options: dict[str, Any]) -> dict[str, Any]:
    """Takes the fields of a dataclass out of `options`."""
    return {one.name: options.pop(one.name) for one in fields(shape) if one.name in options}
