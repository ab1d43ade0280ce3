"""Prints results as Markdown tables."""

from collections.abc import Sequence
from typing import Any


def head(title: str, *cells: str) -> None:
    print(f"\n### {title}\n")
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def cell(figure: dict[str, Any]) -> str:
    """Formats a result of `summarize` as P50 / P95."""
    counts = f"n={figure['count']}" + (f", {figure['missed']} missed" if figure["missed"] else "")
    if not figure["count"]:
        return counts
    return f"{figure['p50']:.0f} / {figure['p95']:.0f} ({counts})"


def ratio(ours: dict[str, Any], theirs: dict[str, Any]) -> str:
    return f"{ours['p50'] / theirs['p50']:.2f}" if ours["p50"] and theirs["p50"] else "-"


def share(results: Sequence[object]) -> str:
    return f"{sum(map(bool, results))} of {len(results)}"
