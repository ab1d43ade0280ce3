"""Renders the tables of `results` and the plots as one HTML file that loads nothing else."""

import time

import jinja2

from . import plots
from .caller import without_secrets
from .measure import label
from .results import Results
from .rounds import Probe

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Voxline probe: {{ server }}</title>
<style>
:root { color-scheme: light dark; --page: #f4f4f8; --card: #fff; --line: #e0e1ea; --soft: #636679; }
@media (prefers-color-scheme: dark) {
  :root { --page: #0e0f14; --card: #181a22; --line: #2b2e3b; --soft: #9a9eb3; }
}
body { max-width: 896px; margin: 2rem auto; padding: 0 1rem; background: var(--page);
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 1.5rem; }
h2 { margin: 2rem 0 0.6rem; font-size: 1.1rem; }
p, th { color: var(--soft); font-weight: normal; }
ul, .table { margin: 0; padding: 0.6rem 1rem; border-radius: 10px; background: var(--card); }
li { margin-left: 1rem; }
.table { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 0.3rem 0.5rem; text-align: right; white-space: nowrap; }
tr > :first-child { text-align: left; }
td { border-top: 1px solid var(--line); }
.plots { display: flex; flex-wrap: wrap; gap: 16px; }
svg { max-width: 100%; height: auto; }
</style>
<h1>Voxline probe</h1>
<p>{{ server }}, {{ when }}. Times are taken on the wire, so a jitter buffer adds to them.</p>
<ul>{% for line in findings %}<li>{{ line }}</li>{% endfor %}</ul>
{% for title, rows in tables.items() %}
<h2>{{ title }}</h2>
<div class="table"><table>
<tr>{% for cell in rows[0] %}<th>{{ cell }}</th>{% endfor %}</tr>
{% for row in rows[1:] %}<tr>{% for cell in row %}<td>{{ cell }}</td>{% endfor %}</tr>{% endfor %}
</table></div>
{% endfor %}
{% for title, svgs in plots.items() if svgs %}
<h2>{{ title }}</h2>
<div class="plots">{% for svg in svgs %}{{ svg | safe }}{% endfor %}</div>
{% endfor %}
</html>
"""


def render(probe: Probe, results: Results) -> str:
    samples = {
        label(figure): [value for value in probe.seconds[figure] if value is not None]
        for figure in ("first_audio", "barge_in", "voice_to_voice")
    }
    if load := results.load:
        samples[f"first audio at a load of {load.calls}"] = load.first_audio
    drawn = {
        "Latency against load": results.levels and [plots.against_load({"": results.levels})],
        "Distributions": [plots.distribution(*sample) for sample in samples.items() if sample[1]],
        "One turn": probe.turn and [plots.timeline(probe.turn)],
    }
    return jinja2.Template(_PAGE, autoescape=True).render(
        server=without_secrets(probe.url),
        when=time.strftime("%Y-%m-%d %H:%M %Z"),
        findings=results.findings(),
        tables=results.tables(),
        plots=drawn,
    )
