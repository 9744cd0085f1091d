import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rsl_fairseq.text.sentences import split_sentences


@pytest.mark.parametrize(
    ("language", "gap", "sentences"),
    [
        ("en", " ", ["Mr. Smith met Dr. J. Doe in the U.S. Army.", '"Why?"', "It was 3.5 km."]),
        ("en", " ", ["See https://a.org/X.Y?Z.", "Use Node.JS in 1990.", "No."]),
        ("en", " ", ['"A dog runs.', 'A man sleeps."', "(It rains.", "We read.)", "It's ok."]),
        ("en", " ", ['"Why?" he asked... and left.', "1. Go home. 42"]),
        ("en", " ", ["Q. Is it $5 incl. tax?", "Yes."]),
        ("en", " ", ["a dog runs.", "a man sleeps."]),
        ("en", " ", ["A DOG RUNS.", "I SAW MR. SMITH."]),
        ("en", "", ["A dog runs.", "The man sleeps."]),
        ("deu", " ", ["Am 3. Mai bzw. Juni kam der 2. Mann.", "„Es regnet!“", "»Gut.«", "Ja."]),
        ("fr", " ", ["« Il pleut. »", "Ça va ?", "Oui."]),
        ("es", " ", ["Es el 85.º aniversario, mmm..., sí.", "¿Qué?", "¡Hola!"]),
        ("zh", "", ["狗在跑。", "猫呢？", "「下雨了！」", "“读３．１４本书。”", "好!", "走"]),
        ("hi", " ", ["बारिश है।", "हम घर पर हैं।"]),
        ("ar", " ", ["هل تمطر؟", "نبقى في البيت."]),
        ("el", " ", ["Τι κάνεις;", "Καλά."]),
        ("hch", " ", ["Ne p+ta.", "'Ik+ ki."]),
        ("en", " ", ["* * *"]),
        ("en", " ", []),
    ],
)
def test_a_paragraph_is_cut_at_the_ends_of_its_sentences(language, gap, sentences):
    assert split_sentences(gap.join(sentences), language) == sentences


def test_a_paragraph_of_many_stretches_has_the_same_sentences():
    sentences = ["Dr. Doe has a dog 😀.", "It runs!"] * 500
    assert split_sentences(" ".join(sentences), "en") == sentences


@settings(derandomize=True)
@given(st.text("aB .!。\"'(»)1\n😀狗", max_size=40))
def test_nothing_but_white_space_is_lost(line):
    assert "".join("".join(split_sentences(line, "en")).split()) == "".join(line.split())
