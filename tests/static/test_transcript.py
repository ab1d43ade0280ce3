"""How the Call tab shows answers and errors."""

import re
from pathlib import Path

import pytest
from playwright.async_api import expect

from support.browser import HARNESS, open_page
from support.call_tab import MARKDOWN, PHONE, place_call, type_message
from voxline.llm.protocol import LlmError

WORD_IS_IN_VIEW = """() => {
  const view = document.querySelector("#transcript").getBoundingClientRect();
  const word = document.querySelector(".now").getBoundingClientRect();
  return view.top <= word.top && word.bottom <= Math.min(view.bottom, innerHeight);
}"""
# Plays `words` in a reply of its own, and returns what is lit after each.
PLAY = """async ([text, words]) => {
  const { ReplyText } = await import("./static/call/reply-text.js");
  const reply = new ReplyText();
  document.querySelector("#transcript").replaceChildren(reply.root);
  reply.write(text);
  return words.map((word) => {
    reply.play(word);
    return [...reply.root.querySelectorAll(".now")].map((part) => part.textContent).join("");
  });
}"""
SHOW = """async (events) => {
  const { Transcript } = await import("./static/call/transcript.js");
  const transcript = new Transcript(document.querySelector("#transcript"));
  events.forEach((event) => transcript.show(event));
}"""
EXPLAIN = """async (codes) => {
  const { explain } = await import("./static/languages/translations.js");
  return codes.map((code) => explain({ code, message: "<html> http://10.0.0.1" }));
}"""


async def test_markdown_is_rendered_and_html_and_scripts_stay_text(app, models):
    models.llm.script = re.findall(r"(?s).{1,7}", MARKDOWN)
    async with open_page(allowed=False) as page:
        await page.goto(app.url)
        await type_message(page, "**Plan** a day.")
        await expect(page.locator(".agent .now").first).to_be_visible()
        await expect(page.locator(".agent h3 strong .played")).to_have_text("Paris")
        for selector, text in {
            ".you p": "**Plan** a day.",
            ".agent h3": "A day in Paris",
            ".agent em": "early",
            ".agent a[href='https://example.com/the/guide'][target=_blank]": "the guide",
            ".agent ol > li code": "Louvre",
            ".agent ol ul li": "Book ahead",
            ".agent li[value='2']": "Eat lunch",
            ".agent blockquote": "Bring a coat.",
            ".agent pre": 'print("Done")',
            ".agent th": ["Stop", "Cost"],
            ".agent td": ["Tower", "2*3*4 euros"],
            ".text > p:last-child": "Done <b>now</b>, with a trap in snake_case_name.",
        }.items():
            await expect(page.locator(selector)).to_have_text(text)
        assert await page.locator(".text b, .text [href^=javascript]").count() == 0


async def test_words_are_found_past_code_and_addresses_and_any_text_can_be_shown(app):
    async with open_page() as page:
        await page.goto(app.url)
        text = "**Bold one**, [see](https://x.org/the) the\n```\nend\n```\nend 你**好**"
        words = ["**Bold", "one**,", "see", "the", "end", "你", "**好**"]
        lit = ["Bold", "one,", "see", "the", "end", "你", "好"]
        assert await page.evaluate(PLAY, [text, words]) == lit
        for unit in (">", "- ", "*", "**a ", "[a](", "`", "|", "_a ", "\r\n", "1. > "):
            assert await page.evaluate(PLAY, [f"{unit * 2500}\n\nend", ["end"]]) in (["end"], [""])
            await expect(page.locator("#transcript")).to_contain_text("end")


async def test_a_phone_keeps_the_spoken_word_in_view_unless_the_reader_scrolls_back(app, models):
    models.llm.script = ["\n\n".join(f"w{chr(97 + n % 26)}{chr(97 + n // 26)}" for n in range(200))]
    async with open_page(**PHONE) as page:
        transcript = page.locator("#transcript")
        await page.add_init_script(HARNESS)
        await place_call(page, app.url)
        assert (await transcript.bounding_box())["height"] > 280
        await page.get_by_label("Push to talk").check()
        assert (await transcript.bounding_box())["height"] > 220
        await type_message(page, "Go on.")
        for count in (1, 6, 12):
            await expect(page.locator(".played").nth(count - 1)).to_be_attached()
            assert await page.evaluate(WORD_IS_IN_VIEW)
        await transcript.hover()
        await page.mouse.wheel(0, -10_000)
        await expect(transcript).to_have_js_property("scrollTop", 0)
        await expect(
            page.locator(".played").nth(await page.locator(".played").count() + 2)
        ).to_be_attached()
        await expect(transcript).to_have_js_property("scrollTop", 0)
        size = "[document.documentElement.scrollWidth, document.documentElement.scrollHeight]"
        assert await page.evaluate(size) == [375, 553]


