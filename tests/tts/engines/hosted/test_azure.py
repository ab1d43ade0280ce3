import re
from xml.etree import ElementTree

import pytest

from voxline.runtime.models.files import ModelError
from voxline.tts import Phrase, VoiceError
from voxline.tts.engines.hosted.azure import AzureVoice, regional_url
from voxline.tts.engines.hosted.azure_ssml import ssml
from voxline.tts.text.tokens import Pronunciation

JENNY = "azure:en-US-JennyNeural"


def content(*words, locale="en-US", **options):
    document = ssml(Phrase(words, **options), "voice", locale)
    ElementTree.fromstring(document.encode())
    return re.search("<voice .*?>(.*)</voice>", document)[1]


@pytest.mark.parametrize(
    ("suffix", "path"),
    [
        ("", "/cognitiveservices/v1"),
        ("/tts/", "/tts/cognitiveservices/v1"),
        ("/cognitiveservices/v1?deploymentId=7", "/cognitiveservices/v1?deploymentId=7"),
    ],
)
async def test_the_request_is_the_documented_one(service, suffix, path):
    service.url += suffix
    await service.speak(service.load(f"{JENNY}#name=ann"))
    [request] = service.requests
    headers = {
        "Ocp-Apim-Subscription-Key": service.key,
        "Content-Type": "application/ssml+xml",
        "X-Microsoft-OutputFormat": "raw-24khz-16bit-mono-pcm",
        "User-Agent": "voxline",
    }
    assert request.path == path and {name: request.headers[name] for name in headers} == headers
    assert request.body == (
        '<speak version="1.0" xmlns="http://www.w3.org/2001/10/synthesis"'
        ' xmlns:mstts="http://www.w3.org/2001/mstts" xml:lang="en-US">'
        '<voice name="en-US-JennyNeural">Hello.</voice></speak>'
    )


@pytest.mark.parametrize("region", ["eastus", "East US", "eastus\r\n"])
def test_the_region_gives_the_address(region, monkeypatch):
    monkeypatch.setenv("SPEECH_REGION", region)
    assert regional_url() == "https://eastus.tts.speech.microsoft.com"


@pytest.mark.parametrize("region", ["", "https://eastus.example/", "0123456789abcdef" * 2])
def test_a_missing_or_wrong_region_is_an_error_at_start(region, monkeypatch):
    monkeypatch.setenv("SPEECH_REGION", region)
    with pytest.raises(ModelError, match="Set SPEECH_REGION"):
        AzureVoice("en-US-JennyNeural")


@pytest.mark.parametrize(
    ("voice", "flag", "language", "reads_chinese"),
    [
        (JENNY, "zh", "en-US", False),
        ("azure:zh-CN-liaoning-XiaobeiNeural", None, "zh-CN", True),
        ("azure:en-US-AvaMultilingualNeural#language=zh", "en", "zh", True),
        ("azure:en-US-Ava:DragonHDLatestNeural", None, "en-US", True),
        ("azure:sr-Latn-RS-SophieNeural", None, "sr-Latn-RS", True),
        ("azure:MyOwnNeural", "zh", "zh", True),
    ],
)
async def test_the_name_gives_the_language(service, voice, flag, language, reads_chinese):
    runner = service.load(voice, flag)
    assert runner.voice.language == language
    assert (not runner.unreadable("你好")) == reads_chinese


def test_text_is_never_markup():
    assert content("</voice>", "R&D", "a\x00\x1b\ud800\uffffb") == "&lt;/voice&gt; R&amp;D a    b"
    said = content("<", pronunciations={0: Pronunciation("ipa", '"/>')})
    assert said == '<phoneme alphabet="ipa" ph="&quot;/&gt;">&lt;</phoneme>'


def test_pronunciations_become_phonemes():
    said = content("Hi,", "Siobhan!", pronunciations={1: Pronunciation("ipa", "ʃɪˈvɔn")})
    assert said == 'Hi, <phoneme alphabet="ipa" ph="ʃɪ.ˈvɔn">Siobhan</phoneme>!'
    pinyin = {1: Pronunciation("pinyin", "lv4 lve4")}
    said = content("是", "绿略。", pronunciations=pinyin, locale="zh-CN")
    assert said == '是<phoneme alphabet="sapi" ph="lv 4 - lue 4">绿略</phoneme>。'
    assert content("Hi", "Lu.", pronunciations=pinyin) == "Hi Lu."


@pytest.mark.parametrize("marked", ["tə.ˈmeɪ.toʊ", "ˈneɪ.tʃɚ", "ˌæn.ˈtiːk", "ˈwɪnd.mɪl", "ˈkæt"])
def test_ipa_has_every_syllable_marked(marked):
    sounds = {0: Pronunciation("ipa", marked.replace(".", ""))}
    assert f'ph="{marked}"' in content("word", pronunciations=sounds)


async def test_a_refused_pronunciation_is_dropped_once(service):
    runner, sounds = service.load(JENNY), {0: Pronunciation("ipa", "ǃ")}
    service.answers = [{"status": 400}]
    assert len(await service.speak(runner, pronunciations=sounds))
    assert ["<phoneme" in request.body for request in service.requests] == [True, False]
    service.answers = [{"status": 400}] * 2
    with pytest.raises(VoiceError, match="HTTP 400"):
        await service.speak(runner, pronunciations=sounds)


@pytest.mark.parametrize(("speed", "rate"), [(1.25, "+25%"), (0.25, "-50%"), (4, "+100%")])
def test_speed_is_a_rate_within_azures_range(speed, rate):
    assert content("Hi.", speed=speed) == f'<prosody rate="{rate}">Hi.</prosody>'


@pytest.mark.parametrize(
    ("description", "style"),
    [
        ("calm, very excited", "excited"),
        ("Calm, wink", "calm"),
        ("newscast-casual", "newscast-casual"),
        ("serious, happy", "cheerful"),
        ("calm, not happy", "calm"),
        ("温柔, 开心地笑", "cheerful"),
        ("不开心", None),
        ('like a "pirate"', None),
    ],
)
def test_the_last_known_style_is_used(description, style):
    styled = f'<mstts:express-as style="{style}">Hi.</mstts:express-as>'
    assert content("Hi.", style=description) == (styled if style else "Hi.")
