"""Steps that tests take on the page's Speak tab."""

import asyncio
import contextlib

from playwright.async_api import expect

expect.set_options(timeout=30_000)


async def speak(page, url, text):
    await page.goto(url)
    await page.get_by_role("tab", name="Speak").click()
    await speak_again(page, text)


async def speak_again(page, text):
    await page.get_by_label("Text", exact=True).fill(text)
    await page.get_by_role("button", name="Speak").click()


async def has_ended(page):
    await expect(page.get_by_role("button", name="Stop")).to_be_disabled()


async def download(page, folder):
    async with page.expect_download() as started:
        await page.get_by_role("button", name="Download").click()
    file = await started.value
    await file.save_as(path := folder / file.suggested_filename)
    return path


class Proxy:
    """Forwards TCP to a server, which it can make look hung or dead."""

    def __init__(self, port):
        self._port, self._writers = port, []
        self.flowing = asyncio.Event()
        self.flowing.set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._forward, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self.die()

    def die(self):
        self._server.close()
        self.flowing.set()
        for writer in self._writers:
            writer.transport.abort()

    async def _forward(self, from_client, to_client):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self._port)
        self._writers += [to_client, to_server]
        await asyncio.gather(self._copy(from_client, to_server), self._copy(from_server, to_client))

    async def _copy(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            while (data := await reader.read(2**16)) and await self.flowing.wait():
                if not writer.is_closing():
                    writer.write(data)
