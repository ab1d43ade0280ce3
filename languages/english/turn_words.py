"""The English words that matter for turn-taking."""

import re

from ..turn_words import HUMS, OKAY, TurnWords, ends_in, holds, only

_ASSENT = f"{OKAY} yea yep yup yes ya right alright all_right sure exactly good great"
_WAIT = "wait hold_on hang_on hold_up (?:just_)?(?:a|one|1)_(?:sec|second|moment|minute)"
_WAIT += " let_me_(?:think|see|check|look) let's_see"
TURN_WORDS = TurnWords(
    backchannel=only(f"{HUMS} {_ASSENT} i_see got_it cool nice wow true thanks"),
    assent=holds(_ASSENT),
    objection=holds("stop wait no hold pause sorry what why but wrong excuse actually quiet"),
    courtesy=holds("please me it that oh hey"),
    asks_for_floor=re.compile(
        f"(?=.*{holds(_WAIT).pattern})"
        + only(f"{HUMS} {_WAIT} {OKAY} yes no sorry please just give_me").pattern
    ),
    hesitation=ends_in("u+[hm]+ er+m?"),
    digit=re.compile(r"\d|\b(?:zero|oh|one|two|three|four|five|six|seven|eight|nine|double)\b"),
)
