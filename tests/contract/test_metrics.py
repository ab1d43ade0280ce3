"""Each documented metric is served, with workers and without."""

from prometheus_client.parser import text_string_to_metric_families

from . import pages

NAMES = set(pages.names("guides/monitoring.md", "`voxline_`..."))


async def scrape(client):
    """Return the samples of each name. A histogram goes by its count."""
    text = (await client.request("GET", "/metrics")).body.decode()
    found = {}
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            name = sample.name.removesuffix("_count") if family.type == "histogram" else sample.name
            found.setdefault(name.removeprefix("voxline_"), []).append(sample)
    return found


def labels(found, name, label):
    return {sample.labels[label] for sample in found[name]}


def total(found, name):
    return sum(sample.value for sample in found[name])


async def test_one_process_has_every_metric_and_counts_a_turn(chat):
    before = await scrape(chat)
    call = await chat.call()
    await call.send("playback.stalled", count=3)
    await call.speak()
    await call.reply()
    after = await scrape(chat)
    assert NAMES - after.keys() <= {"workers", "workers_replaced_total"}
    fields = set(pages.names("reference/protocol.md", "field")) - {"required_silence_ms"}
    stages = {name.removesuffix("_ms") for name in fields if name.endswith("_ms")}
    assert stages <= labels(after, "stage_seconds", "stage")
    assert "completed" in labels(after, "replies_total", "outcome")
    growth = {"calls_started_total": 1, "client_stalls_total": 3, "voice_to_voice_seconds": 1}
    assert {name: total(after, name) - total(before, name) for name in growth} == growth


async def test_workers_have_every_metric(workers):
    # These workers answer no turn, so they have no stage to report.
    assert NAMES - (await scrape(workers)).keys() <= {"stage_seconds"}
