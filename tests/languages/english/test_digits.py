import pytest
from hypothesis import given
from hypothesis import strategies as st

from voxline.languages.english import ENGLISH
from voxline.languages.english.numbers import cardinal, digits
from voxline.probe.words import has_phrase

write = ENGLISH.write_numbers

WRITTEN = """
Call five five five, oh one two three. | Call 555-0123.
Call five five five oh one two three please. | Call 5550123 please.
It's four, oh, seven, one. | It's 4071.
Oh seven eight double four triple two. | 07844222.
It ends with double four. | It ends with 44.
It's zero zero seven. | It's 007.
Call 555 oh one two three. | Call 555 0123.
Call one eight hundred five five five one two one two. | Call 18005551212.
Call five five five, twelve thirty four. | Call 555, 1234.
Oh, five five five. | Oh, 555.
Born in nineteen eighty five. | Born in 1985.
It's twenty twenty-six now. | It's 2026 now.
In nineteen oh five or two thousand and five. | In 1905 or 2005.
March third, nineteen eighty-five. | March 3rd, 1985.
March three nineteen eighty five. | March 3, 1985.
It's three fifteen nineteen eighty five. | It's 3 15 1985.
On the twenty first of May. | On the 21st of May.
June twenty second works. | June 22nd works.
At seven thirty p.m. | At 7:30 p.m.
Make it 7 thirty PM. | Make it 7:30 PM.
Come at nine fifteen. | Come at 9:15.
Nine oh five in the morning. | 9:05 in the morning.
By ten o'clock, or at five. | By 10 o'clock, or at 5.
Twenty five dollars and fifty cents. | $25.50.
It was 25 dollars and five cents. | It was $25.05.
Send a hundred and five dollars. | Send $105.
Send twenty five dollars fifty. | Send 25 dollars 50.
Two point five million dollars. | $2.5 million.
About forty two thousand six hundred euros. | About €42,600.
Fifteen percent, or zero point five per cent. | 15%, or 0.5%.
Seven forty two Evergreen Terrace. | 742 Evergreen Terrace.
I live at nine fifteen Main Street. | I live at 915 Main Street.
Two twelve ounce lattes. | Two 12 ounce lattes.
A twenty-one-year-old. | A 21-year-old.
A twenty five second delay. | A 25 second delay.
Option two, please. | Option 2, please.
Room two fourteen. | Room 214.
Five. | 5.
Um, five. | Um, 5.
Nine fifteen. | 9 15.
"""
LEFT = """
One moment. No one has the blue one. Wait a second. First of all, oh, I see.
One or two. May I second that? You may first ask. Which one am I?
Oh one more thing. It's a one-on-one, two-thirds done. The one I want. One's enough.
Thanks a million. Hundreds of them. A few hundred and fifty. Half a million dollars.
Between one hundred and two hundred. In two thousand, five people came.
A thirty second ad. The twenty second delay. Twenty first class stamps.
Five hundred Fifth Avenue. Five five five eight hundred five.
It's three fifty. It costs nineteen ninety nine. One fifty dollars. Fifteen twenty minutes.
Two three days. Open twenty four seven. The nineteen eighties. It's twenty 5.
At one point two of them left. Point five percent. Take one, two, three, or four.
It is two three oh I see. One, two, three, go. It is 2 hundred. It is one 50 dollars.
Call 555-0123 at 7:30 p.m. on March 3rd, 1985 about $25.50, 15%, 1,000 or 1, 2, 3, 4.
"""
PAIRS = [line.split(" | ") for line in WRITTEN.strip().splitlines()]


@pytest.mark.parametrize(("said", "written"), PAIRS)
def test_a_number_is_written_in_digits_once(said, written):
    assert write(said) == written
    assert write(written) == written


@pytest.mark.parametrize("said", LEFT.strip().splitlines())
def test_ordinary_speech_and_doubtful_numbers_are_left(said):
    assert write(said) == said


@given(st.integers(10, 999_999_999_999))
def test_an_amount_keeps_its_value(number):
    written = write(f"Send {cardinal(str(number))} dollars")
    scaled = written.replace(" million", "000000").replace(" billion", "000000000")
    assert scaled.replace(",", "") == f"Send ${number}"


@given(st.text("0123456789", min_size=4, max_size=20), st.sampled_from([" ", ", ", "-"]))
def test_dictated_digits_are_all_kept(number, separator):
    said = digits(number).replace(" ", separator)
    assert write(f"It is {said}, thanks.") == f"It is {number}, thanks."


@pytest.mark.parametrize("phrase", ["eight ounce", "twelve ounce", "two percent milk"])
@pytest.mark.parametrize("lead", ["A", "I'd like two", "A latte,"])
def test_the_scorer_still_finds_a_phrase(lead, phrase):
    assert has_phrase(write(f"{lead} {phrase}, please."), phrase)


@pytest.mark.timeout(60)
@pytest.mark.parametrize("part", ["one ", "one, ", "9", "9,", "hundred and ", "ſix ", " ", "oh "])
def test_long_odd_text_is_left(part):
    assert write(text := part * 50_000) == text


@pytest.mark.parametrize(
    "text",
    [
        "two to three thousand dollars",
        "twenty or twenty five million dollars",
        "June twenty two thousand five",
        "three hundred dollar bills",
        "I live at twelve thirty Oak",
        "The total is twenty fifty",
    ],
)
def test_a_number_with_two_readings_stays_in_words(text):
    assert write(text) == text
