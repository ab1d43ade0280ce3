import contextvars
import json
import os
import signal
import socket
import subprocess
import urllib.request

import ctranslate2
import pytest

from support.process import VOXLINE, voxline
from support.speech import spoken, transcribe
from voxline.languages.english import ENGLISH
from voxline.media.audio import HEAR_RATE, SEND_RATE
from voxline.media.files import read_audio, wav_writer
from voxline.runtime.hardware import DEVICE
from voxline.runtime.models.files import ModelError
from voxline.stt.engines.whisper.recogniser import Whisper


def assert_refused(done, cause):
    assert done.returncode and cause in str(done.stderr) and "Traceback" not in str(done.stderr)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("serve --port 0 --voice alloy", "Unknown voice 'alloy'"),
        ("serve --port 0 --voice en_US-nobody-low", "Could not get en/en_US/nobody"),
        ("serve --media-address 203.0.113.9", "not an IP address of this machine"),
        ("serve --host 203.0.113.9 --no-auth", "Can't listen on 203.0.113.9"),
        ("serve --host 0.0.0.0", "Set VOXLINE_API_KEY"),
        ("serve --tls-cert nowhere.pem", "No such file"),
        ("serve --udp-port 70000", "--udp-port is"),
        ("serve --public-address example.com", "not a name"),
        ("serve --ice-server turn:example.com", "VOXLINE_TURN_SECRET"),
        ("serve --ice-server example.com", "stun:HOST"),
        ("serve --idle-minutes nan", "more than 0"),
        ("serve --llm-url localhost:11434", "Give a URL"),
        ("serve --llm-url http://127.0.0.1:1", "needs --llm-model"),
        ("serve --stt-url http://127.0.0.1:1", "needs --stt-model"),
        ("serve --llm-model none", "needs a `respond`"),
        ("serve --agent bot", "as in bot.py:agent"),
        ("serve --agent bot.py:agent", "does not exist"),
        ("serve --device tpu", "'cpu', 'cuda'"),
        ("serve --speed 9", "from 0.25 to 4"),
        ("serve --voice kokoro:af_heart#pitch=2", "no option 'pitch'"),
        ("serve --port 0 --agent none --voice http://127.0.0.1:1/v1", "can't be reached"),
        ("serve --port 0 --voice chattts", "voxline[chattts]"),
        ("say hallo --language de", "give --voice"),
        ("say hello --speed nan", "from 0.25 to 4"),
        ("say hello -o out.txt", "ends in .mp3"),
        ("say hello -o missing/out.wav", "Could not write"),
        ("probe nowhere", "Give a URL"),
    ],
)
def test_bad_flags_name_their_cause(arguments, cause, tmp_path):
    assert_refused(voxline(*arguments.split(), cwd=tmp_path, env={"HF_HUB_OFFLINE": "1"}), cause)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("other = 1", "defines no 'agent'"),
        ("def agent(turn): return 'hi'", "async generator"),
        ("\nimport nowhere", "bot.py, line 2: ModuleNotFoundError"),
        ("def (", "SyntaxError"),
        ("from voxline.agent import Agent\nagent = Agent(tools=[lambda x: x])", "plain name"),
        ("from voxline.agent import Agent\ndef f(): ...\nagent = Agent(tools=[f])", "--llm-url"),
    ],
)
def test_a_bad_agent_file_is_explained(source, cause, tmp_path):
    (tmp_path / "bot.py").write_text(source)
    assert_refused(voxline("serve", "--agent", "bot.py:agent", cwd=tmp_path), cause)


def test_a_busy_port_and_a_server_that_is_down_are_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert_refused(voxline("serve", env={"VOXLINE_PORT": str(port)}), f"Port {port} is in use")
    (saved := tmp_path / "heard.wav").write_text("earlier")
    assert_refused(voxline("probe", f"http://127.0.0.1:{port}", "--save", saved), "Could not reach")
    assert saved.read_text() == "earlier"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_server_that_is_still_loading_is_alive_and_stops_cleanly(stop, unused_tcp_port, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as stalled_hub:
        hub = f"http://127.0.0.1:{stalled_hub.getsockname()[1]}"
        env = os.environ | {"HF_ENDPOINT": hub, "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": ""}
        with subprocess.Popen([*VOXLINE, "serve", f"--port={unused_tcp_port}"], env=env) as server:
            try:
                stalled_hub.settimeout(60)
                with stalled_hub.accept()[0]:
                    urllib.request.urlopen(f"http://127.0.0.1:{unused_tcp_port}/healthz").close()
                    server.send_signal(stop)
                    assert server.wait(30) == 0
            finally:
                server.kill()


@pytest.mark.models
@pytest.mark.skipif(ctranslate2.get_cuda_device_count() > 0, reason="needs a machine with no GPU")
def test_cuda_without_a_gpu_is_refused_for_the_voice_and_for_whisper():
    assert_refused(voxline("serve", "--port=0", "--device=cuda"), "--device cuda")
    (context := contextvars.copy_context()).run(DEVICE.set, "cuda")
    with pytest.raises(ModelError, match="CUDA"):
        context.run(Whisper, ENGLISH.whisper, "en", None)


@pytest.mark.models
def test_probe_speaks_a_file_and_saves_what_it_heard(server, tmp_path):
    with wav_writer(question := tmp_path / "question.wav", SEND_RATE) as write:
        write(spoken("What is the capital of France?"))
    heard = tmp_path / "heard.wav"
    done = voxline("probe", server.url, "--rounds=1", "--wav", question, "--save", heard, "--json")
    report = json.loads(done.stdout)
    for figure in ("connect_ms", "first_audio_ms", "voice_to_voice_ms"):
        assert report[figure]["count"] == 1 and report[figure]["p99"] > 0
    assert not report["barge_in_ms"]["missed"]
    assert "paris" in transcribe(read_audio(heard, HEAR_RATE, 120))


@pytest.mark.models
def test_probe_needs_no_file_and_prints_a_table(server):
    rows = [line.split() for line in voxline("probe", server.url, "--rounds=1").stdout.splitlines()]
    [row] = [row for row in rows if row[:4] == ["voice", "to", "voice", "P50"]]
    assert row[-2:] == ["(1", "measured)"]
