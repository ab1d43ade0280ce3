import numpy as np
import pytest

from support.fakes import WORD_S, ToneVoice
from voxline.languages.scripts import scripts_of_language
from voxline.tts.options import SpeechOptions
from voxline.tts.running.runner import VoiceRunner
from voxline.tts.speech import PAUSES_S, SpeechStream
from voxline.tts.text.lexicon import Lexicon
from voxline.tts.text.tokens import Cut
from voxline.tts.traits import BuiltInVoice, Traits
from voxline.tts.voice_set import Voices


class ToneVoiceWithTraits(ToneVoice, BuiltInVoice):
    pass


def runner(name, language, scripts="own", takes_style=False, **traits):
    voice = ToneVoiceWithTraits(name)
    voice.language, voice.takes_style, voice.traits = language, takes_style, Traits(**traits)
    return VoiceRunner(voice, scripts_of_language(language) if scripts == "own" else scripts)


async def speak(text, *runners, ahead_s=0, **how):
    voices, problems = Voices(runners), []
    speech = SpeechStream(SpeechOptions(voices.default, **how), 24_000, problems.append)
    speech.write(text)
    speech.finish()
    pieces = [piece async for piece in speech.pieces(lambda: ahead_s)]
    await voices.close()
    return pieces, [problem.code for problem in problems]


@pytest.mark.parametrize("first", ["en", "zh"])
@pytest.mark.parametrize(
    "text, english, mandarin",
    [
        ("It costs $3. Is that fine?", ["It costs three dollars.", "Is that fine?"], []),
        ("[happy] 我有3个。OK！", [], ["我有三个。", "OK！"]),
        ("今天天气真不错。Now in English. OK!", ["Now in English.", "OK!"], ["今天天气真不错。"]),
        (
            "Hello is 你好 there. That is all there is.",
            ["That is all there is."],
            ["Hello is你好there."],
        ),
    ],
)
async def test_each_sentence_gets_a_voice_of_its_language(first, text, english, mandarin):
    voices = {language: runner(language, language) for language in (first, "en", "zh")}
    _, problems = await speak(text, *voices.values())
    assert (voices["en"].voice.chunks, voices["zh"].voice.chunks) == (english, mandarin)
    assert not problems


async def test_a_voice_that_was_insisted_on_or_may_read_anything_is_kept():
    english, mandarin = runner("en", "en"), runner("zh", "zh")
    _, problems = await speak("Hi. 你好。", english, mandarin, switches_voice=False)
    assert problems == ["unsupported_script"] and not mandarin.voice.chunks
    await speak("你好。", own := runner("own", "en", None), runner("zh", "zh"))
    assert own.voice.chunks == ["你好。"]


async def test_two_voices_share_a_sentence_that_neither_can_read():
    pinyin, english = runner("zh", "zh", frozenset(["CJK"])), runner("en", "en")
    _, problems = await speak("我用Google搜索。", pinyin, english)
    assert (pinyin.voice.chunks, english.voice.chunks) == (["我用", "搜索。"], ["Google"])
    assert not problems


async def test_two_voices_share_a_word_that_neither_can_read():
    pinyin, english = runner("zh", "zh", frozenset(["CJK"])), runner("en", "en")
    pieces, problems = await speak("请用A4纸。", pinyin, english)
    assert (pinyin.voice.chunks, english.voice.chunks) == (["请用", "四纸。"], ["A"])
    assert "".join(word.text for piece in pieces for word in piece.words) == "请用A4纸。"
    assert not problems


async def test_a_word_in_another_script_is_read_by_its_ipa():
    voice, lexicon = runner("en", "en", takes_ipa=True), Lexicon({"Москва": "/mɐskˈva/"})
    _, problems = await speak("In Москва now.", voice, lexicon=lexicon)
    assert voice.voice.chunks == ["In Москва now."] and not problems


async def test_a_cue_sets_the_style_until_the_next_feeling():
    voice = runner("styled", "en", takes_style=True)
    await speak("Well [happy] yes. [wink] Really. [emotion:sad] No.", voice, style="calm")
    assert voice.voice.chunks == ["Well", "yes.", "Really.", "No."]
    assert voice.voice.styles == ["calm", "calm, happy", "calm, happy", "calm, sad"]


async def test_cues_are_timed_by_their_words_and_do_not_cut_a_plain_voices_phrase():
    text = "[surprised][wink] Oh *sighs deeply* two [happy] 你 three [sad]"
    pieces, _ = await speak(text, voice := runner("plain", "en"))
    cues = [cue for piece in pieces for cue in piece.cues]
    assert [cue.name for cue in cues] == ["surprised", "wink", "sighs deeply", "happy", "sad"]
    assert [cue.start_s / WORD_S for cue in cues] == pytest.approx([0, 0, 1, 2, 3], abs=0.05)
    assert voice.voice.chunks == ["Oh two three"] and cues[-1].text_end == len(text)


async def test_a_prosody_rate_holds_for_its_words_alone():
    text = 'One <prosody rate="50%">two three</prosody> four.'
    pieces, _ = await speak(text, runner("plain", "en"))
    seconds = [word.end_s - word.start_s for piece in pieces for word in piece.words]
    assert np.array(seconds) / WORD_S == pytest.approx([1, 2, 2, 1], abs=0.2)


@pytest.mark.parametrize("ahead_s, count", [(0, 2), (3, 1)])
async def test_a_slow_encoder_gets_one_clause_while_the_listener_waits(ahead_s, count):
    voice = runner("slow", "en", encodes_slowly=True)
    pieces, _ = await speak("That is right, and so is this.", voice, ahead_s=ahead_s)
    assert len(voice.voice.chunks) == count
    seconds = 7 * WORD_S + (count - 1) * PAUSES_S[Cut.CLAUSE]
    assert sum(len(piece.pcm) for piece in pieces) / 24_000 == pytest.approx(seconds, abs=0.01)


@pytest.mark.parametrize(
    ("text", "entries", "said", "codes"),
    [
        ("我叫王龦明。", {}, "我叫王明。", ["unsupported_script"]),
        ("我叫王𪜀明。", {}, "我叫王明。", ["unsupported_script"]),
        ("我叫王龦明。", {"龦": "chang2"}, "我叫王龦明。", []),
        ("我叫王龘明。", {}, "我叫王龘明。", []),
    ],
)
async def test_a_character_with_no_known_reading_is_reported(text, entries, said, codes):
    mandarin = runner("zh", "zh", reads_pinyin=True)
    _, problems = await speak(text, mandarin, lexicon=Lexicon(entries))
    assert ("".join(mandarin.voice.chunks), problems) == (said, codes)


async def test_another_voice_says_a_character_with_no_known_reading():
    mandarin, other = runner("zh", "zh", reads_pinyin=True), runner("own", "zh", None)
    _, problems = await speak("我叫王龦明。", mandarin, other)
    assert "龦" in "".join(other.voice.chunks) and not problems


async def test_a_users_voice_may_have_an_attribute_named_traits():
    (voice := ToneVoice()).traits = "warm and slow"
    _, problems = await speak("Hello.", VoiceRunner(voice))
    assert (voice.chunks, problems) == (["Hello."], [])
