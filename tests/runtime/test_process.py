import asyncio
import sys

import pytest

from voxline.runtime.process import run


def test_without_uvloop_the_platforms_default_loop_is_not_used(monkeypatch):
    async def loop_in_use():
        return asyncio.get_running_loop()

    monkeypatch.setitem(sys.modules, "uvloop", None)
    monkeypatch.setattr(asyncio.events, "new_event_loop", lambda: pytest.fail("the default"))
    assert isinstance(run(loop_in_use()), asyncio.SelectorEventLoop)
