import pytest

from voxline.probe.capacity import Level, capacity, next_calls
from voxline.probe.limits import Limit
from voxline.probe.reporting.results import Results


def level(calls=10, first_audio=0.1, **fields):
    return Level(calls, [first_audio] * 20, frames=10_000, **fields)


def ramp(carries, most=1000, **trouble):
    levels = []
    while calls := next_calls(levels, most):
        levels.append(level(calls, **(trouble or {"refused": 1}) if calls > carries else {}))
    return levels


@pytest.mark.parametrize(
    ("fields", "verdict"),
    [
        ({"late_frames": 49, "first_audio": 0.799}, "passed"),
        ({"late_frames": 50}, "failed"),
        ({"first_audio": 0.8}, "failed"),
        ({"longest_pause": [3.0]}, "failed"),
        ({"refused": 1}, "failed"),
        ({"failed": 1}, "failed"),
        ({"probe_cpu": 0.95}, "passed"),
        ({"probe_cpu": 0.95, "late_frames": 5000}, "unsure"),
        ({"probe_cpu": 0.95, "refused": 1}, "failed"),
        ({"probe_late_share": 0.01, "late_frames": 100}, "unsure"),
        ({"probe_late_share": 0.01, "late_frames": 1000}, "failed"),
        ({"probe_late_share": 0.01, "probe_lag_s": 0.2, "first_audio": 0.9}, "unsure"),
        ({"probe_late_share": 0.01, "probe_lag_s": 0.2, "first_audio": 2}, "failed"),
    ],
)
def test_the_server_is_blamed_only_for_what_the_probe_cannot_explain(fields, verdict):
    assert level(**fields).verdict == verdict


def test_a_ramp_finds_any_capacity_in_few_levels():
    for carries in (*range(12), 31, 32, 33, 100, 500):
        levels = ramp(carries)
        found, doubt = capacity(levels)
        assert found <= carries <= found * 1.1 and not doubt
        assert len(levels) <= 11


def test_a_ramp_that_did_not_find_the_server_out_gives_a_lower_bound():
    assert [one.calls for one in ramp(50, most=10)] == [4, 8, 10]
    assert capacity(ramp(50, most=10)) == (10, "no more were tried")
    assert capacity(ramp(9, late_frames=99, probe_cpu=1)) == (9, "the probe was the bottleneck")


@pytest.mark.parametrize(
    ("levels", "limit", "verdict"),
    [
        ([level()], "load.first_audio_ms.p95=100", "passed"),
        ([level()], "load.first_audio_ms.p95=99", "failed"),
        ([level(refused=1)], "load.late_percent=5", "failed"),
        ([level(probe_cpu=1)], "load.first_audio_ms.p95=99", "unsure"),
        ([level()], "load.longest_pause_ms.p50=500", "failed"),
        (ramp(9), "capacity=9", "passed"),
        (ramp(9), "capacity=10", "failed"),
        (ramp(0), "load.late_percent=5", "failed"),
        (ramp(9, late_frames=99, probe_cpu=1), "capacity=10", "unsure"),
    ],
)
def test_limits_give_a_verdict(levels, limit, verdict):
    results = Results({}, levels, len(levels) > 1, [Limit.parse(limit)])
    assert results.as_json()["verdict"] == verdict


def test_a_miss_breaks_a_limit_however_fast_the_rest_were():
    report = {"barge_in_ms": {"p95": 20, "missed": 1}}
    assert "missed" in Limit.parse("barge_in_ms.p95=100").breach(report)


@pytest.mark.parametrize("cpu", [0.1, 1])
def test_the_probes_bottleneck_has_one_form_in_the_report_and_in_a_level(cpu):
    report = Results({}, [level(4), level(8, probe_cpu=cpu)], is_ramp=True).as_json()
    assert report["probe_bottleneck"] == report["levels"][1]["probe_bottleneck"]