@pytest.mark.parametrize(
    ("locale", "message", "mark"),
    [
        ("en-US", "model did not answer", "cut by a failure"),
        ("zh-CN", "语言模型没有回答", "因故障中断"),
    ],
)
async def test_a_failure_is_told_in_plain_words_and_marks_its_answer(
    app, models, locale, message, mark
):
    models.llm.script = ["It began well. And ", LlmError("http://10.0.0.1 said <html>502</html>")]
    async with open_page(allowed=False, locale=locale) as page:
        await page.goto(app.url)
        await type_message(page, "Why?")
        await expect(page.locator(".cut .cut-mark")).to_have_text(mark)
        await expect(page.get_by_role("alert")).to_contain_text(message)
        assert not re.search(r"10\.0|html", await page.inner_text("body"))


async def test_words_that_no_voice_reads_are_struck_through_and_cut_nothing(app, models):
    models.llm.script = ["Hello is 你好 in Chinese."]
    async with open_page(allowed=False) as page:
        await page.goto(app.url)
        await type_message(page, "Why?")
        await expect(page.locator(".cut-mark")).to_have_text("partly not spoken")
        await expect(page.locator(".agent .left-out")).to_have_text("你好")
        await expect(page.locator(".agent .played")).to_have_text(["Hello is", "in Chinese."])


async def test_half_an_emoji_is_sent_and_a_table_needs_no_outer_bars(app, models):
    models.llm.script = ["Stop | Cost\n--- | ---\nTower | Two"]
    async with open_page(allowed=False) as page:
        await page.goto(app.url)
        await page.evaluate("text.value = 'Why ' + '😀'[0]")
        await page.get_by_role("button", name="Send").click()
        await expect(page.locator(".you:not(.pending) p")).to_have_text("Why \ufffd")
        await expect(page.locator(".agent th, .agent td")).to_have_text(
            ["Stop", "Cost", "Tower", "Two"]
        )


async def test_every_error_that_a_user_can_meet_is_worded_in_both_languages(app):
    protocol = (Path(__file__).parents[2] / "docs/reference/protocol.md").read_text()
    rows = (
        "401, 403|429|500|503, with|504|`server_error`|the microphone and|the connection"
        "|the call's end"
    )
    documented = "".join(re.findall(rf"(?m)^\| (?:{rows})[^|]*\|(.*)", protocol))
    not_on_the_page = {"too_many_listeners", "too_many_secrets", "key_required", "hung_up"}
    not_ours = {"refused_by_agent"}  # The agent words this one itself.
    codes = sorted({*re.findall(r"`(\w+)`", documented), "stt_failed"} - not_on_the_page - not_ours)
    assert len(codes) > 30
    async with open_page() as page:
        await page.goto(app.url)
        *english, unknown = await page.evaluate(EXPLAIN, [*codes, "new_code"])
        await page.get_by_role("link", name="中文").click()
        chinese = await page.evaluate(EXPLAIN, codes)
    assert unknown == "Something went wrong (new_code). Try again."
    for code, one, other in zip(codes, english, chinese, strict=True):
        assert f"({code})" not in one and "<html>" not in one + other
        assert re.search("[一-鿿]", other) and not re.search("[a-z]+ [a-z]+", other), code


async def test_a_joined_turn_is_one_message_without_the_answer_that_began_too_soon(app):
    def heard(item, text):
        kind = "conversation.item.input_audio_transcription.completed"
        return {"type": kind, "item_id": item, "transcript": text}

    false_start = [
        {"type": "response.created", "response": {}},
        {"type": "response.output_audio_transcript.delta", "delta": "Of course."},
        {"type": "response.done", "response": {"status": "cancelled"}},
    ]
    events = [heard("a", "A table.")]
    for earlier, item, text in [("a", "b", "For two."), ("b", "c", "Outside.")]:
        joined = {"type": "turn.joined", "item_id": item, "previous_item_id": earlier}
        events += [*false_start, joined, heard(item, text)]
    async with open_page(allowed=False) as page:
        await page.goto(app.url)
        await page.evaluate(SHOW, events)
        await expect(page.locator("#transcript article")).to_have_count(1)
        await expect(page.locator(".you p")).to_have_text("A table. For two. Outside.")
