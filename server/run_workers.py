"""Runs a service as the supervisor of `--workers`, or as one of them. It needs Linux or macOS."""

from ..runtime.keys import server_keys
from ..runtime.process import run
from . import app, monitoring
from .auth.sealing import Sealer
from .cluster import worker
from .cluster.proxy import WorkerProxy
from .cluster.router import CallLocation, CallRouter
from .cluster.slot import WorkerSlot
from .cluster.supervisor import Supervisor
from .http.listening import Listening
from .run import announce, until_signalled
from .service import Service
from .sfu.routes import LOCK_ROOM


def run_supervisor(service: Service, listening: Listening, supervisor: Supervisor) -> None:
    """Take HTTP for the workers. `service` brings the routes and checks, and loads no model."""
    keys = server_keys() or [supervisor.key]
    router = service.router or CallRouter(Sealer(keys), CallLocation(""))
    local = app.page, monitoring.healthz, monitoring.readyz, monitoring.metrics, monitoring.status
    proxy = WorkerProxy(supervisor, router, service.relay, service.registry.limits, local)
    service.app[monitoring.MONITORED] = proxy

    async def serve() -> None:
        async with service.listening(listening, proxy.route) as url:
            await supervisor.run(lambda: announce(url))

    run(until_signalled(service, serve(), proxy.drain))


def run_worker(service: Service, slot: WorkerSlot) -> None:
    service.app.add_routes(worker.routes)
    service.app.on_response_prepare.append(worker.report_load)
    service.app[LOCK_ROOM] = worker.SharedLocks(slot).acquire
    # Under systemd a worker gets SIGTERM twice: from systemd, and from its supervisor.
    run(until_signalled(service, service.serve(slot), service.drain, second_sigterm_stops=False))
