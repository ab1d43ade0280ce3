"""This program embeds Voxline. Its arguments are serve, mount or example, and keywords as JSON."""

import json
import logging
import runpy
import sys
from pathlib import Path

from aiohttp import web

from voxline.agent import Agent
from voxline.server import mount, serve

HERE = Path(__file__).parent

logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
how, keywords = sys.argv[1], json.loads(sys.argv[2])
voices = runpy.run_path(str(HERE / "voices.py"))
keywords.setdefault("voice", voices["Tone"]())
agent = Agent(greeting="Welcome.")

if how == "serve":
    serve(agent, **keywords)
else:
    port = keywords.pop("port")
    if how == "mount":
        mount(app := web.Application(), agent, **keywords)
    else:
        app = runpy.run_path(str(HERE.parents[2] / "examples/mounted.py"))["make_app"](**keywords)
    web.run_app(app, host="127.0.0.1", port=port)
