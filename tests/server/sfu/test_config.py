import re
import shlex

import pytest

from support.front_ends import example
from support.process import voxline
from voxline.server.sfu.config import named_sfus


@pytest.mark.parametrize(
    "specs",
    [
        ["http://127.0.0.1/janus"],
        ["a=janus:http://127.0.0.1"],
        ["a=videoroom:127.0.0.1"],
        ["a=videoroom:http://127.0.0.1:x"],
        ["a=videoroom:http://127.0.0.1", "a=videoroom:http://127.0.0.2"],
        ["a=whip:http://127.0.0.1/whip"],
        ["a=whip:http://{room}.test/whip", "a=whep:http://127.0.0.1/whep"],
        ["a=rtp:127.0.0.1"],
        ["a=rtp:127.0.0.1:9-8"],
        ["a=rtp:127.0.0.1:70000"],
    ],
)
def test_a_bad_sfu_is_refused_at_the_start(specs):
    with pytest.raises(ValueError, match=r"Give|SFU is|--sfu is"):
        named_sfus(specs)


@pytest.mark.parametrize(
    ("wish", "word"),
    [
        ({"sfu": "http://127.0.0.1:1/janus", "room": 1}, "meet, soup, live"),
        ({"sfu": "meet", "room": 1, "url": "http://127.0.0.1:1"}, "url"),
        ({"sfu": "meet"}, "room"),
        ({"sfu": "meet", "room": 1, "port": 1}, "port"),
        ({"sfu": "meet", "room": 1, "session": {"audio": {"output": {"voice": "x"}}}}, "voice"),
        ({"sfu": "soup", "port": 22}, "from 40000 to 49999"),
        *(
            ({"sfu": "live", "room": room}, "room")
            for room in ("..", "a/b", "a?b", "a\n", "", -1, True)
        ),
    ],
)
async def test_a_request_can_choose_a_room_and_nothing_more(start_app, wish, word):
    words = shlex.split(example("guides/sfus.md", "sh", "--sfu"))
    app = await start_app(sfus=named_sfus([word for word in words if re.match(r"\w+=", word)]))
    response = await app.http.post("/v1/bridges", json=wish)
    assert response.status == 400 and word in (await response.json())["error"]["message"]


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        (["janus"], "audiobridge:URL"),
        (["videoroom:ws://127.0.0.1:1"], "room"),
        (["rtp:127.0.0.1:1", "--payload-type=0"], "--payload-type"),
    ],
)
def test_the_command_refuses_bad_flags(arguments, word):
    result = voxline("bridge", *arguments)
    assert result.returncode == 2 and word in result.stderr
