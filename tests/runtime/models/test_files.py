import hashlib
import http.server
import os
import subprocess
import sys
import threading

import pytest

from voxline.runtime.models.convert import converted
from voxline.runtime.models.files import ModelError, locate

BODY = bytes(range(256)) * 4096
CONVERTER = """
import os
def convert(weights, folder):
    (folder / "first").write_text("half")
    if weights.read_text() == "bad":
        raise ValueError("these are not weights")
    if os.environ.get("DIE"):
        os._exit(9)
    (folder / "second").write_text(weights.read_text())
"""


@pytest.fixture
def weights(tmp_path, monkeypatch):
    (tmp_path / "toy_converter.py").write_text(CONVERTER)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("VOXLINE_CACHE", str(tmp_path / "cache"))
    (path := tmp_path / "weights").write_text("good")
    return path


def test_a_killed_conversion_leaves_nothing_broken_and_a_whole_one_is_kept(weights, monkeypatch):
    with monkeypatch.context() as dying:
        dying.setenv("DIE", "1")
        with pytest.raises(ModelError, match="Could not prepare toy: exit status 9"):
            converted("toy_converter", weights, "toy")
    folder = converted("toy_converter", weights, "toy")
    assert (folder / "second").read_text() == "good"
    assert not list(folder.parent.glob("*.partial"))
    monkeypatch.setenv("DIE", "1")
    assert converted("toy_converter", weights, "toy") == folder


def test_changed_weights_are_converted_again_and_a_failure_names_its_cause(weights):
    converted("toy_converter", weights, "toy")
    weights.write_text("bad")
    with pytest.raises(ModelError, match="these are not weights"):
        converted("toy_converter", weights, "toy")


def test_a_folder_is_used_as_it_is(tmp_path):
    (tmp_path / "a").touch()
    assert locate(str(tmp_path), ["a"]) == tmp_path
    with pytest.raises(ModelError, match="lacks b"):
        locate(str(tmp_path), ["a", "b"])


@pytest.mark.parametrize("name", ["/no/such", "./nothing", "plain", "a/b/c"])
def test_a_mistyped_path_is_not_sought_on_the_hub(name):
    with pytest.raises(ModelError, match="neither a folder nor a hub name"):
        locate(name, ["a"])


class Hub(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        found = self.path.startswith("/owner/model/")
        self.send_response(200 if found else 404)
        self.send_header("X-Repo-Commit", "1" * 40)
        self.send_header("ETag", hashlib.sha1(BODY).hexdigest())
        self.send_header("Content-Length", str(len(BODY) if found else 0))
        self.end_headers()
        return found

    def do_GET(self):
        if not self.do_HEAD():
            return
        if self.server.stalls:
            self.wfile.write(BODY[:1000])
            self.server.stalled.set()
            self.rfile.read()
        else:
            self.wfile.write(BODY)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.requests, hub.stalls, hub.stalled = [], False, threading.Event()
        env = os.environ | {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_HOME": str(tmp_path),
            "HF_HUB_OFFLINE": "0",
        }
        code = (
            "import sys; from voxline.runtime.models.files import locate;"
            "print((locate(sys.argv[1], ['sub/file']) / 'sub/file').stat().st_size)"
        )
        hub.fetch = lambda name: subprocess.Popen(
            [sys.executable, "-c", code, name],
            env=env,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        threading.Thread(target=hub.serve_forever, args=[0.01]).start()
        yield hub
        hub.shutdown()


def test_a_killed_download_is_done_again_and_then_the_hub_is_left_alone(hub):
    hub.stalls = True
    with hub.fetch("owner/model") as killed:
        assert hub.stalled.wait(60)
        killed.kill()
    hub.stalls = False
    assert hub.fetch("owner/model").communicate()[0] == f"{len(BODY)}\n"
    hub.requests.clear()
    assert hub.fetch("owner/model").communicate()[0] == f"{len(BODY)}\n"
    assert not hub.requests


def test_a_model_that_the_hub_lacks_is_named(hub):
    assert "Could not get sub/file from owner/other" in hub.fetch("owner/other").communicate()[1]
