"""The English words that matter for turn-taking."""

import re

from ..turn_words import HUMS, OKAY, TurnWords, ends_in, holds, only

_ASSENT = f"{OKAY} yea yep yup yes ya right alright all_right sure exactly good great"
_WAIT = "wait hold_on hang_on hold_up (?:just_)?(?:a|one|1)_(?:sec|second|moment|minute)"
_WAIT += " let_me_(?:think|see|check|look) let's_see"
_WH = "what(?:'s)? which where(?:'s)? when who(?:'s)? how why"
TURN_WORDS = TurnWords(
    backchannel=only(f"{HUMS} {_ASSENT} i_see got_it cool nice wow true thanks"),
    assent=holds(_ASSENT),
    okay=only("ok okay alright all_right"),
    objection=holds("stop wait no hold pause sorry what why but wrong excuse actually quiet"),
    whole_reply=only(
        f"""{_ASSENT} no stop thanks thank_you bye goodbye you_too
        (?:yes|yeah)_(?:i|it|we|they|he|she)_(?:is|are|was|can|will|would|have|has)"""
    ),
    sign_off=ends_in(
        r"""thanks thank_you(?:_very_much|_so_much)? bye goodbye you_too have_a_\w+_(?:day|night)
        that(?:'s|_is|_was|'ll_be|_will_be)_(?:all|it|everything)(?:_for_today|_for_now)?"""
    ),
    asks_for_floor=re.compile(
        f"(?=.*{holds(_WAIT).pattern})"
        + only(f"{HUMS} {_WAIT} {OKAY} yes no sorry please just give_me").pattern
    ),
    preface=only(f"{HUMS} hi hello hey so well actually sorry i'm_sorry excuse_me okay_so"),
    introduction=re.compile(r"\b(?:my name is|my name's|(?:hi|hello) this is)(?: \w+){1,2}$"),
    name=holds("name who(?:'s)?"),
    never_last=ends_in(
        """u+[hm]+ er+m? a an the and or but because if than my your our their its very i i'm i'd
        i'll i've we're they're it's there's that's let's whether although unless into"""
    ),
    seldom_last=ends_in(
        r"""to of for with from about at in on by as that is are was were be has had will would
        can could should some any which when where how what who so actually
        get know find need want like have take make please_\w+ (?:tell|send|give|show)_me"""
    ),
    request=holds(
        f"""{_WH} (?:can|could|would|will|do|did|are|is|shall|may)_(?:you|i|we|there)
        anything_else (?:tell|give)_me spell please_(?:say|repeat|read)"""
    ),
    open_question=re.compile(
        holds(f"{_WH} (?:tell|give)_me repeat spell").pattern + "(?! about| are you)"
    ),
    invitation=holds("(?:can|may)_i_(?:help|assist|do_for)"),
    dictation=holds(
        "numbers?(?!_of) digits code zip postcode pin address you_live e_?mail spell(?:ed|ing|t)?"
    ),
    digit=re.compile(r"\d|\b(?:zero|oh|one|two|three|four|five|six|seven|eight|nine|double)\b"),
)
