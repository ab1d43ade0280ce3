"""A real Ray cluster of two nodes. As a script, it is that cluster, and serves a Serve config."""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import yaml

from support.waiting import block_until

TESTS = Path(__file__).parents[1]
DEPLOY = TESTS.parent / "deploy"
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
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(TESTS), os.getenv("PYTHONPATH")]))
        command = [sys.executable, "-P", "-u", __file__]
        with log.open("w") as output:
            cluster = psutil.Popen(
                command,
                cwd=folder,
                env=os.environ | env,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
            )
        try:
            is_running = Path(folder, "running").exists
            block_until(lambda: is_running() or cluster.poll() is not None, START_TIMEOUT_S)
            assert is_running()
            yield cluster
        finally:
            started = cluster.children(recursive=True) if cluster.poll() is None else []
            for process in [cluster, *started]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            cluster.wait(15)
            cluster.stdin.close()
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

    def all_are_running():
        states = {one.status for one in serve.status().applications.values()}
        assert "DEPLOY_FAILED" not in states
        return states == {"RUNNING"}

    nodes = Cluster()
    nodes.add_node(num_cpus=1, include_dashboard=False, no_monitor=True)
    nodes.add_node(num_cpus=1)
    cli(["run", "--non-blocking", "--address", nodes.address, "serve.yaml"], standalone_mode=False)
    block_until(all_are_running, START_TIMEOUT_S, every_s=0.5)
    Path("running").touch()
    sys.stdin.read()  # If the test is killed, this ends the cluster too.
