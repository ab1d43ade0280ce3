"""Draws plots as SVG. Each stands alone or inside a page, and follows the light or dark scheme."""

import math
from collections.abc import Callable, Mapping, Sequence
from html import escape

import numpy as np

from ...media.audio import FRAME_S, Samples
from ..capacity import Level
from ..limits import Limit
from ..measure import TurnTiming, label

WIDE = 896
NARROW = 328  # This fills a phone that is 360 pixels wide, with no scaling.
_BARS = 30
_STYLE = """
.plot{--bg:#fff;--grid:#e0e1ea;--soft:#636679;--ink:#191a23;
--c0:#4f46e5;--c1:#b45f06;--c2:#0b8060;--c3:#c62b3d;font:12px system-ui,sans-serif}
@media (prefers-color-scheme:dark){.plot{--bg:#181a22;--grid:#2b2e3b;--soft:#9a9eb3;--ink:#ececf3;
--c0:#9d9bff;--c1:#f2b24b;--c2:#3ecf9f;--c3:#ff8591}}
.plot .bg{fill:var(--bg)}.plot .grid{color:var(--grid)}.plot .soft{color:var(--soft)}
.plot .ink{color:var(--ink)}.plot .c0{color:var(--c0)}.plot .c1{color:var(--c1)}
.plot .c2{color:var(--c2)}.plot .c3{color:var(--c3)}.plot text,.plot .fill{fill:currentColor}
.plot .line{fill:none;stroke:currentColor}.plot .thick{stroke-width:2}
.plot .dashed{stroke-dasharray:4 3}.plot .faint{opacity:.3}
.plot circle{stroke:currentColor;stroke-width:2}
"""

Point = tuple[float, float]


class _Plot:
    """Builds one SVG plot from points in the units of the data. Both axes begin at zero."""

    def __init__(self, title: str, size: tuple[int, int], x_max: float, y_max: float) -> None:
        self._title, (self.width, self.height) = title, size
        self.x_max, self.y_max = x_max, y_max
        self._left, self._top, self._bottom = 52, 48, 42
        self._parts: list[str] = []
        self.text((0, y_max), title, "ink", "start", (12 - self._left, 20 - self._top))

    def axes(self, x_name: str, y_ticks: Mapping[float, str], whole: bool = False) -> None:
        for y, name in y_ticks.items():
            self.line([(0, y), (self.x_max, y)], "grid")
            self.text((0, y), name, "soft", "end", (-6, 4))
        for x in _ticks(self.x_max, self.width // 70, whole):
            self.text((x, 0), f"{x:g}", shift=(0, 17))
        self.text((self.x_max / 2, 0), x_name, shift=(0, 34))

    def line(self, points: Sequence[Point], style: str) -> None:
        self._parts.append(f'<polyline class="line {style}" points="{self._path(points)}"/>')

    def area(self, points: Sequence[Point], style: str) -> None:
        self._parts.append(f'<polygon class="fill {style}" points="{self._path(points)}"/>')

    def box(self, x: Point, y: Point, style: str) -> None:
        self.area([(x[0], y[0]), (x[0], y[1]), (x[1], y[1]), (x[1], y[0])], style)

    def dot(self, point: Point, style: str, hollow: bool) -> None:
        x, y = self._place(point)
        style += " bg" if hollow else " fill"
        self._parts.append(f'<circle class="{style}" cx="{x:.1f}" cy="{y:.1f}" r="3.5"/>')

    def text(
        self,
        point: Point,
        words: str,
        style: str = "soft",
        anchor: str = "middle",
        shift: Point = (0, 0),
    ) -> None:
        x, y = self._place(point)
        place = f'x="{x + shift[0]:.1f}" y="{y + shift[1]:.1f}" text-anchor="{anchor}"'
        self._parts.append(f'<text class="{style}" {place}>{escape(words)}</text>')

    def svg(self) -> str:
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" class="plot" role="img" '
            f'width="{self.width}" height="{self.height}" viewBox="0 0 {self.width} {self.height}">'
            f"<title>{escape(self._title)}</title><style>{_STYLE}</style>"
            f'<rect class="bg" width="100%" height="100%" rx="10"/>{"".join(self._parts)}</svg>\n'
        )

    def _place(self, point: Point) -> Point:
        across, up = point[0] / self.x_max, min(point[1] / self.y_max, 1)
        x = self._left + across * (self.width - self._left - 22)
        return x, self._top + (1 - up) * (self.height - self._top - self._bottom)

    def _path(self, points: Sequence[Point]) -> str:
        return " ".join("{:.1f},{:.1f}".format(*self._place(point)) for point in points)


