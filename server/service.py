"""Puts a server together from its settings, and holds its models and ports while it runs."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial
from urllib.parse import urlsplit

from aiohttp.typedefs import Middleware
from yarl import URL

from ..agent.api import AnyAgent
from ..agent.models.settings import ModelSettings, as_list
from ..agent.models.shared import Models, load_models
from ..agent.prepared import AgentFlags
from ..agent.setup import AgentSource
from ..media.webrtc.network import Network
from ..runtime.endpoint import is_http_url
from ..runtime.hardware import cores
from ..runtime.keys import server_keys
from ..runtime.memory import manage_memory
from ..runtime.models.files import ModelError
from ..runtime.scheduler import in_thread
from .app import create_app
from .auth.access import Principal
from .auth.client_secrets import ClientSecrets
from .auth.sealing import Sealer
from .calls.capacity import capacity, measure_costs
from .calls.limits import DEFAULT_MAX_CALLS
from .calls.registry import CallRegistry
from .cluster.relay import Relay, mark_answer
from .cluster.replicas import to_other_replicas
from .cluster.router import CallLocation, CallRouter
from .cluster.slot import WorkerSlot
from .config import ServerConfig
from .http.listening import ListenError, Listening
from .http.origins import only_this_machine
from .http.runner import http_runner
from .records.recorder import Recorder
from .sfu.bridge import Bridge, Room
from .sfu.config import BridgeRequest, named_sfus
from .transports.ice import IceServers

log = logging.getLogger(__name__)


class Service:
    def __init__(
        self,
        agent: AnyAgent,
        config: ServerConfig,
        transcribes: bool = True,
        slot: WorkerSlot | None = None,
        flags: AgentFlags | None = None,
    ) -> None:
        """Check all that can be checked without a model. Raises ValueError or TypeError.

        Unless it `transcribes`, it only speaks the text it is sent. With a `slot`, it is a worker.
        """
        self._settings, net = config.models, config.network
        self._agents = agents = _checked(agent, flags or AgentFlags(), config.models, transcribes)
        self._agent = agents.default.spec if transcribes else None
        self.is_loading = False
        udp_port = net.udp_port + slot.index if net.udp_port and slot else net.udp_port
        self.network = Network(as_list(net.media_address), udp_port, as_list(net.public_address))
        turn_secret = os.environ.get("VOXLINE_TURN_SECRET", "").strip()
        self.ice = IceServers(as_list(net.ice_server), turn_secret)
        recorder = Recorder(config.record) if config.record else None
        barge_in = config.models.barge_in
        self.registry = CallRegistry(self.network, agents, barge_in, config.limits, recorder)
        self.router, self.relay = _router(net.replica_url, slot), Relay()
        secrets = ClientSecrets()
        if router := self.router:
            secrets = ClientSecrets(router.sealer, router.here.replica, slot and slot.secrets_file)
        origins, sfus = list(map(_origin, as_list(net.allow_origin))), named_sfus(as_list(net.sfu))
        self.app = create_app(self.registry, origins, server_keys(), sfus, self.ice, secrets)
        if router:
            self.registry.new_call_id = router.new_call_id
            self.app.on_response_prepare.append(mark_answer)
            if net.replica_url:
                self.app.middlewares.append(to_other_replicas(router, self.relay))

    async def drain(self) -> None:
        deadline = time.monotonic() + self.registry.limits.drain_seconds
        await self.registry.drain()
        await self.relay.drain(deadline)

    @asynccontextmanager
    async def loaded(self) -> AsyncIterator[Models]:
        """Hold the models, loaded and warm, inside this block. Raises ModelError."""
        self.is_loading = True
        models = await in_thread(partial(load_models, self._settings, self._agent), "loading")
        try:
            await self._warm_up(models)
            self.is_loading = False
            yield models
        finally:
            await models.close()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Take calls inside this block. Raises ListenError or ModelError."""
        async with media_port(self.network), self.loaded() as models:
            estimate = await self._estimate_capacity(models)
            registry, packages = self.registry, _packages_of(self._agents)
            watching = asyncio.create_task(registry.load.watch(models, registry.metrics, packages))
            try:
                registry.set_ready(models, estimate)
                yield
            finally:
                watching.cancel()
                await registry.close()

    async def _warm_up(self, models: Models) -> None:
        agent = self._agents.default
        try:
            own = agent.own_models(models)
        except ValueError as error:
            raise ModelError(str(error)) from None
        for resource in agent.resources:
            self._agents.resources.keep(resource)
        connecting = [server.connect() for server in agent.servers]
        await own.warm_up(agent.spec.instructions)
        await asyncio.gather(*connecting)

    async def _estimate_capacity(self, models: Models) -> int:
        if given := self.registry.limits.max_calls:
            return given
        costs = await measure_costs(models, self._settings, self._agents.default.spec)
        estimate = min(capacity(costs, cores()), DEFAULT_MAX_CALLS)
        log.info("This process takes %d calls, by what they cost here. See --max-calls.", estimate)
        return estimate

    @asynccontextmanager
    async def listening(
        self, listening: Listening | WorkerSlot, *last: Middleware
    ) -> AsyncIterator[str]:
        """Take HTTP inside this block, and yield the page's address. Raises ListenError."""
        if isinstance(listening, Listening) and listening.is_private:
            self.app.middlewares.append(only_this_machine)
        self.app.middlewares.extend(last)
        async with http_runner(self.app) as runner:
            yield await listening.start(runner)

    async def serve(
        self, listening: Listening | WorkerSlot, on_ready: Callable[[str], None] | None = None
    ) -> None:
        """Serve until cancelled. `on_ready` gets the page's address once calls are taken."""
        # Listening comes first: a busy port shows at once, and /healthz answers meanwhile.
        async with self.listening(listening) as url, self.running():
            if on_ready:
                on_ready(url)
            await manage_memory(lambda: self.registry.calls or len(self.registry.streams))

    async def bridge(self, room: Room, asked: BridgeRequest, on_joined: Callable[[], None]) -> None:
        """Hold one call in `room`, and serve nothing. Raises HttpError if that fails."""
        async with self.running():
            call = await self.registry.open_call(
                Principal(), metadata=asked.metadata, is_bridge=True
            )
            bridge = Bridge(call.line, room, call.activity, asked.leave_empty_seconds)
            call.connect(bridge)
            await bridge.wait_joined()
            on_joined()
            await call.wait_closed()
            if bridge.failure:
                raise bridge.failure


