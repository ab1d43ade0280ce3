"""Prints results as Markdown tables."""

from collections.abc import Sequence
from typing import Any

from voxline.probe.measure import share


def head(title: str, *cells: str) -> None:
    print(f"\n### {title}\n")
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def cell(figure: dict[str, Any]) -> str:
    """Formats one of the probe's figures: a share with its counts, or a time as P50 / P95."""
    if "of" in figure:
        counts = f"{figure['count']} of {figure['of']}"
        return f"{figure['percent']:.1f}% ({counts})" if figure["of"] else "-"
    counts = f"n={figure['count']}" + (f", {figure['missed']} missed" if figure["missed"] else "")
    if not figure["count"]:
        return counts if figure["missed"] else "-"
    mean = f", mean {figure['mean']:.0f}" if "mean" in figure else ""
    return f"{figure['p50']:.0f} / {figure['p95']:.0f}{mean} ({counts})"


def share_cell(results: Sequence[object]) -> str:
    """Formats the share of the results that are true."""
    return cell(share(sum(map(bool, results)), len(results)))
