"""Prometheus's files, run by Prometheus; and the rest of deploy/, as far as it can be checked."""

import json
import re
import subprocess
import sys

import pytest
import yaml
from sfus import Program

from support.calls import ask
from support.deployed import DEPLOY, SERVICES, VALUES, command_of, program, shipped
from support.fakes import sound
from support.waiting import until
from voxline.cli.serve import serve
from voxline.probe.caller import Caller

IMAGE_FILES = "compose.yaml", "Dockerfile"


async def test_prometheus_scrapes_all_that_the_dashboard_and_the_alerts_ask_for(
    own_network, start_app
):
    app = await start_app(keys=["key"], port=8080)
    async with Caller(app.url, key="key") as caller:
        await ask(caller, sound(0.4))
    files = shipped("prometheus.yml", "alerts.yml") | {"voxline_key": "key"}
    files["prometheus.yml"] = files["prometheus.yml"].replace("15s", "1s")
    panels = json.loads((DEPLOY / "grafana.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]

    async def api(path, **params):
        async with app.http.session.get(
            f"http://127.0.0.1:9090/api/v1/{path}", params=params
        ) as got:
            return (await got.json())["data"] if got.ok else None

    async def scraped_names():
        names = await api("label/__name__/values") or []
        return "voxline_calls" in names and names

    with Program(command_of("prometheus", "prometheus"), files, [9090]):
        names = await until(scraped_names, every_s=0.2)
        assert set(re.findall(r"voxline_\w+", " ".join([*queries, files["alerts.yml"]]))) - {
            "voxline_stage_seconds"
        } <= set(names)
        for query in queries:
            assert await api("query", query=query) is not None, query
        assert len((await api("rules"))["groups"][0]["rules"]) == 6


def rule_about(metric):
    rules = yaml.safe_load((DEPLOY / "alerts.yml").read_text())["groups"][0]["rules"]
    [rule] = [rule for rule in rules if metric in rule["expr"]]
    return rule


def check_alert(folder, rule, quiet, firing):
    """Each of the two has series by name, with a value a minute, up to the 25th minute at least."""

    def case(series, alerts):
        check = {"eval_time": "25m", "alertname": rule["alert"], "exp_alerts": alerts}
        given = [{"series": name, "values": values} for name, values in series.items()]
        return {"interval": "1m", "input_series": given, "alert_rule_test": [check]}

    cases = [case(quiet, []), case(firing, [{"exp_annotations": rule["annotations"]}])]
    (test := folder / "test.yml").write_text(
        json.dumps({"rule_files": [str(DEPLOY / "alerts.yml")], "tests": cases})
    )
    done = subprocess.run(
        [program("promtool"), "test", "rules", test], capture_output=True, text=True
    )
    assert not done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize(("figure", "limit"), [("first_audio", 1), ("voice_to_voice", 3)])
def test_an_alert_fires_when_over_one_in_a_hundred_is_slow(tmp_path, figure, limit):
    def series(in_time):
        buckets = {limit: in_time, 10: 1000, "+Inf": 1000}
        name = f"voxline_{figure}_seconds_bucket"
        return {f'{name}{{le="{le}"}}': f"0+{n}x30" for le, n in buckets.items()}

    check_alert(tmp_path, rule_about(figure), quiet=series(995), firing=series(980))


def test_an_alert_fires_when_one_recording_has_just_failed(tmp_path):
    name = "voxline_recordings_failed_total"
    check_alert(tmp_path, rule_about(name), {name: "0 1+0x30"}, {name: "0+0x22 1+0x5"})


def test_coturn_is_pinned_to_a_release_with_the_security_fixes_of_2026():
    text = "".join(path.read_text() for path in DEPLOY.rglob("*") if path.name in IMAGE_FILES)
    [version] = re.findall(r"coturn/coturn:([\d.]+)", text)
    assert tuple(map(int, version.split("."))) >= (4, 19, 2)


def test_compose_takes_its_file_and_every_setting_is_a_flag(tmp_path):
    (tmp_path / "compose.yaml").write_text((DEPLOY / "compose.yaml").read_text())
    (tmp_path / ".env").write_text("".join(f"{name}={value}\n" for name, value in VALUES.items()))
    subprocess.run([program("docker-compose"), "config", "--quiet"], cwd=tmp_path, check=True)
    used = {
        *SERVICES["voxline"]["environment"],
        *re.findall(r"VOXLINE_\w+", (DEPLOY / "Dockerfile").read_text()),
    }
    assert used <= {option.envvar for option in serve.params} | set(VALUES)


def test_systemd_takes_its_unit(tmp_path):
    unit = (
        (DEPLOY / "voxline.service").read_text().replace("/opt/voxline/bin/voxline", sys.executable)
    )
    (path := tmp_path / "voxline.service").write_text(unit)
    done = subprocess.run(
        [program("systemd-analyze"), "verify", path], capture_output=True, text=True
    )
    assert not done.returncode and "voxline.service" not in done.stderr, done.stderr
