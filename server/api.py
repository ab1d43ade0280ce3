"""The public functions that serve an agent, on its own or inside another application."""

from collections.abc import AsyncIterator
from typing import Any

from aiohttp import web

from ..agent.api import AnyAgent
from ..agent.models.settings import ModelSettings
from .calls.limits import Limits
from .config import NetworkSettings, ServerConfig, flag_names, pick
from .http.listening import Listening
from .http.origins import only_this_machine
from .run import run_service
from .service import Service


def serve(
    agent: AnyAgent = None,
    *,
    host: str = "127.0.0.1",
    port: int = 8080,
    **options: Any,
) -> None:
    """Serve the page and take calls until Ctrl-C, or SIGTERM, which lets calls finish.

    `options` are the flags of `voxline serve`, as in `llm_url=...`.
    """
    listening = pick(Listening, options | {"host": host, "port": port})
    run_service(_service(agent, options, Listening), listening)


def mount(
    app: web.Application,
    agent: AnyAgent = None,
    *,
    prefix: str = "/voice",
    no_auth: bool = False,
    **options: Any,
) -> None:
    """Add the page and the routes to `app` under `prefix`. The models load as `app` starts.

    `options` are the flags of `voxline serve`, as in `llm_url=...`.
    """
    if "drain_seconds" in options:
        raise ValueError("A mounted agent stops with its app: leave out drain_seconds.")
    service, prefix = _service(agent, options), prefix.rstrip("/")
    if not prefix.startswith("/"):
        raise ValueError("The prefix is a path below the root, such as '/voice'.")
    if Listening(no_auth=no_auth).is_private:
        service.app.middlewares.append(only_this_machine)

    async def lifetime(_: web.Application) -> AsyncIterator[None]:
        async with service.running():
            yield

    async def to_page(_: web.Request) -> web.Response:
        raise web.HTTPFound(f"{prefix.rpartition('/')[2]}/")  # The page's links are relative.

    app.cleanup_ctx.append(lifetime)
    app.router.add_get(prefix, to_page)
    app.add_subapp(prefix, service.app)


def _service(agent: AnyAgent, options: dict[str, Any], *others: type) -> Service:
    """Check the options, which may also be fields of `others`. Raises ValueError or TypeError."""
    if "workers" in options:
        advice = "Run `voxline serve --agent FILE.py:NAME --workers N`."
        raise ValueError(f"Each worker has to load the agent for itself. {advice}")
    known = {"record", *flag_names(Limits, ModelSettings, NetworkSettings, *others)}
    if unknown := options.keys() - known:
        raise TypeError(f"There is no option {min(unknown)!r} here.")
    return Service(agent, ServerConfig.from_flags(options))
