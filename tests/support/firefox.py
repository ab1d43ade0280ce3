"""Headless Firefox, driven by WebDriver BiDi: Playwright needs a build of its own."""

import contextlib
import json
import os

import aiohttp
import sfus

from support.process import missing
from support.waiting import WAIT_S, until

PREFERENCES = {
    "media.navigator.streams.fake": True,
    "media.navigator.permission.disabled": True,
    "media.autoplay.default": 0,
}


class Firefox:
    def __init__(self, socket):
        self._socket, self._count = socket, 0

    async def ask(self, method, **params):
        self._count += 1
        await self._socket.send_json({"id": self._count, "method": method, "params": params})
        while (answer := await self._socket.receive_json(timeout=WAIT_S)).get("id") != self._count:
            pass
        assert answer["type"] == "success", answer
        return answer["result"]

    async def open(self, url, first_script):
        await self.ask("session.new", capabilities={})
        await self.ask("script.addPreloadScript", functionDeclaration=f"() => {{ {first_script} }}")
        self._tab = (await self.ask("browsingContext.create", type="tab"))["context"]
        await self.ask("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    async def evaluate(self, expression):
        how = {"target": {"context": self._tab}, "awaitPromise": True, "userActivation": True}
        answer = await self.ask("script.evaluate", expression=expression, **how)
        assert answer["type"] == "success", answer
        return answer["result"].get("value")

    async def shows(self, selector, text):
        read = f"document.querySelector('{selector}')?.textContent ?? ''"
        with contextlib.suppress(TimeoutError):
            return await until(lambda: self.evaluate(f"({read}).includes({json.dumps(text)})"))
        raise AssertionError((text, await self.evaluate("document.body.innerText")))


@contextlib.asynccontextmanager
async def firefox(home):
    """Only inside a network namespace: Firefox calls home whatever it is told."""
    if not (path := sfus.find("firefox-esr") or sfus.find("firefox")):
        missing("Firefox")
    user = "".join(
        f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in PREFERENCES.items()
    )
    flags = ["--headless", "--profile", ".", "--remote-debugging-port", "9222"]
    with sfus.Program(["env", f"HOME={os.fspath(home)}", path, *flags], {"user.js": user}, [9222]):
        async with aiohttp.ClientSession() as http:

            async def connected():
                with contextlib.suppress(aiohttp.ClientError):  # It listens before it is ready.
                    return await http.ws_connect("ws://127.0.0.1:9222/session", max_msg_size=0)

            yield Firefox(await until(connected, every_s=0.2))
