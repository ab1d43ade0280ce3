"""Headless Chromium, kept on loopback, whose microphone plays a file."""

import asyncio
import base64
import contextlib
import os
import shutil

from playwright.async_api import async_playwright

from support.process import missing
from support.speech import transcribe
from support.waiting import until
from voxline.media.audio import HEAR_RATE
from voxline.media.files import read_audio

INSECURE_HOST = "voxline.test"  # Leads to loopback, but the browser does not trust it as local.
PAGE_ORIGIN = "http://127.0.0.1:5173"  # Of a front end. Its page is handed to the browser.

# Gives the page a microphone that the test can speak into at the right moment, and records what
# the page plays.
HARNESS = """
const context = new AudioContext(), microphone = context.createMediaStreamDestination();
const hum = new ConstantSourceNode(context, {offset: 0});
hum.connect(microphone); hum.start();
const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
navigator.mediaDevices.getUserMedia = async (wish) => {
  await open(wish); await context.resume(); return microphone.stream.clone();
};
window.speak = (samples) => {
  const buffer = context.createBuffer(1, samples.length, 24000);
  buffer.copyToChannel(Float32Array.from(samples), 0);
  const source = new AudioBufferSourceNode(context, {buffer});
  source.connect(microphone); source.start();
  window.spoken = new Promise((done) => source.onended = () => done());
};
"""
RECORDER = """
const play = HTMLMediaElement.prototype.play;
HTMLMediaElement.prototype.play = async function () {
  await play.call(this);
  const recorder = new MediaRecorder(this.srcObject);
  recorder.start();
  window.played = this.srcObject;
  window.recording = () => new Promise((done) => {
    recorder.ondataavailable = async ({data}) => done((await data.bytes()).toBase64());
    recorder.stop();
  });
};
"""
# Makes a function that tells whether the page has played nothing for a third of a second.
WATCH_FOR_QUIET = """() => {
  const context = new AudioContext({sampleRate: 48000}), samples = new Float32Array(16384);
  const analyser = new AnalyserNode(context, {fftSize: samples.length});
  context.createMediaStreamSource(played).connect(analyser);
  window.isQuiet = () => {
    analyser.getFloatTimeDomainData(samples);
    const isFilled = context.currentTime * context.sampleRate > samples.length;
    return isFilled && samples.every((sample) => Math.abs(sample) < 0.01);
  };
}"""


async def heard_by(page, folder):
    # When the server has finished, the browser's jitter buffer still holds the last of it.
    await page.evaluate(WATCH_FOR_QUIET)
    await until(lambda: page.evaluate("isQuiet()"))
    (path := folder / "heard.webm").write_bytes(
        base64.b64decode(await page.evaluate("recording()"))
    )
    return transcribe(read_audio(path, HEAR_RATE, 120)[-29 * HEAR_RATE :])


async def speak(page, pcm):
    await page.evaluate("speak", pcm.round(4).tolist())


async def finish_speaking(page):
    """Wait until all that `speak` was last given has gone into the microphone."""
    await page.evaluate("spoken")


@contextlib.asynccontextmanager
async def open_page(microphone=None, allowed=True, flags=(), hosts=(), **context_options):
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        missing("Chromium on PATH, or its path in CHROMIUM")
    flags = [
        *flags,
        "--allow-loopback-in-peer-connection",
        "--disable-features=WebRtcHideLocalIpsWithMdns,MediaRouter",
        "--disable-background-networking",
        "--disable-quic",
        "--no-proxy-server",
        f"--host-resolver-rules=MAP {INSECURE_HOST} 127.0.0.1, MAP * ~NOTFOUND"
        + "".join(f", EXCLUDE {host}" for host in ("127.0.0.1", *hosts)),
        "--use-fake-device-for-media-stream",
        *([f"--use-file-for-fake-audio-capture={microphone}%noloop"] if microphone else []),
        *([] if allowed else ["--deny-permission-prompts"]),
    ]
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program, args=flags)
        permissions = ["microphone"] if allowed else []
        context = await browser.new_context(permissions=permissions, **context_options)
        page = await context.new_page()
        evaluate = page.evaluate  # The one call for which Playwright would wait for ever.
        page.evaluate = lambda *args: asyncio.wait_for(evaluate(*args), 60)
        crashes = []
        page.on("pageerror", crashes.append)
        try:
            yield page
        finally:
            await browser.close()
        assert not crashes, [crash.stack for crash in crashes]
