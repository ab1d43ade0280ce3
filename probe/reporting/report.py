"""Renders a run's summary and its plots as one HTML file that loads nothing else."""

import time

import jinja2

from ..caller import without_secrets
from ..measure import label
from ..rounds import Probe
from . import plots
from .results import Results
from .summary import RunSummary

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Voxline probe: {{ server }}</title>
<style>
:root { color-scheme: light dark; --page: #f4f4f8; --card: #fff; --line: #e0e1ea; --soft: #636679;
  --good: #0b7355; --bad: #c62b3d; --unsure: #9a5205; --tone: var(--line); }
@media (prefers-color-scheme: dark) {
  :root { --page: #0e0f14; --card: #181a22; --line: #2b2e3b; --soft: #9a9eb3;
    --good: #3ecf9f; --bad: #ff8591; --unsure: #f2b24b; }
}
body { max-width: 896px; margin: 1.5rem auto; padding: 0 1rem; background: var(--page);
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 1.35rem; line-height: 1.3; }
h2 { margin: 2rem 0 0.6rem; font-size: 1.1rem; }
h3 { margin: 0; font-size: 1rem; }
p, dl, dd { margin: 0; }
ul { margin: 0.5rem 0 0; padding-left: 1.1rem; }
.soft, th, dt { color: var(--soft); font-weight: normal; }
header + p { margin-top: 0.6rem; }
header, article, .table { padding: 0.7rem 1rem; border-radius: 10px; background: var(--card); }
header, article { border-left: 4px solid var(--tone); }
.good { --tone: var(--good); } .bad { --tone: var(--bad); } .unsure { --tone: var(--unsure); }
.good .judged, .bad .judged, .unsure .judged { color: var(--tone); font-weight: 600; }
.few { color: var(--unsure); }
.value { font-size: 1.1rem; font-variant-numeric: tabular-nums; }
.value small { display: inline-block; font-size: 0.85rem; }
.grid { display: grid; gap: 12px;
  grid-template-columns: repeat(auto-fill, minmax(min(100%, 400px), 1fr)); }
dl { display: grid; grid-template-columns: 3.2rem 1fr; }
.table { overflow-x: auto; padding-inline: 0.5rem; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 0.3rem 0.5rem; text-align: right; white-space: nowrap; }
tr > :nth-child(2) { text-align: left; }
td { border-top: 1px solid var(--line); }
.plots { display: flex; flex-wrap: wrap; gap: 16px; }
svg { max-width: 100%; height: auto; }
.narrow { display: none; }
@media (max-width: 640px) {
  .wide, tr > :nth-child(5), tr > :nth-child(n+7) { display: none; }
  .narrow { display: flex; } .narrow svg { width: 100%; }
  th, td { padding-inline: 0.25rem; font-size: 0.85rem; }
}
</style>
<header class="{{ summary.tone }}">
<h1 class="judged">{{ summary.verdict }}</h1>
{% if summary.findings %}<ul>{% for line in summary.findings %}<li>{{ line }}</li>{% endfor %}</ul>
{% endif %}
</header>
<p class="soft">Voxline's probe called {{ server }} on {{ when }}. Times are taken on the wire, so a
jitter buffer adds to them. P95 is the time that 95% of the samples stayed within.</p>
{% for title, figures in summary.sections.items() %}
<h2>{{ title }}</h2>
<div class="grid">{% for figure in figures %}
<article class="{{ figure.tone }}">
<h3>{{ figure.name }}</h3>
<p class="value">{{ figure.value }} <small class="soft">{{ figure.samples }}</small></p>
<p class="soft">{{ figure.meaning }}</p>
<p><span class="judged">{{ figure.judged }}</span> <span class="few">{{ figure.too_few }}</span></p>
</article>{% endfor %}
</div>
{% endfor %}
{% if summary.levels %}
<h2>{{ summary.levels_title }}</h2>
<div class="table"><table>
<tr>{% for cell in summary.levels[0] %}<th>{{ cell }}</th>{% endfor %}</tr>
{% for row in summary.levels[1:] %}
<tr>{% for cell in row %}<td>{{ cell }}</td>{% endfor %}</tr>{% endfor %}
</table></div>
{% endif %}
{% if summary.worst_clips %}
<h2>{{ summary.worst_title }}</h2>
<div class="grid">{% for clip in summary.worst_clips %}
<article>
<h3>{{ clip.file }}</h3>
<dl><dt>fault</dt><dd>{{ clip.faults }}</dd>
{% if clip.said %}<dt>said</dt><dd dir="auto">{{ clip.said }}</dd>{% endif %}
{% if clip.heard %}<dt>heard</dt><dd dir="auto">{{ clip.heard }}</dd>{% endif %}</dl>
</article>{% endfor %}
</div>
{% endif %}
{% for title, svgs in wide.items() if svgs %}
<h2>{{ title }}</h2>
<div class="plots wide">{% for svg in svgs %}{{ svg | safe }}{% endfor %}</div>
<div class="plots narrow">{% for svg in narrow[title] %}{{ svg | safe }}{% endfor %}</div>
{% endfor %}
</html>
"""


def render(probe: Probe, results: Results) -> str:
    # Each plot is drawn twice, because the text of a wide one would be too small on a phone.
    return jinja2.Template(_PAGE, autoescape=True).render(
        server=without_secrets(probe.url),
        when=time.strftime("%Y-%m-%d at %H:%M %Z"),
        summary=RunSummary(results),
        wide=_plots(probe, results, plots.WIDE, plots.WIDE // 2 - 8),
        narrow=_plots(probe, results, plots.NARROW, plots.NARROW),
    )


def _plots(probe: Probe, results: Results, width: int, small_width: int) -> dict[str, list[str]]:
    against_load = []
    if results.levels:
        limits = results.limits_on(f"load.{results.levels[0].figure}_ms")
        against_load.append(plots.against_load(results.levels, limits, width))
    return {
        "Latency against load": against_load,
        "Distributions": [
            plots.distribution(title, seconds, results.limits_on(path), small_width)
            for path, (title, seconds) in _samples(probe, results).items()
            if seconds
        ],
        "One turn": [plots.timeline(probe.turn, width)] if probe.turn else [],
    }


def _samples(probe: Probe, results: Results) -> dict[str, tuple[str, list[float]]]:
    """Return the title and the seconds of each distribution, under its figure's path."""
    samples = {
        f"{figure}_ms": (label(figure), [one for one in seconds if one is not None])
        for figure, seconds in probe.seconds.items()
        if figure not in ("connect", "longest_pause") or results.limits_on(f"{figure}_ms")
    }
    waits = [one.voice_to_voice_ms / 1000 for one in results.clips if one.voice_to_voice_ms]
    samples["clips.voice_to_voice_ms"] = "voice to voice on recordings", waits
    holes = [
        (one.spoken, one.hole_ms / 1000)
        for one in results.clips
        if one.hole_ms is not None and not one.interrupts
    ]
    samples["clips.hole_ms"] = "hole", [hole for _, hole in holes]
    for kind, is_spoken in (("spoken", True), ("noise", False)):
        if results.limits_on(path := f"clips.{kind}_hole_ms"):
            samples[path] = f"hole, {kind}", [hole for spoken, hole in holes if spoken is is_spoken]
    if load := results.load:
        title = f"{label(load.figure)} at a load of {load.calls}"
        samples[f"load.{load.figure}_ms"] = title, load.latencies
    return samples
