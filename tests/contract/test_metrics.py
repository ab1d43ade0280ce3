"""Each released metric must keep its name, its type and its labels, with workers and without."""

from prometheus_client.parser import text_string_to_metric_families

from .released import RELEASED


async def scrape(client):
    """Return the type and the samples of each name. A histogram goes by its count."""
    text = (await client.request("GET", "/metrics")).body.decode()
    found = {}
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            name = sample.name.removesuffix("_count") if family.type == "histogram" else sample.name
            found.setdefault(name, (family.type, []))[1].append(sample)
    return found


def check_metrics(found, names):
    for name in names:
        promise = RELEASED["metrics"][name]
        assert f"voxline_{name}" in found
        kind, samples = found[f"voxline_{name}"]
        assert kind == promise["type"], name
        for label, values in promise.get("labels", {}).items():
            assert set(values) <= {sample.labels.get(label) for sample in samples}, (name, label)


def total(found, name):
    return sum(sample.value for sample in found[f"voxline_{name}"][1])


async def test_one_process_has_every_metric_and_counts_a_turn(chat):
    before = await scrape(chat)
    call = await chat.call()
    await call.send("playback.stalled", count=3)
    await call.speak()
    await call.reply()
    after = await scrape(chat)
    names = [name for name, one in RELEASED["metrics"].items() if not one.get("needs_workers")]
    check_metrics(after, names)
    growth = {"calls_started_total": 1, "client_stalls_total": 3, "voice_to_voice_seconds": 1}
    assert {name: total(after, name) - total(before, name) for name in growth} == growth


async def test_workers_have_every_metric(workers):
    # These workers answer no turn, so they have no stage to report.
    check_metrics(await scrape(workers), RELEASED["metrics"].keys() - {"stage_seconds"})
