"""Lists the words of which cues are made, in English and Mandarin."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _third_person(verb: str) -> str:
    return re.sub("(?<=[^aeiou])y$", "ie", re.sub("(?<=sh|ch|ss)$", "e", verb)) + "s"


def _inflected(verbs: frozenset[str]) -> frozenset[str]:
    """Return the forms in -s and -ing. Some are misspelt, which does no harm."""
    stems = [stem for verb in verbs for stem in (verb.removesuffix("e"), verb + verb[-1])]
    return frozenset([*map(_third_person, verbs), *(f"{stem}ing" for stem in stems)])


def _adverb(adjective: str) -> str:
    return re.sub("y$", "i", re.sub("le$", "", re.sub("ic$", "ical", adjective))) + "ly"


_ADJECTIVES = _words("""
    affectionate afraid amazed amused angry annoyed anxious apologetic ashamed astonished awkward
    bored calm caring cheerful compassionate concerned confident confused crying curious delighted
    depressed determined disappointed disgusted doubtful dramatic dry eager embarrassed empathetic
    encouraging energetic enthusiastic excited exhausted fearful firm flirty flustered friendly
    frightened frustrated furious gentle glad gloomy grateful grumpy guilty happy hesitant hopeful
    hurt impatient impressed intrigued irritated jealous joyful lonely loud loving melancholy
    mischievous nervous neutral nostalgic panicked pensive playful pleased proud puzzled quiet
    reassuring relaxed relieved sad sarcastic scared serious sheepish shocked shy skeptical sleepy
    smug soft soothing sorry stern surprised suspicious sweet sympathetic teasing tender terrified
    thoughtful thrilled tired unhappy upset warm wistful worried""")
_MANNERS = _words("whisper shout yell scream murmur mumble mutter sing")
_GESTURES = _words("""
    applaud beam blink blush bow breathe cackle cheer chuckle clap cough cringe cry exhale facepalm
    fidget frown gasp giggle glare grimace grin groan growl gulp hesitate hiccup hug hum inhale
    laugh lean nod pause ponder pout scoff shiver shrug shudder sigh smile smirk sneeze snicker
    sniff sniffle snort sob squeal squint stammer stare think tilt wave whimper whistle wince wink
    yawn""")

FEELINGS = _ADJECTIVES | _words(
    "anger confusion disgust excitement fear happiness joy love sadness surprise"
)
ADVERBS = frozenset(map(_adverb, _ADJECTIVES))
MANNERS = _MANNERS | _inflected(_MANNERS)
GESTURES = _inflected(_GESTURES | _MANNERS)
"""These begin a stage direction, whatever follows them."""
SOUNDS = _words("ahem blush chuckle cough facepalm gasp giggle grin gulp shrug sigh wink yawn")
"""These are one too, though they are not inflected."""
NOUNS = _GESTURES | _words("ahem applause beat breath inaudible laughter music noise silence")
"""These are a cue only with nothing but MODIFIERS and FEELINGS."""
_VERBS = _words("clear close cross glance let look raise roll rub scratch shake take tap")
VERBS = _VERBS | _inflected(_VERBS)
"""These begin a stage direction if one of COMPLEMENTS follows."""
COMPLEMENTS = _words("""
    arms around at away back breath chin closer down eyebrow eyebrows eyes for forward goodbye hand
    hands head hello her herself himself his myself out sip throat to up you""")
MODIFIERS = _words("""
    a an and big bit brief briefly but deep deeply extremely heavy heavily in light lightly little
    long quite really short slight slightly slowly small so speaking speaks super tone very voice
    with""")
NOT_VERBS = _words("""
    afterwards always as besides congratulations cheers does has his is its news oops perhaps plus
    series sometimes thanks this thus towards us was yes yours""")
"""These end in an s, but do not begin a stage direction."""
EDITORIAL = _words("""
    address citation company continued date draft edit edited emphasis end error example image
    info insert link name note optional redacted required sic source todo update warning your""")
"""These begin an editor's note or a placeholder, which is spoken."""
LABELS = "emotion|mood|feeling|tone|style|expression|face|情绪|情緒|情感|心情|语气|語氣|表情"
ACTION_LABELS = "action|gesture|motion|animation|pose|cue|sound|sfx|动作|動作"

CHINESE_FEELINGS = _words("""
    开心 開心 高兴 高興 快乐 快樂 愉快 兴奋 興奮 激动 激動 难过 難過 伤心 傷心 悲伤 悲傷 生气 生氣
    愤怒 憤怒 惊讶 驚訝 惊喜 驚喜 震惊 害怕 恐惧 紧张 緊張 担心 擔心 害羞 尴尬 尷尬 疑惑 困惑 好奇
    得意 骄傲 委屈 失望 失落 无奈 無奈 平静 平靜 冷静 温柔 溫柔 严肃 嚴肅 认真 認真 调皮 俏皮 撒娇
    撒嬌 关心 关切 期待 感动 疲惫 厌恶 中性 热情 神秘 抱歉 不好意思 小声 小聲 轻声 輕聲 低声 低聲
    大声 大聲 悄悄 耳语 低语 柔声""")
CHINESE_GESTURES = _words("""
    笑 叹气 嘆氣 叹息 嘆息 叹了 叹口气 点头 點頭 点点头 点了点头 摇头 搖頭 摇摇头 摇了摇头 歪头 歪頭
    歪着头 低头 低下头 抬头 抬起头 挠头 挠挠头 挠了挠 摸头 摸摸 摸了摸 眨眼 眨眨眼 眨了眨 皱眉 皺眉
    皱了皱 挑眉 耸肩 聳肩 耸耸肩 耸了耸 挥手 揮手 挥挥手 招手 摊手 拍手 鼓掌 拍拍 拍了拍 拥抱 擁抱
    抱抱 抱住 脸红 臉紅 捂脸 捂嘴 呲牙 嘟嘴 撇嘴 吐舌 托腮 比心 鞠躬 哈欠 懒腰 深呼吸 深吸 清嗓 嗓子
    哽咽 抽泣 哭 流泪 想了想 沉思 凑近 看着你 望着你 愣 眼睛一亮""")
"""These make a stage direction of a longer phrase too."""
CHINESE_NOUNS = _words("停顿 停頓 咳嗽 轻咳 沉默 思考 掌声 音乐 玫瑰")
CHINESE_MODIFIERS = _words("""
    微 轻 輕 大 苦 偷 坏 壞 傻 冷 浅 很 非常 有点 有些 十分 略带 地 的 着 著 了 一 下 声 聲 说 說 道
    语气 語氣 片刻 口气 打 伸 个 深 长 哈 嘿 头 睛 清 ， 、""")
CHINESE_WORDS = CHINESE_FEELINGS | CHINESE_GESTURES | CHINESE_NOUNS | CHINESE_MODIFIERS
CHINESE_NARRATION = re.compile(
    rf"(.)了\1|(?:{'|'.join(CHINESE_FEELINGS)}|轻轻|缓缓|慢慢)地|^轻轻|了一[下口眼]|递给你|看向"
)
"""These show a stage direction whose verb is not listed."""
CHINESE_NOTES = re.compile("[请請如若注例即见見详詳除]|可能|建议|包括|笑[话話]")
"""These show a note to the reader."""
