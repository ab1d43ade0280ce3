"""Sets OpenTelemetry up from its standard variables. It needs the extra `otel`."""

import logging
import os
from importlib.metadata import entry_points
from typing import TYPE_CHECKING

from ...agent.call.agent_call import AgentCall

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider

    from .call_trace import CallTrace

log = logging.getLogger(__name__)

_ASKING = "OTEL_TRACES_EXPORTER OTEL_EXPORTER_OTLP_ENDPOINT OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"
_WORDS = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


class Tracing:
    """Uses the program's own tracer provider if it has set one. Else it makes one if it is asked
    to, which stays private, so that no other library begins to send spans."""

    def __init__(self) -> None:
        self._has_words = _variable(_WORDS).lower() in ("true", "span_only", "span_and_event")
        self._own: TracerProvider | None = None
        is_off = _variable("OTEL_SDK_DISABLED").lower() == "true"
        is_asked = not is_off and any(map(_variable, _ASKING.split()))
        try:
            from opentelemetry import trace
        except ImportError:
            self._provider = None
        else:
            is_unset = isinstance(given := trace.get_tracer_provider(), trace.ProxyTracerProvider)
            self._provider = None if is_unset else given
        if is_asked and not self._provider:
            self._provider = self._own = _provider_from_variables()

    def trace(self, call: AgentCall) -> "CallTrace | None":
        if not self._provider:
            return None
        from .call_trace import CallTrace

        return CallTrace(self._provider.get_tracer("voxline"), call, self._has_words)

    def close(self) -> None:
        """Send the last spans. Blocks."""
        if self._own:
            self._own.shutdown()


def _provider_from_variables() -> "TracerProvider | None":
    names = [name.strip() for name in (_variable("OTEL_TRACES_EXPORTER") or "otlp").split(",")]
    if "none" in names:
        return None
    try:
        from opentelemetry.sdk.resources import OTELResourceDetector, Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        # The variables are often set for all programs on a machine.
        log.warning("No traces are sent, since the extra is missing: pip install 'voxline[otel]'")
        return None
    resource = Resource.create({"service.name": "voxline"}).merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    protocol = _variable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")
    otlp = "otlp_proto_grpc" if protocol == "grpc" else "otlp_proto_http"
    for name in (otlp if name == "otlp" else name for name in names):
        found = entry_points(group="opentelemetry_traces_exporter", name=name)
        for exporter in found:
            provider.add_span_processor(BatchSpanProcessor(exporter.load()()))
        if not found:
            log.warning("No traces go to OpenTelemetry's exporter %r: it is not installed", name)
    return provider


def _variable(*names: str) -> str:
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), "")
