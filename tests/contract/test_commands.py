"""Each command has the flags, the exit statuses and the JSON that the docs show."""

import importlib.metadata
import json
import re
import shutil
import socket
import struct
import sysconfig
import wave
from concurrent.futures import ThreadPoolExecutor

import pytest

from . import pages, sound
from .documented import DOCUMENTED, check_fields
from .process import KEY, SPARE, START_TIMEOUT_S, TONE, VOXLINE, free_port, run, running

EXIT = DOCUMENTED["exit_statuses"]
DEFAULTS_IN_WORDS = {"none", "off", "any", "all", "estimated", "downloaded", "synthesised"}
SPEAKS_ONLY = "--agent", "none", "--voice", TONE, "--media-address", "127.0.0.1"


def help_entries(command):
    """Return each flag's entry in `--help`: whether it takes a value, and its text."""
    result, entries = run(command, "--help"), {}
    assert result.returncode == EXIT["success"], result.stderr
    for entry in re.split(r"\n(?=  -)", result.stdout)[1:]:
        head = re.split(r"\s{2,}", entry.strip())[0].replace(",", "").split()
        text = " ".join(re.sub(r"(?<=\w-)\n\s+", "", entry).split())
        flags = [word for word in head if word.startswith("-")]
        entries |= dict.fromkeys(flags, (head[-1] not in flags, text))
    return entries


@pytest.mark.parametrize("command", pages.COMMANDS)
def test_the_docs_have_every_flag_with_its_choices_and_default(command):
    entries, flags = help_entries(command), pages.flags_of(command)
    assert entries.keys() - {"--help"} == flags.keys()
    for flag, default in flags.items():
        takes_value, text = entries[flag]
        assert takes_value != (default == "off"), text
        if choices := re.match(r"\S+ \[([\w|]+)\]", text):
            assert set(choices[1].split("|")) <= pages.quoted(), text
        if " " not in default and default not in DEFAULTS_IN_WORDS:
            assert re.search(rf"default: {re.escape(default)}(\.0)?[],;]", text), text


def test_the_console_script_gives_its_version():
    script = shutil.which("voxline", path=sysconfig.get_path("scripts")) or "voxline"
    assert importlib.metadata.version("voxline") in run("--version", command=[script]).stdout


@pytest.mark.parametrize("command", pages.COMMANDS)
def test_a_wrong_flag(command):
    assert run(command, "--no-such-flag").returncode == EXIT["wrong_flag"]


def test_a_dry_run_prints_each_chunk_of_standard_input():
    text = "It costs $5. That is all."
    result = run("say", "-", "--dry-run", "--language", "en", "--profile", "quality", input=text)
    chunks = [json.loads(line) for line in result.stdout.splitlines()]
    for chunk in chunks:
        check_fields(chunk, DOCUMENTED["say"]["dry_run"])
    assert "".join(chunk["source"] for chunk in chunks) == text
    assert "five dollars" in chunks[0]["spoken"]


def test_say_writes_mono_wav_at_24_khz_by_default(tmp_path):
    result = run("say", "Hi there.", "--voice", SPARE, "--style=calm", "--speed=2", cwd=tmp_path)
    assert result.returncode == EXIT["success"], result.stderr
    with wave.open(str(tmp_path / "speech.wav")) as file:
        assert (file.getnchannels(), file.getframerate()) == (1, 24_000)
        assert sound.pitch_hz(file.readframes(file.getnframes())) == 1000


def test_say_writes_every_format(tmp_path):
    def pitch_hz(form):
        run("say", "Hi there.", "--voice", TONE, "-o", output := tmp_path / f"speech.{form}")
        return sound.pitch_hz(output.read_bytes(), form)

    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(pitch_hz, DOCUMENTED["speech"]["formats"])) == {400}


def test_say_fails_and_leaves_the_output_as_it_was(tmp_path):
    (output := tmp_path / "speech.wav").write_text("old")
    result = run("say", "explode", "--voice", TONE, "--output", output)
    assert (result.returncode, output.read_text()) == (EXIT["failure"], "old")


def test_say_takes_a_remote_voice_and_its_key(endpoint, tmp_path):
    voice, env = f"{endpoint.url}/v1#voice=far&model=big&name=mine", {"VOXLINE_TTS_API_KEY": "tts"}
    result = run("say", "Hello.", "--voice", voice, env=env, cwd=tmp_path)
    assert result.returncode == EXIT["success"], result.stderr
    request = endpoint.last("/audio/speech")
    assert request.authorization == "Bearer tts"
    assert {"voice": "far", "model": "big"}.items() <= json.loads(request.body).items()


def test_doctor_passes_a_good_set_up_and_fails_a_port_that_is_in_use():
    result = run("doctor", *SPEAKS_ONLY, "--port", free_port())
    assert result.returncode == EXIT["success"], result.stdout
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = run("doctor", *SPEAKS_ONLY, env={"VOXLINE_PORT": taken.getsockname()[1]})
    assert result.returncode == EXIT["failure"], result.stdout


