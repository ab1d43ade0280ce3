import asyncio
import gc

import pytest

from voxline.runtime import memory


async def test_memory_is_released_at_the_start_and_once_after_each_busy_spell(monkeypatch):
    looks, released_with = [True, True, False, False, True, False, False], []
    monkeypatch.setattr(memory, "POLL_INTERVAL_S", 0)
    release = memory.release
    monkeypatch.setattr(memory, "release", lambda: (release(), released_with.append(len(looks))))
    with pytest.raises(IndexError):
        await asyncio.wait_for(memory.manage_memory(lambda: looks.pop(0)), 30)
    assert gc.get_freeze_count()
    gc.unfreeze()
    assert released_with == [7, 4, 1]