@asynccontextmanager
async def media_port(network: Network) -> AsyncIterator[None]:
    """Hold the shared UDP port, if there is one. Raises ListenError."""
    async with AsyncExitStack() as stack:
        try:
            await stack.enter_async_context(network.opened())
        except OSError as error:
            problem = f"UDP port {network.port} can't be used: {error.strerror}"
            raise ListenError(f"{problem}. Check --udp-port.") from None
        yield


def _checked(
    agent: AnyAgent, flags: AgentFlags, models: ModelSettings, transcribes: bool
) -> AgentSource:
    flags = replace(flags, language=models.language, no_speculate=models.no_speculate)
    agents = AgentSource(agent, flags)
    default = agents.default.spec
    if default.tools and not (models.llm_url or default.llm):
        raise ValueError("The local LLM can't call tools: give --llm-url and --llm-model.")
    has_own = agents.setup or default.respond or default.llm
    if transcribes and models.llm_model == "none" and not has_own:
        raise ValueError("With --llm-model none, the agent needs a `respond` of its own.")
    return agents


def _packages_of(agents: AgentSource) -> set[str]:
    agent = agents.default.spec
    hooks = agent.on_call, agent.on_event, agent.on_idle, agent.on_end
    own = filter(None, [agents.setup, agent.respond, agent.llm, agent.stt, *hooks, *agent.tools])
    return {str(getattr(one, "__module__", None)).partition(".")[0] for one in own} - {"voxline"}


def _router(url: str | None, slot: WorkerSlot | None) -> CallRouter | None:
    """Return the router of a worker or of the replica at `url`. A lone process needs none."""
    if url and not server_keys():
        raise ValueError("--replica-url needs VOXLINE_API_KEY, the same for every replica.")
    if url and (not is_http_url(url) or URL(url).path_qs != "/" or "@" in url):
        raise ValueError("--replica-url is like http://10.0.0.5:8080, with no path.")
    replica = str(URL(url).origin()) if url else ""
    if slot:
        return CallRouter(Sealer(server_keys() or [slot.key]), CallLocation(replica, slot.index))
    return CallRouter(Sealer(server_keys()), CallLocation(replica)) if replica else None


def _origin(url: str) -> str:
    if not is_http_url(url):
        raise ValueError("--allow-origin: Give a URL such as https://example.com.")
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}".lower()