def test_another_language_needs_a_voice():
    result = run("doctor", "--agent", "none", "--language", "de", "--port", 0)
    assert result.returncode != EXIT["success"] and "--voice" in result.stdout + result.stderr


def test_bridge_sends_rtp_until_it_is_interrupted(rtp_room):
    local_port, sfu = free_port(socket.SOCK_DGRAM), f"rtp:127.0.0.1:{rtp_room.getsockname()[1]}"
    flags = (
        "--local-port",
        local_port,
        "--payload-type",
        100,
        "--ssrc",
        7,
        "--leave-empty-seconds",
        "inf",
    )
    env = {"VOXLINE_AGENT": "none", "VOXLINE_VOICE": TONE, "VOXLINE_MEDIA_ADDRESS": "127.0.0.1"}
    rtp_room.settimeout(START_TIMEOUT_S)
    with running([*VOXLINE, "bridge", sfu, *flags], env=env):
        packets = [rtp_room.recvfrom(2048) for _ in range(5)]
    sent = {(data[1] & 0x7F, *struct.unpack_from("!I", data, 8), at[1]) for data, at in packets}
    assert (100, 7, local_port) in sent


def test_bridge_gives_janus_its_secrets_and_fails_when_it_is_refused(endpoint):
    flags = "--room", 1234, "--pin", 1, "--room-token", "guest", "--display", "Guide"
    env = {"VOXLINE_SFU_TOKEN": "token", "VOXLINE_SFU_SECRET": "secret"}
    result = run("bridge", f"audiobridge:{endpoint.url}/janus", *flags, *SPEAKS_ONLY, env=env)
    assert result.returncode == EXIT["failure"], result.stderr
    sent = json.loads(endpoint.last("/janus").body)
    assert (sent["token"], sent["apisecret"]) == ("token", "secret")


def test_bridge_gives_whip_and_whep_their_tokens(endpoint):
    sfu = [f"{kind}:{endpoint.url}/{{room}}/{kind}" for kind in ("whip", "whep")]
    env = {"VOXLINE_SFU_TOKEN": "out", "VOXLINE_SFU_WHEP_TOKEN": "in"}
    result = run("bridge", *sfu, "--room", 401, *SPEAKS_ONLY, env=env)
    assert result.returncode == EXIT["failure"], result.stderr
    assert endpoint.last("/401/whip").authorization == "Bearer out"
    assert endpoint.last("/401/whep").authorization == "Bearer in"


def probe(url, *flags):
    return run("probe", url, "--json", *flags, env={"VOXLINE_API_KEY": KEY})


@pytest.fixture
def question(tmp_path):
    (path := tmp_path / "question.wav").write_bytes(sound.as_wav(sound.speech(1)))
    return path


def test_probe_prints_every_field_and_takes_every_limit(workers_server, question, tmp_path):
    documented, heard, report = (
        DOCUMENTED["probe"],
        tmp_path / "heard.wav",
        tmp_path / "report.html",
    )
    times = [f"{time}.{p}" for time in documented["limit_times"] for p in ("p50", "p95", "p99")]
    limits = [f"--limit={figure}=0" for figure in [*times, *documented["limit_numbers"]]]
    load = "--calls", 1, "--ramp", "--seconds", 1, "--media-address", "127.0.0.1"
    files = "--wav", question, "--save", heard, "--report", report
    result = probe(workers_server.url, *load, *files, *limits)
    assert result.returncode == EXIT["limit_broken"], result.stderr
    printed = json.loads(result.stdout)
    for part in ("rounds", "calls", "ramp", "limit"):
        check_fields(printed, documented[part])
    assert {*printed, *printed["levels"][0]} <= pages.quoted()
    assert printed["verdict"] == "failed" and printed["broken_limits"]
    assert printed["levels"][0]["calls"] == printed["first_audio_ms"]["count"] == 1
    assert sound.pitch_hz(heard.read_bytes(), "wav") == 400
    assert "<html" in report.read_text(encoding="utf-8")


def test_probe_passes_a_limit_that_is_kept(workers_server, question):
    flags = "--rounds", 1, "--wav", question, "--limit", "late_percent=100"
    result = probe(f"{workers_server.url}/offer", *flags)
    assert result.returncode == EXIT["success"], result.stderr
    assert json.loads(result.stdout)["verdict"] == "passed"


def test_probe_replays_a_recording(chat_server, endpoint, tmp_path):
    (path := tmp_path / "call.wav").write_bytes(
        sound.as_recording(sound.speech(1) + sound.silence(1))
    )
    result = probe(chat_server.url, "--replay", path)
    assert result.returncode == EXIT["success"], result.stderr
    check_fields(printed := json.loads(result.stdout), DOCUMENTED["probe"]["replay"])
    assert printed["replay"]["turns"][0]["now"]["heard"] == endpoint.transcript


def test_probe_fails_without_a_server():
    assert probe(f"http://127.0.0.1:{free_port()}").returncode == EXIT["failure"]
