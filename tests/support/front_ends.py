"""Other people's browser clients, unmodified, on a page of another origin than the server's."""

import contextlib
import functools
import hashlib
import re
import shutil
import subprocess
from pathlib import Path

from support.browser import HARNESS, PAGE_ORIGIN, RECORDER, open_page
from support.process import missing
from voxline.runtime.models.cache import cache_folder

PACKAGES = [
    "@openai/agents-realtime@0.20.0",
    "@pipecat-ai/client-js@1.13.1",
    "@pipecat-ai/small-webrtc-transport@1.10.8",
    "esbuild@0.28.2",
    "zod@4.6.7",
]
DOCS = Path(__file__).parents[2] / "docs"


def example(page, language, containing):
    """The code of a docs page's example."""
    blocks = re.findall(rf"(?s)```{language}\n(.*?)```", (DOCS / page).read_text())
    [code] = [block for block in blocks if containing in block]
    return code


@functools.cache
def _installed():
    if not shutil.which("npm"):
        missing("npm")
    name = hashlib.sha256(" ".join(PACKAGES).encode()).hexdigest()[:8]
    folder = cache_folder() / f"test-clients-{name}"
    if not (done := folder / "done").exists():
        folder.mkdir(parents=True, exist_ok=True)
        install = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", folder, *PACKAGES]
        subprocess.run(install, check=True, timeout=400)
        done.touch()
    return folder


@contextlib.asynccontextmanager
async def front_end(module):
    """A page that has the module's exports as `app`."""
    command = ["node_modules/.bin/esbuild", "--bundle", "--global-name=app"]
    script = subprocess.check_output(command, input=module, text=True, cwd=_installed())
    async with open_page(flags=["--autoplay-policy=no-user-gesture-required"]) as page:
        await page.context.grant_permissions(["microphone", "local-network-access"])
        await page.route(f"{PAGE_ORIGIN}/", lambda r: r.fulfill(content_type="text/html", body=""))
        await page.add_init_script(HARNESS + RECORDER)
        await page.goto(PAGE_ORIGIN)
        await page.add_script_tag(content=script)
        yield page
