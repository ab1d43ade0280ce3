"""Calls an application on Ray Serve over HTTP."""

import math

from .endpoint import Endpoint
from .endpoint_errors import RefusalError

RAY = "ray:"
"""This prefix marks a URL at which `voxline.agent.inference` is served."""


class RayEndpoint(Endpoint):
    """An endpoint inside the cluster. Serve does not repeat a request whose replica has died."""

    # These can be short, because Serve drops a replica as soon as a request has died there.
    retry_delays_s, retry_within_s = (0.02, 0.1, 0.5), math.inf

    def __init__(self, role: str, url: str, route: str, error: type[Exception]) -> None:
        super().__init__(role, url.removeprefix(RAY), route, None, error)
        self._proxy = None

    def _is_transient(self, error: Exception) -> bool:
        is_queue_full = isinstance(error, RefusalError) and error.status == 503
        return super()._is_transient(error) and not is_queue_full
