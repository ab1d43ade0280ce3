from voxline.agent.turns.endpointing import Endpointer, Patience
from voxline.agent.turns.thresholds import MS


def waits_ms(endpointer):
    return [endpointer.wait(odds) // MS for odds in (-6, -2, 2)]


def with_patience(**patience):
    (endpointer := Endpointer()).patience = Patience(**patience)
    return endpointer


def test_a_client_moves_the_balance():
    assert waits_ms(with_patience(eagerness="high")) == [156, 426, 1650]
    assert waits_ms(Endpointer()) == waits_ms(with_patience(eagerness="medium")) == [260, 711, 2750]
    assert waits_ms(with_patience(silence_ms=200)) == [200, 498, 1925]
    assert waits_ms(with_patience(silence_ms=2000)) == [2000, 2000, 4125]


def test_low_eagerness_leaves_a_learner_3_s_but_only_where_more_is_likely():
    finished, _, unfinished = waits_ms(with_patience(eagerness="low"))
    assert finished < 500 and unfinished > 3500


def test_a_hesitation_lengthens_the_wait_of_its_own_turn():
    (endpointer := Endpointer()).note_pause(450 * MS)
    assert waits_ms(endpointer) == [417, 1011, 3050]
    endpointer.note_turn_end()
    assert waits_ms(endpointer) == waits_ms(Endpointer())


def test_a_caller_who_has_paused_for_3_s_is_given_that_again_where_it_is_in_doubt():
    (endpointer := Endpointer()).note_pause(3000 * MS)
    endpointer.note_turn_end()
    assert waits_ms(endpointer) == [260, 711, 3600]
