import hashlib
import http.server
import json
import os
import subprocess
import sys
import threading

import pytest

from voxline.languages.known import known_languages
from voxline.llm.engines.local import DEFAULT_LLM
from voxline.runtime.models.files import REVISIONS, ModelError, locate, reading
from voxline.tts.engines import piper
from voxline.tts.engines.kokoro import voice as kokoro

BODY = bytes(range(256)) * 4096
PIN = "1" * 40
PINNED = f"files.REVISIONS['owner/model'] = '{PIN}'"
ETAGS = {
    "git": hashlib.sha1(b"blob %d\0%s" % (len(BODY), BODY)).hexdigest(),
    "lfs": hashlib.sha256(BODY).hexdigest(),
}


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
        found = self.path.startswith("/owner/model/") and self.server.is_up
        revision = self.path.partition("/resolve/")[2].partition("/")[0]
        commit = self.server.main if revision == "main" else revision
        is_lacking = commit == self.server.lacks_file
        found = found and not is_lacking
        self.send_response(200 if found else 404)
        if is_lacking:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", self.server.etag)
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
        hub.etag, hub.is_up = ETAGS["git"], True
        hub.main, hub.lacks_file = PIN, None
        env = os.environ | {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_HOME": str(tmp_path),
            "HF_HUB_OFFLINE": "0",
            "VOXLINE_CACHE": str(tmp_path / "cache"),
        }
        code = (
            "import sys; from voxline.runtime.models import files; exec(sys.argv[2]);"
            "print((files.locate(sys.argv[1], ['sub/file']) / 'sub/file').stat().st_size)"
        )
        hub.fetch = lambda name, setup="": subprocess.Popen(
            [sys.executable, "-c", code, name, setup],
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


def test_the_default_models_are_pinned():
    recognisers = {language.whisper for language in known_languages()}
    assert {*recognisers, DEFAULT_LLM, piper.REPOSITORY, kokoro.REPOSITORY} <= set(REVISIONS)


@pytest.mark.parametrize(
    ("first_setup", "main", "lacks_file", "snapshot"),
    [(PINNED, "3" * 40, None, PIN), ("", PIN, None, PIN), (PINNED, "3" * 40, PIN, "3" * 40)],
    ids=["main has moved on", "fetched by main before the pin", "a file newer than the pin"],
)
def test_a_pinned_model_is_fetched_once(hub, tmp_path, first_setup, main, lacks_file, snapshot):
    hub.main, hub.lacks_file = main, lacks_file
    assert hub.fetch("owner/model", first_setup).communicate()[0] == f"{len(BODY)}\n"
    assert [file.parts[-3] for file in tmp_path.glob("hub/*/snapshots/*/sub/file")] == [snapshot]
    hub.requests.clear()
    assert hub.fetch("owner/model", PINNED).communicate()[0] == f"{len(BODY)}\n"
    assert not hub.requests


@pytest.mark.parametrize(("every_s", "is_slow"), [(1e-9, True), (600, False)])
def test_a_slow_download_shows_its_progress_in_a_log(hub, every_s, is_slow):
    setup = (
        "import logging; logging.basicConfig(level='INFO');"
        f"from voxline.runtime.models import progress; progress.LOG_EVERY_S = {every_s}"
    )
    logged = hub.fetch("owner/model", setup).communicate()[1]
    assert ("file: 100% of 1.05MB, 00:00 left\n" in logged) == is_slow
    assert "\x1b" not in logged and "\n\n" not in logged


def test_a_model_that_the_hub_lacks_is_named(hub):
    assert "Could not get sub/file from owner/other" in hub.fetch("owner/other").communicate()[1]


@pytest.mark.parametrize(
    ("kind", "damaged"), [("git", BODY[:1000]), ("lfs", BODY[::-1])], ids=ETAGS
)
def test_a_damaged_download_is_named_and_fetched_again(hub, tmp_path, kind, damaged):
    hub.etag = ETAGS[kind]
    hub.fetch("owner/model").communicate()
    [file] = tmp_path.glob("hub/*/snapshots/*/sub/file")
    file.write_bytes(damaged)
    hub.is_up = False
    assert f"Could not get a new copy of {file}" in hub.fetch("owner/model").communicate()[1]
    hub.is_up = True
    assert f"{file} is damaged" in hub.fetch("owner/model").communicate()[1]
    assert file.read_bytes() == BODY


def test_a_mirror_with_other_checksums_is_trusted_and_damage_is_still_found(hub, tmp_path):
    hub.etag = f'"{"2" * 40}"'
    hub.fetch("owner/model").communicate()
    hub.is_up = False
    assert hub.fetch("owner/model").communicate()[0] == f"{len(BODY)}\n"
    next(tmp_path.glob("hub/*/snapshots/*/sub/file")).write_bytes(BODY[:1000])
    assert "Could not get a new copy" in hub.fetch("owner/model").communicate()[1]


def test_a_file_that_cannot_be_parsed_is_a_model_error(tmp_path):
    with pytest.raises(ModelError, match="is damaged or of another kind"), reading(tmp_path):
        json.loads('{"model": ')
