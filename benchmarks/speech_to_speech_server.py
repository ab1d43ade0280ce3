"""Serves Hugging Face's speech-to-speech, tuned for speed, on its own WebRTC route.

It runs in an environment of its own. It has no Piper engine, so a thread of this process serves the
voice to its OpenAI-compatible one. Any pause ends a turn, there are no live transcripts, and each
sentence is spoken as soon as it is written.

Nothing leaves the machine: Silero and the sentence splitter come from their packages, and there is
no STUN server.
"""

import argparse
import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import distribution
from pathlib import Path

os.environ |= {
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "OMP_NUM_THREADS": str(os.cpu_count()),  # Whisper would take four, whatever the cores.
    "SPEECH_TO_SPEECH_ICE_SERVERS": "[]",
}

import aioice.ice
import nltk
import soxr
import torch
from piper import PiperVoice

RATE = 16_000  # This is the pipeline's own. Its resampler takes seconds for Piper's 22,050 Hz.

parser = argparse.ArgumentParser()
parser.add_argument("--port", type=int, required=True)
parser.add_argument("--voice", type=Path, required=True)
parser.add_argument("--whisper", required=True)
parser.add_argument("--llm-url", required=True)
flags = parser.parse_args()

silero = distribution("silero-vad").locate_file("silero_vad/data/silero_vad.jit")
torch.hub.load = lambda *_, **__: (torch.jit.load(silero), None)
nltk.download = lambda *_: False
nltk.sent_tokenize = nltk.tokenize.PunktSentenceTokenizer().tokenize
aioice.ice.get_host_addresses = lambda **_: ["127.0.0.1"]
voice = PiperVoice.load(flags.voice)


class Speech(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        self.send_response(200)
        self.send_header("Content-Type", "audio/pcm")
        self.end_headers()
        for sentence in voice.synthesize(text):
            pcm = soxr.resample(sentence.audio_int16_array, sentence.sample_rate, RATE)
            self.wfile.write(pcm.tobytes())


def main() -> None:
    from speech_to_speech import cli  # It must not be imported before the replacements above.

    speech = ThreadingHTTPServer(("127.0.0.1", 0), Speech)
    threading.Thread(target=speech.serve_forever, daemon=True).start()
    settings = {
        "port": flags.port,
        "num_pipelines": 3,  # A call's pipeline is not free again at once.
        "log_level": "warning",
        "torch_num_threads": 1,
        "smart_turn": False,
        "speculative_reopen_ms": 0,
        "enable_live_transcription": False,
        "stt": "faster-whisper",
        "faster_whisper_stt_model_name": flags.whisper,
        "faster_whisper_stt_device": "cpu",
        "faster_whisper_stt_compute_type": "int8",
        "llm_backend": "chat-completions",
        "model_name": "instant",
        "responses_api_base_url": flags.llm_url,
        "responses_api_api_key": "none",
        "stream_batch_sentences": 1,
        "tts": "openai",
        "openai_tts_base_url": f"http://127.0.0.1:{speech.server_port}/v1",
        "openai_tts_sample_rate": RATE,
    }
    sys.argv[1:] = ["serve", *(f"--{name}={value}" for name, value in settings.items())]
    cli.main()


main()
