"""Names each figure that a report shows, and says what it means. A key is its path in the JSON."""

_LONGEST_PAUSE = "longest pause", "The longest silence inside an answer."
_LATE = "late frames", "The server's 20 ms frames that were missing, or over 40 ms late."
_FIRST_AUDIO = "first audio", "From asking the server to say a new sentence until it is audible."
_TALKED_OVER = "talked over", "Turns in which the agent was audible before the caller had finished."
_WAIT = "From the end of the caller's speech until the answer is audible"
_WAIT_ON_PEOPLE = "voice to voice", f"{_WAIT}, in the turns that were not talked over."

ROUNDS = {
    "connect_ms": ("connect", "From starting the offer until the data channel opens."),
    "first_audio_ms": _FIRST_AUDIO,
    "barge_in_ms": ("barge-in", "From the start of the caller's speech until the agent is silent."),
    "voice_to_voice_ms": ("voice to voice", f"{_WAIT}, after an interruption."),
    "longest_pause_ms": _LONGEST_PAUSE,
    "late_percent": _LATE,
}
CLIPS = {
    "clips.voice_to_voice_ms": _WAIT_ON_PEOPLE,
    "clips.talked_over": _TALKED_OVER,
    "clips.unanswered": ("unanswered", "Turns that got no audible answer within 10 s."),
    "clips.word_errors": (
        "word errors",
        "Words that the transcripts changed, dropped or added, over the words said. "
        "Each digit and each Chinese character counts as a word.",
    ),
    "clips.phrases_heard": ("phrases heard", "Listed phrases that the transcripts hold whole."),
    "clips.cancelled": (
        "interruptions that cancel",
        "Clips labelled as interruptions that ended the reply.",
    ),
    "clips.went_on": (
        "replies that go on",
        "Backchannels and noises after which the reply went on, as it should.",
    ),
    "clips.hole_ms": ("hole", "The longest silence that a clip left in a reply that went on."),
    "clips.spoken_hole_ms": (
        "hole from speech",
        "The hole left by clips that are labelled as speech.",
    ),
    "clips.noise_hole_ms": (
        "hole from noise",
        "The hole left by clips that are labelled as noise.",
    ),
}
LOAD = {
    "capacity": ("capacity", "The most calls at once that the server carried."),
    "load.first_audio_ms": _FIRST_AUDIO,
    "load.voice_to_voice_ms": _WAIT_ON_PEOPLE,
    "load.talked_over": _TALKED_OVER,
    "load.longest_pause_ms": _LONGEST_PAUSE,
    "load.late_percent": _LATE,
}
