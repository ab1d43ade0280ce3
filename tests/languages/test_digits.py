import pytest

from voxline.languages.known import language_for


@pytest.mark.parametrize(
    ("code", "said", "written"),
    [
        ("da", "Det koster femogtyve kroner.", "Det koster 25 kroner."),
        ("de", "Am zweiundzwanzigsten Mai, zweitausendzwanzig.", "Am 22. Mai, 2020."),
        ("de", "Es ist der zwanzigste.", "Es ist der 20."),
        ("es", "Son ciento veinticinco coma cuarenta euros.", "Son 125,40 euros."),
        ("es", "Es el seis, uno, dos, tres.", "Es el 6, 1, 2, 3."),
        ("fr", "C'est le zéro six douze quatre-vingt-quinze.", "C'est le 06 12 95."),
        ("fr", "Vingt pour cent un an.", "20 pour cent un an."),
        ("fr", "Cinq.", "5."),
        ("it", "Ho trentadue anni.", "Ho 32 anni."),
        ("nl", "Bel een een twee.", "Bel 1 1 2."),
        ("pt", "Em dois mil e vinte.", "Em 2020."),
    ],
)
def test_a_number_is_written_in_digits_once(code, said, written):
    write = language_for(code).write_numbers
    assert write(said) == write(written) == written


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("de", "Gib acht, ein, zwei Tage."),
        ("de", "Eine Million zweihunderttausend."),
        ("es", "Un momento, mil gracias. Son 2 mil."),
        ("fr", "Entre cent et deux cents."),
        ("fr", "Deux virgule cinq millions."),
        ("fr", "Il y en a 2,5 millions."),
        ("it", "Grazie mille, sei un amico."),
        ("ru", "Двадцать пять."),
        ("zh", "二十五"),
        ("fr", ""),
    ],
)
def test_ordinary_speech_and_doubtful_numbers_are_left(code, said):
    assert language_for(code).write_numbers(said) == said
