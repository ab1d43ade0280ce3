"""Prometheus's files, run by Prometheus; and the rest of deploy/, as far as it can be checked."""

import asyncio
import json
import re
import subprocess
import sys

import pytest
import yaml
from sfus import Program

from support.calls import WAIT_S, ask
from support.deployed import DEPLOY, SERVICES, VALUES, command_of, program, shipped
from support.fakes import sound
from voxline.cli.serve import serve
from voxline.probe.caller import Caller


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

    with Program(command_of("prometheus", "prometheus"), files, [9090]):
        async with asyncio.timeout(WAIT_S):
            while "voxline_calls" not in (names := await api("label/__name__/values") or []):
                await asyncio.sleep(0.2)
        assert set(re.findall(r"voxline_\w+", " ".join([*queries, files["alerts.yml"]]))) - {
            "voxline_stage_seconds"
        } <= set(names)
        for query in queries:
            assert await api("query", query=query) is not None, query
        assert len((await api("rules"))["groups"][0]["rules"]) == 5


@pytest.mark.parametrize(("figure", "limit"), [("first_audio", 1), ("voice_to_voice", 3)])
def test_an_alert_fires_when_over_one_in_a_hundred_is_slow(tmp_path, figure, limit):
    [rule] = [
        r
        for r in yaml.safe_load((DEPLOY / "alerts.yml").read_text())["groups"][0]["rules"]
        if figure in r["expr"]
    ]

    def case(in_time, alerts):
        buckets = {limit: in_time, 10: 1000, "+Inf": 1000}
        series = [
            {"series": f'voxline_{figure}_seconds_bucket{{le="{le}"}}', "values": f"0+{n}x30"}
            for le, n in buckets.items()
        ]
        check = {"eval_time": "25m", "alertname": rule["alert"], "exp_alerts": alerts}
        return {"interval": "1m", "input_series": series, "alert_rule_test": [check]}

    cases = [case(995, []), case(980, [{"exp_annotations": rule["annotations"]}])]
    (test := tmp_path / "test.yml").write_text(
        json.dumps({"rule_files": [str(DEPLOY / "alerts.yml")], "tests": cases})
    )
    done = subprocess.run(
        [program("promtool"), "test", "rules", test], capture_output=True, text=True
    )
    assert not done.returncode, done.stdout + done.stderr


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
