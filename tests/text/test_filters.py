"""Each filter finds its junk, and keeps what only looks like it."""

import random

import pytest
from invented import SCRIPTS, text

from rsl_fairseq.text.filters import FILTERS
from rsl_fairseq.text.filters.judge import Judge
from rsl_fairseq.text.filters.rules import is_markup, numbers_disagree, repaired, with_verse_ranges
from rsl_fairseq.text.filters.sample import Sample
from rsl_fairseq.text.language.forms import tidy

SOURCE, TARGET, THIRD, FOURTH = ((seed, "latin") for seed in range(4))


def learned(rows, filters=FILTERS):
    return Judge.for_bitext(filters, Sample(rows=rows).rows())


def share(outcomes, *wanted):
    return sum(outcome in wanted for outcome in outcomes) / len(outcomes)


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_fifth_of_junk_is_found_in_any_script(script):
    pairs = text(1000, SOURCE, (1, script))
    junk = {
        "copy": [(source, source) for source, _ in pairs[:50]],
        "swapped": [(target, source) for source, target in pairs[50:100]],
        "misaligned": [(pairs[at][0], pairs[at + 50][1]) for at in range(100, 150)],
        "wrong_language": text(50, THIRD, (3, script.replace("han", "thai")), seed=1),
    }
    judge = learned([*pairs[200:], *(row for rows in junk.values() for row in rows)])
    assert share(judge.outcomes(pairs[200:]), "kept") >= 0.98
    for reason, rows in junk.items():
        assert share(judge.outcomes(rows), reason) >= 0.8, reason


def test_a_clean_corpus_loses_nothing_and_a_small_one_is_not_judged():
    pairs = text(600, SOURCE, TARGET)
    assert share(learned(pairs).outcomes(pairs), "kept") > 0.995
    few = [*pairs[:300], *text(20, THIRD, FOURTH)]
    assert set(learned(few).outcomes(few)) == {"kept"}


def test_a_side_in_two_scripts_stays():
    pairs = text(600, SOURCE, (1, "cyrillic")) + text(150, SOURCE, TARGET, seed=1)
    assert share(learned(pairs).outcomes(pairs[600:]), "kept") > 0.97


def test_monolingual_text_is_judged_by_its_side_of_the_bitext():
    lines = [text(200, language, seed=1) for language in (TARGET, SOURCE, THIRD, (1, "thai"))]
    sample = [*lines[0], *(row for each in lines[1:] for row in each[:20])]
    judge = Judge.for_monolingual(FILTERS, sample, text(500, SOURCE, TARGET), 1)
    assert [round(share(judge.outcomes(each), "kept"), 1) for each in lines] == [1, 0, 0, 0]


@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        *[(x, "kept") for x in ["Firefox", "New York", "1,200", "%S", "OK", "https://a.org/b/c"]],
        *[(x, "kept") for x in ["Ada King Lovelace", "pdf", "東京", "me@example.org", "{0} / {1}"]],
        *[(x, "copy") for x in ["Open", "Open File", "the dog runs home", "我们今天晚上去看电影"]],
    ],
)
def test_names_and_numbers_may_stay_the_same(line, outcome):
    pairs = [(f"Open file {n} in Firefox", f"Datei {n} in Firefox öffnen") for n in range(5)]
    assert learned([*pairs, (line, line)]).outcomes([(line, line)]) == [outcome]


def test_case_and_punctuation_hide_no_copy():
    pair = "The dog runs to the old house.", "the dog runs to the old house !"
    assert learned([pair]).outcomes([pair]) == ["copy"]


@pytest.mark.parametrize(
    ("source", "target", "disagree"),
    [
        ("Take 15 mg.", "Nimm 25 mg.", True),
        ("From 1976 to 1980", "Von 1978 bis 1980", True),
        ("7 dogs", "٩ كلاب", True),
        ("7 dogs", "٧ كلاب", False),
        ("2 dogs", "Zwei Hunde", False),
        ("1,234.5 m", "1 234,5 m", False),
        ("1.5 million", "150万", False),
        ("At 5:30 pm", "Um 17.30 Uhr", False),
        ("On 08/05/2020", "Am 5.8.2020", False),
        ("On August 5, 2020", "2020年8月5日", False),
        ("In the 1930s", "Dans les années 30", False),
        ("9" * 5000, "9" * 5000, False),
    ],
)
def test_numbers(source, target, disagree):
    assert numbers_disagree(source, target) == numbers_disagree(target, source) == disagree


