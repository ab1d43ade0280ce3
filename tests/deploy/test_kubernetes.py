"""deploy/kubernetes, against the schemas of Kubernetes and of Ray Serve."""

import importlib.util

import kubernetes_validate
import pytest

from support.process import missing
from support.ray_cluster import manifests, serve_config
from voxline.agent.models.settings import ModelSettings
from voxline.cli.serve import serve

MEDIA, INFERENCE = manifests("media.yaml"), manifests("inference.yaml")
POD = MEDIA["Deployment"]["spec"]["template"]["spec"]
[CONTAINER] = POD["containers"]
ENV = {one["name"]: one.get("value") for one in CONTAINER["env"]}
CLUSTER = INFERENCE["RayService"]["spec"]["rayClusterConfig"]
RAY_PODS = [
    {"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "ray"}}
    | {"template": group["template"]}
    for group in (CLUSTER["headGroupSpec"], *CLUSTER["workerGroupSpecs"])
]


def validate(manifest):
    kubernetes_validate.validate(manifest, "1.34", strict=True)


@pytest.mark.parametrize(
    "manifest", [*MEDIA.values(), INFERENCE["NetworkPolicy"], *RAY_PODS], ids=lambda m: m["kind"]
)
def test_a_manifest_fits_its_schema_and_a_misspelt_one_would_not(manifest):
    validate(manifest)
    part = "spec" if "spec" in manifest else "template"
    with pytest.raises(kubernetes_validate.ValidationError):
        validate(manifest | {part: manifest[part] | {"selecter": {}}})


@pytest.mark.filterwarnings("ignore::DeprecationWarning:ray")
def test_serve_takes_its_config_and_builds_the_deployments_that_it_names():
    if not importlib.util.find_spec("ray"):
        missing("the extra ray")
    from ray.serve.schema import ServeDeploySchema

    from voxline.agent.inference import Arguments, build

    for application in ServeDeploySchema.model_validate(serve_config()).applications:
        assert application.import_path == f"{build.__module__}:{build.__name__}"
        built = build(Arguments(**application.args))._bound_deployment
        assert [deployment.name for deployment in application.deployments] == [built.name]


async def test_the_media_servers_settings_fit_each_other_and_the_server(app):
    flags = {option.envvar for option in serve.params}
    assert set(ENV) - {"POD_IP"} <= flags
    ModelSettings(voice=ENV["VOXLINE_VOICE"], stt_url=ENV["VOXLINE_STT_URL"])
    service = f"ray:http://{INFERENCE['RayService']['metadata']['name']}-serve-svc:8000"
    served = [service + one["route_prefix"] for one in serve_config()["applications"]]
    assert served == [ENV["VOXLINE_VOICE"], ENV["VOXLINE_STT_URL"]]

    ports = [port["hostPort"] for port in CONTAINER["ports"] if port.get("protocol") == "UDP"]
    assert ports == [int(ENV["VOXLINE_UDP_PORT"]) + i for i in range(int(ENV["VOXLINE_WORKERS"]))]
    stop_s = CONTAINER["lifecycle"]["preStop"]["sleep"]["seconds"]
    assert POD["terminationGracePeriodSeconds"] > stop_s + int(ENV["VOXLINE_DRAIN_SECONDS"])
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert (await app.http.get(CONTAINER[probe]["httpGet"]["path"])).ok

    offered = await (await app.http.get("/metrics")).text()
    for scaled_on in MEDIA["HorizontalPodAutoscaler"]["spec"]["metrics"]:
        assert f"\n{scaled_on['pods']['metric']['name']} 0" in offered
    calls = MEDIA["HorizontalPodAutoscaler"]["spec"]["metrics"][0]["pods"]
    assert int(calls["target"]["averageValue"]) < len(ports) * int(ENV["VOXLINE_MAX_CALLS"])
