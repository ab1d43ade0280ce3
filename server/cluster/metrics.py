"""Adds up the metrics of several processes.

prometheus_client's own multiprocess mode has no gauges that are functions, and no process figures.
"""

from collections.abc import Iterable

from prometheus_client import Metric, generate_latest

from ..http.messages import Json

Snapshot = list[Json]
"""A process's metric families, in a form that JSON can carry."""


def snapshot_of(families: Iterable[Metric]) -> Snapshot:
    return [
        {
            "name": family.name,
            "documentation": family.documentation,
            "type": family.type,
            "samples": [one[:3] for one in family.samples if not one.name.endswith("_created")],
        }
        for family in families
    ]


def add_up(processes: Iterable[Snapshot]) -> Snapshot:
    families: dict[str, Json] = {}
    values: dict[str, dict[tuple[str, tuple[tuple[str, str], ...]], float]] = {}
    for family in (family for snapshot in processes for family in snapshot):
        families.setdefault(family["name"], family)
        totals = values.setdefault(family["name"], {})
        for name, labels, value in family["samples"]:
            key, combine = (name, tuple(labels.items())), min if "start_time" in name else sum
            totals[key] = combine((totals[key], value)) if key in totals else value
    return [
        family | {"samples": [(n, dict(labels), v) for (n, labels), v in values[name].items()]}
        for name, family in families.items()
    ]


def without_gauges(snapshot: Snapshot) -> Snapshot:
    """Return the counters and histograms, which stay in the totals after a process has ended."""
    return [family for family in snapshot if family["type"] != "gauge"]


def as_text(snapshot: Snapshot) -> bytes:
    class Collector:
        def collect(self) -> Iterable[Metric]:
            for family in snapshot:
                metric = Metric(family["name"], family["documentation"], family["type"])
                for sample in family["samples"]:
                    metric.add_sample(*sample)
                yield metric

    return generate_latest(Collector())
