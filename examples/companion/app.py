"""Two companions with voices, faces and memories. Run: python examples/companion/app.py

docs/guides/companion.md says what to change.
"""

import argparse
import logging
import os
import secrets
import socket
import sqlite3
from pathlib import Path

# This has to come before numpy is imported, or its idle threads slow down every transcription.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from aiohttp import web
from backend.accounts import Accounts
from backend.agent import Companion
from backend.characters import CHARACTERS
from backend.database import Database
from backend.memory import Memory
from backend.routes import LIVE_CALLS, create_site
from backend.voice import VOICE_PREFIX

from voxline.agent import Agent, Call
from voxline.server import mount

DATABASE = Path("~/.local/share/voxline/companion.db")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Two companions with voices, faces and memories.")
    add = parser.add_argument
    add("--host", default="127.0.0.1", help="the address to listen on (%(default)s)")
    add("--port", type=int, default=8080, help="the port, or 0 for a free one (%(default)s)")
    add("--media-address", action="append", default=[], help="a local address to use for audio")
    add("--database", type=Path, default=DATABASE, help="the SQLite file (%(default)s)")
    add("--llm-url", help="an OpenAI-compatible endpoint, in place of the built-in model")
    add("--llm-model", help="the model's name at that endpoint")
    add("--mandarin-voice", action="append", default=[], help="a voice; repeat it for one each")
    add("--idle-seconds", type=float, default=15, help="the silence before a character speaks up")
    return parser


def make_app(flags: argparse.Namespace) -> web.Application:
    """Build the site, with Voxline mounted in it. Raises ValueError for a bad flag."""
    if not flags.idle_seconds >= 1:
        raise ValueError("--idle-seconds must be at least 1.")
    if len(flags.mandarin_voice) > len(CHARACTERS):
        raise ValueError("Give --mandarin-voice once, or once for each character.")
    # Only this process knows the key, so only its own routes can say who is calling.
    api_key = os.environ["VOXLINE_API_KEY"] = secrets.token_urlsafe()
    mandarin = {f"mandarin-{at}": voice for at, voice in enumerate(flags.mandarin_voice)}

    database = Database(flags.database.expanduser())
    memory = Memory(database)
    companion = Companion(memory, list(mandarin), flags.idle_seconds)
    app = create_site(Accounts(database), memory, api_key)

    async def set_up(call: Call) -> Agent:
        await app[LIVE_CALLS].admit(call)
        return await companion.agent_for(call)

    mount(
        app,
        set_up,
        prefix=VOICE_PREFIX,
        voice=[
            *(character.voice for character in CHARACTERS.values()),
            *(named(voice, name) for name, voice in mandarin.items()),
        ],
        language="auto" if mandarin else None,
        llm_url=flags.llm_url,
        llm_model=flags.llm_model,
        media_address=flags.media_address,
    )
    return app


def named(voice: str, name: str) -> str:
    """Add the option `name` to a voice, which may have other options already."""
    return f"{voice}{'&' if '#' in voice else '#'}name={name}"


def main() -> None:
    parser = make_parser()
    flags = parser.parse_args()
    logging.basicConfig(level=logging.WARNING, format="%(levelname)s %(name)s: %(message)s")
    logging.getLogger("voxline").setLevel(logging.INFO)
    try:
        app = make_app(flags)
    except ValueError as error:
        parser.error(str(error))
    except (OSError, sqlite3.Error) as error:
        parser.error(f"Could not use the database {flags.database}: {error}")
    try:
        # The port is taken first, so that a busy one shows before the models load.
        listener = socket.create_server((flags.host, flags.port))
    except (OSError, OverflowError) as error:
        parser.error(f"Could not listen on {flags.host}, port {flags.port}: {error}")
    ready = f"The companions are ready. Open http://{flags.host}:{listener.getsockname()[1]}"
    web.run_app(app, sock=listener, shutdown_timeout=2, print=lambda _: print(ready, flush=True))


if __name__ == "__main__":
    main()
