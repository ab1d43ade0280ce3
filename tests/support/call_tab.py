"""Steps that tests take on the page's Call tab."""

import asyncio
import contextlib
import re

from playwright.async_api import expect

from support.waiting import WAIT_S

expect.set_options(timeout=WAIT_S * 1000)

# These match the body's style, which holds the level meters.
AGENT_IS_LOUD = re.compile(r"--agent: (0\.[5-9]|1)")
AGENT_IS_QUIET = re.compile(r"--agent: 0\.[01]")
PHONE = {"viewport": {"width": 375, "height": 553}, "is_mobile": True, "has_touch": True}
# Makes WebRTC fail at once, where a firewall would make the page wait for 6 s.
NO_WEBRTC = """
RTCPeerConnection.prototype.setRemoteDescription = async function () {
  Object.defineProperty(this, "connectionState", { value: "failed" });
  setTimeout(() => this.dispatchEvent(new Event("connectionstatechange")));
};
"""
MARKDOWN = """## A day in **Paris**

Start *early*, and read [the guide](https://example.com/the/guide) first.

1. Walk to the `Louvre`
   - Book ahead
2. Eat lunch

> Bring a coat.

```python
print("Done")
```

| Stop | Cost |
|---|---|
| Tower | 2*3*4 euros |

Done <b>now</b>, with a [trap](javascript:alert(1)) in snake_case_name."""


async def place_call(page, url=None):
    if url:
        await page.goto(url)
    await page.locator("#call").click()
    await shows_state(page, "Listening")


async def shows_state(page, name):
    await expect(page.locator("#state")).to_have_text(name)


async def type_message(page, text):
    await page.locator("#text").fill(text)
    await page.keyboard.press("Enter")


@contextlib.asynccontextmanager
async def answer_held_back(page):
    """Keep the next call connecting: the server has its offer, and the page gets no answer yet."""
    offered, released = asyncio.Event(), asyncio.Event()

    async def hold(route):
        answer = await route.fetch()
        offered.set()
        await released.wait()
        await route.fulfill(response=answer)

    await page.route("**/calls*", hold, times=1)
    await page.locator("#call").click()
    await asyncio.wait_for(offered.wait(), WAIT_S)
    yield
    released.set()
