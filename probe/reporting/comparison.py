"""Prints a replay in a terminal, with each turn as it went then and now."""

from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from ..replay import ReplayResult
from ..replay_source import Exchange
from .summary import printable


def print_replay(result: ReplayResult) -> None:
    # Transcripts and file names are other people's text, so nothing in them is interpreted.
    console = Console(markup=False, emoji=False, highlight=False)
    played = f"{_clock(result.played_ms)} of {_clock(result.duration_ms)}"
    console.print(printable(f"Replayed {played} from {result.file}."), style="bold", soft_wrap=True)
    for line in _findings(result):
        console.print(f"  {printable(line)}", soft_wrap=True)
    for turn in result.turns:
        sides = {"then": turn.then, "now": turn.now} if result.has_transcript else {"": turn.now}
        is_typed = any(side and side.typed for side in sides.values())
        console.print(f"\n{_clock(turn.start_ms)}{', typed' * is_typed}", style="bold")
        table = Table.grid(
            Column(style="dim", min_width=14),
            *(Column(overflow="fold", ratio=1) for _ in sides),
            padding=(0, 2),
            expand=True,
        )
        if result.has_transcript:
            table.add_row("", *sides, style="dim")
        names = "heard", "answered", "voice to voice"
        for name, *cells in zip(names, *map(_cells, sides.values()), strict=True):
            table.add_row(name, *(Text(printable(" ".join(cell.split()))) for cell in cells))
        console.print(Padding(table, (0, 0, 0, 2)))


def _findings(result: ReplayResult) -> list[str]:
    lines = [f"Error: {error}" for error in result.errors]
    if result.end_reason:
        lines.append(f"The server ended the call: {result.end_reason}.")
    if not result.has_transcript:
        lines.append("The recording has no JSON file, so there is nothing to compare with.")
    if not any(turn.now for turn in result.turns):
        lines.append("The server reported no turn.")
    return lines


def _cells(side: Exchange | None) -> tuple[str, str, str]:
    if side is None:
        return "(no turn ended here)", "-", "-"
    heard = "(not reported)" if side.heard is None else side.heard or "(nothing)"
    answered = (side.answered or "(nothing)") + " (interrupted)" * side.interrupted
    wait_ms = side.voice_to_voice_ms
    return heard, answered, "-" if wait_ms is None else f"{wait_ms:.0f} ms"


def _clock(ms: int) -> str:
    minutes, tenths = divmod(round(ms / 100), 600)
    return f"{minutes}:{tenths / 10:04.1f}"
