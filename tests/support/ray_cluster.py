"""A real Ray cluster of two nodes. As a script, it is that cluster, and serves a Serve config."""

import contextlib
import os
import re
import sys
import tempfile
import time
from pathlib import Path

import psutil
import yaml

DEPLOY = Path(__file__).parents[2] / "deploy"
IMAGE_ENV = dict(re.findall(r"((?:RAY|ORT)_\w+)=(\w+)", (DEPLOY / "Dockerfile").read_text()))
START_TIMEOUT_S = 300


def manifests(name):
    return {one["kind"]: one for one in yaml.safe_load_all((DEPLOY / "kubernetes" / name).open())}


def serve_config():
    return yaml.safe_load(manifests("inference.yaml")["RayService"]["spec"]["serveConfigV2"])


@contextlib.contextmanager
def ray_cluster(config, log):
    """Set up as the image for Ray's nodes is. Gives the process that all others descend from."""
    from huggingface_hub.constants import HF_HOME

    from voxline.runtime.models.cache import cache_folder

    with tempfile.TemporaryDirectory() as folder:  # Short, for the sake of Ray's socket paths.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        Path(folder, "serve.yaml").write_text(yaml.safe_dump(config))
        env = IMAGE_ENV | {"HOME": folder, "RAY_TMPDIR": folder}
        env |= {"HF_HOME": HF_HOME, "VOXLINE_CACHE": str(cache_folder())}
        # Despite its name: Ray uses loopback, and looks for no route to the internet.
        env["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        # Ray's workers are niced by default, and miss its 5 s start-up checks beside other tests.
        env |= {"RAY_worker_niceness": "0", "RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S": "60"}
        command = [sys.executable, "-P", "-u", __file__]
        with log.open("w") as output:
            cluster = psutil.Popen(
                command, cwd=folder, env=os.environ | env, stdout=output, stderr=output
            )
        try:
            deadline = time.monotonic() + START_TIMEOUT_S
            while not Path(folder, "running").exists():
                assert cluster.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
            yield cluster
        finally:
            started = cluster.children(recursive=True) if cluster.poll() is None else []
            for process in [cluster, *started]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            cluster.wait(15)
            print(log.read_text())


def replicas(cluster, application):
    found = []
    for process in cluster.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if f"ServeReplica:{application}:" in "".join(process.cmdline()):
                found.append(process)
    return found


if __name__ == "__main__":
    from ray import serve
    from ray.cluster_utils import Cluster
    from ray.serve.scripts import cli

    nodes = Cluster()
    nodes.add_node(num_cpus=1, include_dashboard=False, no_monitor=True)
    nodes.add_node(num_cpus=1)
    cli(["run", "--non-blocking", "--address", nodes.address, "serve.yaml"], standalone_mode=False)
    while (states := {one.status for one in serve.status().applications.values()}) != {"RUNNING"}:
        assert "DEPLOY_FAILED" not in states
        time.sleep(0.5)
    Path("running").touch()
    time.sleep(600)  # It is killed long before, unless the test itself is.