@pytest.mark.parametrize(
    ("row", "is_junk"),
    [
        (["Drink a <b>beer</b> with me.", "Trink ein <B>Bier</B> mit mir."], False),
        (["Drink a beer with me.</p>", "Trink ein Bier mit mir."], True),
        (
            ['<li class="x"><a href="/">Home</a></li>', '<li class="x"><a href="/">Start</a></li>'],
            True,
        ),
        (["A dog.", "@@"], True),
        (["...", "…"], False),
        (["<p>A dog runs through the park.</p>"], True),
        (["<!-- main menu -->"], True),
        (["a:hover { color: red; }"], True),
        (["-----"], True),
        (["If a < b, press <Enter> or {key}; see </s> and <unk>."], False),
    ],
)
def test_markup(row, is_junk):
    assert is_markup(row) == is_junk


def test_a_range_of_verses_goes_whole_unless_both_sides_have_it():
    marker = "<range>"
    rows = [
        ("1", "1"),
        ("2-4", "2"),
        (marker, "3"),
        (marker, "4"),
        ("5-6", "5-6"),
        (marker, marker),
    ]
    rows += [("7", "7-8"), ("8", marker)]
    marked = list(with_verse_ranges(rows))
    assert [row for row, _ in marked] == rows
    assert [row for row, in_range in marked if not in_range] == [("1", "1"), ("5-6", "5-6")]


@pytest.mark.parametrize("encoding", ["sloppy-windows-1252", "latin-1"])
@pytest.mark.parametrize(
    "line",
    ["Grüße für dich", "Il est déjà là", "It’s “fine”", "Привет, мир", "你好，世界", "¿Qué?"],
)
def test_mojibake_is_repaired_and_sound_text_is_not_changed(line, encoding):
    import ftfy.bad_codecs  # noqa: F401

    assert repaired(tidy(line.encode().decode(encoding))) == repaired(line) == line


@pytest.mark.parametrize("seed", range(3))
def test_any_text_gets_a_fate(seed):
    draw, pieces = random.Random(seed), [*"aB1٣ .<>{}字ก\u0301\u200d😀İß", "<b>", "Ã", "\U0010ffff"]
    noise = [tuple("x" + "".join(draw.choices(pieces, k=8)) for _ in "st") for _ in range(550)]
    for rows in (
        noise,
        [(str(n), str(n)) for n in range(550)],
        [(f"{n} a", "b") for n in range(550)],
    ):
        assert len(learned(rows).outcomes([*rows, ("a" * 10**6, "b " * 10**5)])) == 551


def test_a_sample_depends_on_neither_order_nor_repeats():
    rows = [(str(number),) for number in range(500)]
    sample = Sample(20, rows).rows()
    assert len(sample) == 20 and sample == Sample(20, rows[::-1] * 2).rows()


def test_a_stretch_of_doubtful_pairs_is_found_better_than_each_alone():
    """Each of its targets translates only the first word of its source."""
    pairs, others = text(900, SOURCE, TARGET), text(40, TARGET, seed=1)
    for at, (other,) in enumerate(others, 500):
        source, target = pairs[at]
        words = target.split()
        pairs[at] = (
            source,
            " ".join([words[0], *(other.rstrip(".").split() * 3)[1 : len(words)]]) + ".",
        )
    judge = learned(pairs)
    in_order = judge.outcomes(pairs)
    alone = [judge.outcomes([pair])[0] for pair in pairs[500:540]]
    assert share(in_order[500:540], "misaligned") > share(alone, "misaligned") + 0.4
    assert share(in_order[:500] + in_order[540:], "kept") > 0.99
