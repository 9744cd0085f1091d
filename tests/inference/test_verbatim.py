"""URLs, e-mail addresses, tags and placeholders in text to translate, and its sentences."""

from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsl_fairseq import Translator, UserError
from rsl_fairseq.inference.calibration import Hypothesis
from rsl_fairseq.inference.long_lines import split_sentences
from rsl_fairseq.inference.verbatim import is_kept, verbatim_spans, with_spans

SPANS = [
    *("https://example.org/a_(b)?c=1&d=%20#e", "www.example.org", "https://example.org/wiki/狗"),
    *("jo.o'neil+x@mail.example.org", "<b>", "</b>", "<br/>", '<a href="x. Y">', "<ph id='1' />"),
    *("{name}", "{0:>3}", "{}", "{{ user.name }}", "${HOME}", "%d", "%1$s", "%(n)s", "%.2f", "%@"),
]
DOG = "The dog helps my cat."


@pytest.mark.parametrize("span", SPANS)
def test_a_span_ends_before_the_punctuation_around_it(span):
    for frame in ("{}", "See {}.", "See ({}), then", 'A "{}"!', "请看{}。"):
        assert verbatim_spans(frame.format(span)) == [span]


@pytest.mark.parametrize(
    "line", ["5 % of us, 100%ig, 20% dogs", "a < b and c > d", "<3 <unk> @home", "Awww.So {a b}"]
)
def test_ordinary_text_has_no_spans(line):
    assert verbatim_spans(line) == []


@pytest.mark.parametrize(
    ("source", "rest", "wanted"),
    [
        ("A <b>dog</b> runs.", "Ein Hund rennt.", "Ein <b>Hund</b> rennt."),
        ("<p>A dog.</p>", "Ein Hund.", "<p>Ein Hund.</p>"),
        ("Hello {name}, come in.", "Hallo, komm rein.", "Hallo {name}, komm rein."),
        ("I see %d dogs.", "Ich sehe Hunde.", "Ich sehe %d Hunde."),
        ("Go to https://a.org/x.", "Geh zu.", "Geh zu https://a.org/x."),
        ("Write to a@b.org now", "Schreib an c@d.org jetzt", "Schreib an a@b.org jetzt"),
        ("A <b>dog</b> runs.", "狗在跑。", "狗<b>在</b>跑。"),
        ("{a}: %d", "", "{a}: %d"),
    ],
)
def test_spans_are_put_back_in_their_places(source, rest, wanted):
    assert with_spans(source, rest) == wanted


WORDS = st.sampled_from(["dog", "a,", "runs.", "狗", "/x", "(", "-", "it's", "3"])


@given(
    st.lists(WORDS | st.sampled_from(SPANS), min_size=1, max_size=12).map(" ".join),
    st.lists(WORDS | st.sampled_from(SPANS), max_size=8).map(" ".join),
)
def test_each_span_comes_through_once_whatever_the_model_says(source, translation):
    if verbatim_spans(source):
        assert verbatim_spans(with_spans(source, translation)) == verbatim_spans(source)


def test_only_named_spans_may_change_places():
    assert is_kept("{a} of {b}", "{b} {a}")
    assert not any(is_kept("%s of %d", text) for text in ("%d %s", "%s %d %d", "%s"))


@pytest.mark.parametrize(
    "sentences",
    [
        ["Mr. Smith met Dr. J. Doe in the U.S. Army.", '"Why?"', "It was 3.5 km, e.g. a walk."],
        ["See https://a.org/X.Y?Z.", '<a title="A. B">Then</a> go in 1990.', "No."],
        [""],
    ],
)
def test_a_paragraph_is_cut_at_the_ends_of_its_sentences(sentences):
    assert split_sentences(" ".join(sentences), "en") == sentences


def test_sentences_of_other_languages():
    assert split_sentences("狗在跑。猫呢？", "zh") == ["狗在跑。", "猫呢？"]
    assert split_sentences("Am 3. Mai bzw. Juni. Gut.", "deu") == ["Am 3. Mai bzw. Juni.", "Gut."]


def test_a_translator_keeps_spans_and_the_translation_of_the_rest(release_1):
    translator = Translator(release_1 / "run/best")
    (plain,) = translator.translate([DOG])
    sources = [f"The dog {span} helps my cat." for span in SPANS]
    for span, row in zip(SPANS, translator.nbest(sources, 2), strict=True):
        assert [each.text.count(span) for each in row] == [1, 1]
        assert row[0].text.replace(span, " ").split() == plain.split()
    assert translator.translate(["", "<br/>", DOG]) == ["", "<br/>", plain]


def test_a_model_that_copies_a_span_chooses_its_place(release_1):
    translator = Translator(release_1 / "run/best")
    row = [Hypothesis(text, -1, 3) for text in ("Hunde: %d", "Hunde", "%d Hunde")]
    with mock.patch.object(translator._search, "_as_searched", return_value=[row]):
        assert [x.text for x in translator.nbest(["%d dogs"], 3)[0]] == ["Hunde: %d", "%d Hunde"]


def test_a_paragraph_gets_the_translations_of_its_sentences(release_1):
    sentences = (release_1 / "synthetic.test.en").read_text().splitlines()[:3]
    wanted = " ".join(Translator(release_1 / "run/best").translate(sentences))
    translator = Translator(release_1 / "run/best", split_sentences=True)
    assert translator.translate([" ".join(sentences), ""]) == [wanted, ""]


def test_the_beam_size_reaches_the_search(release_1):
    translator = Translator(release_1 / "run/best", beam=7)
    task = translator._search.task
    with mock.patch.object(task, "build_generator", wraps=task.build_generator) as build:
        translator.translate([DOG])
    assert build.call_args.args[1].beam == 7
    with pytest.raises(UserError, match="beam size must be from 1 to 100, not 0"):
        Translator(release_1 / "run/best", beam=0)
