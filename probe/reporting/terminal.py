"""Prints a run's summary in a terminal."""

from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from .summary import RunSummary

_STYLES = {"good": "green", "bad": "red", "unsure": "yellow", "plain": ""}


def print_summary(summary: RunSummary) -> None:
    # Transcripts and file names are other people's text, so nothing in them is interpreted.
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(summary.verdict, style=f"bold {_STYLES[summary.tone]}", soft_wrap=True)
    for line in summary.findings:
        console.print(f"  {line}", soft_wrap=True)
    for title, figures in summary.sections.items():
        console.print(f"\n{title}", style="bold")
        table = Table.grid(Column(min_width=14), Column(overflow="fold"), padding=(0, 2))
        for figure in figures:
            text = Text.assemble(
                (figure.value, "bold"), f" ({figure.samples})" * bool(figure.samples)
            )
            text.append(f"\n{figure.meaning} ", "dim")
            text.append(figure.judged, _STYLES[figure.tone] or "dim")
            text.append(f" {figure.too_few}".rstrip(), "yellow")
            table.add_row(figure.name, text)
        console.print(Padding.indent(table, 2))
    if summary.levels:
        header, *rows = summary.levels
        console.print(f"\n{summary.levels_title}", style="bold")
        table = Table(
            *(Column(name, justify="right") for name in header), box=SIMPLE_HEAD, show_edge=False
        )
        for row in rows:
            table.add_row(*row)
        console.print(table)
    if summary.worst_clips:
        console.print(f"\n{summary.worst_title}", style="bold")
    for clip in summary.worst_clips:
        console.print(f"  {clip.file}: {clip.faults}", soft_wrap=True)
        for name, words in (("said ", clip.said), ("heard", clip.heard)):
            if words:
                console.print(Text.assemble((f"    {name} ", "dim"), words), soft_wrap=True)