def distribution(
    title: str, seconds: Sequence[float], limits: Sequence[Limit] = (), width: int = 440
) -> str:
    """Draw a histogram, with any limits on its figure. `seconds` must not be empty."""
    ms = np.array(seconds) * 1000
    slowest = max(float(ms.max()), 1)
    right = 1.1 * max([slowest, *(min(limit.value, 4 * slowest) for limit in limits)])
    counts, edges = np.histogram(ms, _BARS, (0, right))
    top = counts.max() * (1 + 0.2 * len(limits))  # The limits' names go above the bars.
    plot = _Plot(f"{title} (n={len(ms)})", (width, 210), right, top)
    plot.axes("ms", {y: f"{y:g}" for y in _ticks(top, 4, whole=True)})
    for count, edge in zip(counts, edges, strict=False):
        if count:
            plot.box((edge, edge + 0.9 * edges[1]), (0, count), "c0")
    for percentile, anchor in ((50, "end"), (95, "start")):
        at = float(np.percentile(ms, percentile))
        plot.line([(at, 0), (at, top)], "soft dashed")
        plot.text((at, top), f"P{percentile}", "ink", anchor, (percentile / 15 - 5, -5))
    for index, limit in enumerate(limits):
        if (at := min(limit.value, right)) < right:
            plot.line([(at, 0), (at, top)], "c3 thick")
        anchor, shift = ("end", -5) if at > right / 2 else ("start", 5)
        words = _limit_name(limit) + " →" * (at == right)
        plot.text((at, top), words, "c3", anchor, (shift, 12 + 14 * index))
    return plot.svg()


def against_load(levels: Sequence[Level], limits: Sequence[Limit] = (), width: int = WIDE) -> str:
    """Draw the latency at each level of load, with any limits on it. `levels` must not be empty."""
    timed = sorted((level for level in levels if level.latencies), key=lambda one: one.calls)
    slowest = max([0, *(_point(level, 95)[1] for level in timed)])
    bound = levels[0].max_latency_ms
    highest = max([bound, *(min(limit.value, 4 * bound) for limit in limits)])
    top = min(1.1 * max(slowest, highest), 2 * highest)  # One bad level would flatten the others.
    title = f"{label(levels[0].figure).capitalize()} in ms: P95, and P50 dashed."
    title += " A hollow point's level was not carried." * (width >= WIDE)
    plot = _Plot(title, (width, 340), 1.04 * max(level.calls for level in levels), top)
    plot.axes("calls", {y: f"{y:g}" for y in _ticks(top, 8)}, whole=True)
    plot.line([(0, bound), (plot.x_max, bound)], "soft dashed")
    plot.text((0, bound), "overloaded above this P95", "soft", "start", (4, -5))
    for limit in limits:
        if limit.value <= top:
            plot.line([(0, limit.value), (plot.x_max, limit.value)], "c3 thick")
        words = _limit_name(limit) + " ↑" * (limit.value > top)
        plot.text((0, limit.value), words, "c3", "start", (4, 15))
    plot.line([_point(level, 50) for level in timed], "c0 dashed")
    plot.line([_point(level, 95) for level in timed], "c0 thick")
    for level in timed:
        plot.dot(point := _point(level, 95), "c0", hollow=level.verdict != "passed")
        if point[1] > top:
            plot.text(point, f"↑{point[1]:.0f}", "c0", shift=(0, -8))
    return plot.svg()


def timeline(turn: TurnTiming, width: int = WIDE) -> str:
    """Draw both sides' waveforms, with each figure over the stretch that it measures."""
    end = max(at for at, _ in [*turn.agent, *turn.caller]) + FRAME_S
    plot = _Plot("A sentence, talking over it, and the answer", (width, 280), end, 4)
    plot.axes("seconds", {3: "agent", 1: "caller"})
    for index, (name, span) in enumerate(turn.spans.items()):
        plot.box(span, (0, 4), "c2 faint")
        words = f"{label(name)} {1000 * (span[1] - span[0]):.0f} ms"
        # Each label has a row of its own, because the first two lie close together.
        anchor, at = ("end", span[1]) if span[0] > end / 2 else ("start", span[0])
        plot.text((at, (4, 2, 0)[index]), words, "c2", anchor, (0, (-5, 4, -4)[index]))
    for frames, middle, colour in ((turn.agent, 3, "c0"), (turn.caller, 1, "c1")):
        plot.area(_outline(frames, max, middle) + _outline(frames, min, middle)[::-1], colour)
    return plot.svg()


def _outline(
    frames: Sequence[tuple[float, Samples]], side: Callable[[Samples], float], middle: float
) -> list[Point]:
    loudest = max([1e-3, *(float(np.abs(pcm).max()) for _, pcm in frames)])
    return [(at, middle + 0.65 * float(side(pcm)) / loudest) for at, pcm in frames]


def _point(level: Level, percentile: int) -> Point:
    return level.calls, 1000 * float(np.percentile(level.latencies, percentile))


def _limit_name(limit: Limit) -> str:
    return f"your {limit.statistic} limit, {limit.value:g}"


def _ticks(top: float, most: int, whole: bool = False) -> list[float]:
    """Return axis ticks from zero to `top`, in round steps."""
    least = max(top / most, whole)
    power = 10 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    return [index * step for index in range(int(top / step) + 1)]
