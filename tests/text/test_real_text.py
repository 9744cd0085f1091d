"""Real text on its way through a model, with functions in the model's place."""

import re
from collections import Counter
from random import Random
from xml.etree import ElementTree

import pytest

from rsl_fairseq.text.dictionary import EOS
from rsl_fairseq.text.placeholders import PLACEHOLDERS
from rsl_fairseq.text.real_text.casing import upper
from rsl_fairseq.text.real_text.markup import Kind, parse
from rsl_fairseq.text.real_text.numbers import values
from rsl_fairseq.text.real_text.translation import LineTranslator
from rsl_fairseq.text.text_pipeline import TextPipeline, TextSettings
from rsl_fairseq.text.vocabulary import learn_vocabulary

WORDS = {
    **{"A": "Un", "a": "un", "dog": "chien", "dogs": "chiens", "red": "rouge", "runs": "court"},
    **{"man": "homme", "sleeps": "dort", "has": "a", "sees": "voit", "and": "et", "I": "je"},
    **{"Paris": "Paris", "in": "dans", "2": "deux", "3": "trois", "4": "4", "ırmak": "nehir"},
}
VALUES = [
    *("https://example.org/a_(b)?c=1&d=%20#e", "www.example.org", "https://example.org/wiki/狗"),
    *("jo.o'neil+x@mail.example.org", "{name}", "{0:>3}", "{}", "{{ user.name }}", "${HOME}"),
    *(
        "%d",
        "%1$s",
        "%(n)s",
        "%.2f",
        "%@",
        "%dx%d",
        "%dpx",
        "$%.2f",
        "%d%%",
        "{n, number}",
        "$PATH",
        "`a. B`",
    ),
    *("<code>x y</code>", "&lt;", "C:\\new\\a.txt", "<https://a.org>"),
]
MARKS = ["😀", "👨‍👩‍👧", "🇩🇪", "1️⃣", "♪", '<img alt="a > B. C"/>', "<!-- a -->", "<ph>&lt;b></ph>"]
NUMBERS = ["4827", "$1,250.75", "-57", "12:45", "٧٧", "A9", "10-15", "66%"]


@pytest.fixture(scope="module", params=["sentencepiece", "bpe"])
def text(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    letters = "".join(map(chr, range(33, 127))) + "éßİı狗在跑。\u200c"
    lines = [" ".join(WORDS), " ".join(WORDS.values()), "Irmak"] * 20 + [" ".join(letters)] * 2
    (folder / "train").write_text("\n".join(lines) + "\n")
    tokenizer = "moses" if request.param == "bpe" else "none"
    settings = TextSettings("en", "fr", tokenizer, tokenizer, request.param)
    learn_vocabulary(folder, settings, [folder / "train"] * 2, 400, True, placeholders=True)
    return TextPipeline(folder)


def search_with(text, model, seen=None):
    """`model` turns a source's text into one translation, or a list of them."""

    def search(sources):
        lines = [text.source.decode(source) for source in sources]
        if seen is not None:
            seen.extend(lines)
        rows = ([row] if isinstance(row, str) else row for row in map(model, lines))
        return [
            [(text.target.encode(x), -1.0 - 50 * at) for at, x in enumerate(row)] for row in rows
        ]

    return search


def french(line):
    """Puts the adjective last, and drops all that it does not know."""
    words = re.findall(r"\w+|[.,]", re.sub(r"red (\w+)", r"\1 red", line))
    known = (WORDS.get(word, word) for word in words if word in WORDS or word in ".,")
    return re.sub(r" ([.,])", r"\1", " ".join(known))


def translated(text, line, model=french, seen=None, **options):
    (row,) = LineTranslator(text, **options).ranked([line], search_with(text, model, seen), 1.0)
    return row[0].text


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        ("A dog runs. A man sleeps.", "Un chien court. Un homme dort."),
        ("<p>A dog</p> <p>A man</p><td> 7 </td>", "<p>Un chien</p> <p>Un homme</p><td> 7 </td>"),
        ("<name>A dog</name><x>A man</x>", "<name>Un chien</name><x>Un homme</x>"),
        ("A dog\tA man<br>A dog\\nA man", "Un chien\tUn homme<br>Un chien\\nUn homme"),
        ("| A dog | 4.5 |", "| Un chien | 4.5 |"),
        ("<script>a dog</script>A dog", "<script>a dog</script>Un chien"),
        ("A <b>red</b> <i>dog</i> runs.", "Un <i>chien</i> <b>rouge</b> court."),
        ("A <b>red dog</b>, a man.", "Un <b>chien rouge</b>, un homme."),
        ("A man sl<b>ee</b>ps.", "Un homme <b>dort</b>."),
        ("<b>A dog runs. A man</b> sleeps.", "<b>Un chien court. Un homme</b> dort."),
        ("A dog runs. <b>A man sleeps.</b>", "Un chien court. <b>Un homme dort.</b>"),
        ("  - A [red dog](a_(b).md) runs.", "  - Un [chien rouge](a_(b).md) court."),
        ("> ## A **red** _dog_", "> ## Un _chien_ **rouge**"),
        (
            "A dog runs 😀. 🇩🇪 A man sleeps. www.a.org",
            "Un chien court 😀. 🇩🇪 Un homme dort. www.a.org",
        ),
        ("A man sees {name}, a dog (www.a.org).", "Un homme voit {name}, un chien (www.a.org)."),
        ("A man has <b>%d</b> dogs.", "Un homme a <b>%d</b> chiens."),
        (
            "A man has {n, plural, =0 {a dog} other {# dogs}}.",
            "Un homme a {n, plural, =0 {un chien} other {# chiens}}.",
        ),
        (
            "{g, select, m {{n, plural, other {A man has # dogs. }}} other {}}",
            "{g, select, m {{n, plural, other {Un homme a # chiens. }}} other {}}",
        ),
        (
            "A man sees &quot;Paris&quot; &amp; a dog.",
            "Un homme voit &quot;Paris&quot; &amp; un chien.",
        ),
        ("A man has 2 dogs.", "Un homme a deux chiens."),
        ("A man has 1,250.75 dogs and 37 dogs.", "Un homme a 1,250.75 chiens et 37 chiens."),
        ("A man has <b>19</b> dogs.", "Un homme a <b>19</b> chiens."),
        ("A RED DOG SEES www.a.org/x IN PARIS.", "UN CHIEN ROUGE VOIT www.a.org/x DANS PARIS."),
        ("A man SEES A DOG in Paris.", "Un homme VOIT UN CHIEN dans Paris."),
        ("A Man Sees a Dog in Paris", "Un homme voit un chien dans Paris"),
        ("\u200eA d\u00adog\u2060 ru\u200bns&shy;&nbsp;in Paris\r\n", "Un chien court dans Paris"),
        ("A dog\nruns", "Un chien court"),
        (" \t", ""),
    ],
)
def test_a_line_comes_through(text, line, wanted):
    assert translated(text, line) == wanted


@pytest.mark.parametrize(
    "line", ["7", "\u200b", "* * *", "0:01,0 --> 0:03,5", " 1\t2  3", "<br/>", "{a}: %d", "😀", "?"]
)
def test_a_line_without_letters_never_reaches_the_model(text, line):
    assert translated(text, line, model=None) == line


@pytest.mark.parametrize(
    "line",
    [
        "A man and I in Paris.",
        "a\u200cb é",
        "狗在 IBM 跑",
        "A man sees NASA in Paris.",
        "Xavier Quill in Paris",
        "Tap Dog in Paris",
        "5 % of us, 100%ig, 20% dogs",
        "a < b and c > d, <3 @home",
        "Lehrer*innen, Maler*innen, snake_case_name [sic] 2 * 3",
    ],
)
def test_plain_text_reaches_the_model_as_it_is(text, line):
    seen = []
    translated(text, line, lambda _: line, seen)
    assert seen == [text.source.decode(text.source.encode(line))]  # Moses respaces some of these.


def test_the_quick_way_for_ordinary_lines_gives_what_the_long_way_does(text):
    draws, words = Random(1), [*WORDS, "Dog", "Man", "Sees", "DOG", "it's", "red-dog,", "runs."]
    lines = [" ".join(draws.choices(words, k=draws.randint(1, 4))) for _ in range(100)]
    quick, long = LineTranslator(text), LineTranslator(text, glossary=[("unused", "x")])
    assert sum(map(quick._is_ordinary, lines)) > 20
    found = [
        [row[0].text for row in x.ranked(lines, search_with(text, french), 1.0)]
        for x in (quick, long)
    ]
    assert found[0] == found[1]


def test_turkish_keeps_its_two_letters_i(text, tmp_path):
    text.copy_to(tmp_path)
    for name in ("dict.en.txt", "subwords.en"):
        (tmp_path / name).rename(tmp_path / name.replace("en", "tr"))
    (tmp_path / "text.json").write_text(
        (tmp_path / "text.json").read_text().replace('"en"', '"tr"')
    )
    seen = []
    translated(TextPipeline(tmp_path), "IRMAK İN IRMAK", seen=seen)
    assert seen == ["Irmak in ırmak"]


@pytest.mark.parametrize(
    ("language", "small", "capitals"),
    [("tr", "iki ırmak", "İKİ IRMAK"), ("el", "σκύλος", "ΣΚΥΛΟΣ"), ("ka", "ძაღლი", "ძაღლი")],
)
def test_capitals_are_those_of_the_language(language, small, capitals):
    assert upper(small, language) == capitals


@pytest.mark.parametrize("value", VALUES)
def test_a_value_ends_before_the_punctuation_around_it(value):
    for frame in ("{}", "See {}.", "See ({}, then", 'A "{}"!', "请看{}。"):
        assert [x.text for x in parse(frame.format(value)) if x.kind is not Kind.TEXT] == [value]


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("1,250.75", "1 250,75", True),
        ("1000", "1.000", True),
        ("37", "٣٧", True),
        ("12/25/2020", "25.12.2020", True),
        ("1.5", "15", False),
        ("0.125", "125", False),
        ("-5", "5", False),
    ],
)
def test_separators_may_change_but_not_a_value(one, other, same):
    assert (sorted(values(one)) == sorted(values(other))) == same


@pytest.mark.parametrize(
    ("line", "hypotheses", "wanted"),
    [
        ("%d dogs", ["chiens", "chiens, %d"], "chiens, %d"),
        ("%s and %d dogs", ["%d et %s chiens"], "%s et %d chiens"),
        ("{a} and {b} dogs", ["{b} et {a} chiens"], "{b} et {a} chiens"),
        ("1,250.5 dogs", ["125 chiens", "1.250,5 chiens"], "1.250,5 chiens"),
        ("a dog, 91", ["un chien, 19"], "un chien, 91"),
        ("A Man Sees Xavier", ["un homme voit xavier"], "un homme voit Xavier"),
        ("a dog in 1.", ["un chien dans."], "un chien dans 1."),
        ("<b>a dog</b>", ["un <i> chien { www.a.org"], "<b>un chien</b>"),
        ("A dog runs. A dog runs.", ["狗在跑。"], "狗在跑。狗在跑。"),
    ],
)
def test_what_the_model_has_right_stands_and_the_rest_is_mended(text, line, hypotheses, wanted):
    assert translated(text, line, lambda _: hypotheses) == wanted


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        ("A dog sees a man.", "Un toutou voit un homme."),
        ("A <b>red dog</b> sees a dog.", "Un <b>setter irlandais</b> voit un toutou."),
        ("A DOG RUNS.", "UN TOUTOU COURT."),
        ("A man sees a zebra.", "Un homme voit un zèbre."),
        ("A man sleeps in Paris.", "Un homme dort dans Paris."),
        ("dog!", "toutou!"),
        ("A man sees Paris 4 and 57 dogs.", "Un homme voit Lutèce 4 et 57 chiens."),
        ("A man sees dogs, www.dog.org", "Un homme voit chiens, www.dog.org"),
    ],
)
def test_a_term_gets_its_target_term(text, line, wanted):
    terms = [("Dog", "toutou"), ("red dog", "setter irlandais"), ("zebra", "zèbre"), ("IN", "X")]
    terms += [("sleeps", "sommeille"), ("sleeps", "dort"), ("Pa\u200bris 4", "Lutèce 4")]
    assert translated(text, line, glossary=terms) == wanted


def test_a_model_that_knows_placeholders_chooses_the_places(text):
    def encoded(codec, *parts):
        pieces = ([x] if x in PLACEHOLDERS else codec.pieces(x) for x in parts)
        return codec.dictionary.ids(piece for each in pieces for piece in each)

    known = {
        ("a man has", "<rsl:x0>", "dogs"): ("<rsl:x0>", "un et dort voit"),
        ("<rsl:g0>", "a man", "</rsl:g0>", "has 4827 dogs"): (
            "<rsl:g0>",
            "et dort",
            "</rsl:g0>",
            "a",
        ),
    }
    known = {tuple(encoded(text.source, *x)): encoded(text.target, *y) for x, y in known.items()}

    def search(sources):
        return [[(known.get(tuple(ids), [EOS]), -1.0)] for ids in sources]

    (row,) = LineTranslator(text, True).ranked(["<b>a man</b> has 4827 dogs"], search, 1.0)
    assert row[0].text == "4827 un <b>et dort</b> voit"


def random_line(draws, spans):
    """Return words with each of `spans` once, and elements that are nested properly."""
    parts = [*draws.choices([*list(WORDS)[:13], "dog.", "A", "狗", "it's,"], k=6), *spans]
    draws.shuffle(parts)
    for tag in draws.sample(["b", "i", "a", "p"], draws.randrange(4)):
        start = draws.randrange(len(parts))
        end = draws.randint(start, len(parts))
        parts[start:end] = [f"<{tag}>{' '.join(parts[start:end])}</{tag}>"]
    line = " ".join(parts)
    return line.replace("dog", "DOG").replace("man", "MAN") if draws.random() < 0.2 else line


@pytest.mark.parametrize("placeholders", [False, True])
def test_whatever_the_model_writes_the_protected_parts_and_the_line_count_hold(text, placeholders):
    draws, symbols = Random(1), len(text.target.dictionary.symbols)
    junk = [*VALUES, *MARKS, *WORDS.values(), "<b>", "</i>", "<", "/x", ".", "狗", "58", "(", "**"]

    def search(sources):
        def hypothesis(source):
            ids = text.target.encode(" ".join(draws.choices(junk, k=draws.randrange(5))))[:-1]
            ids += draws.choice([[], source[:-1], source[-2::-1]])
            for _ in range(draws.randrange(5)):
                ids.insert(draws.randint(0, len(ids)), symbols - draws.randint(1, 12))
            return [*ids, EOS], -1.0

        return [[hypothesis(source)] for source in sources]

    wanted = [draws.sample([*VALUES, *MARKS, *NUMBERS], draws.randint(1, 5)) for _ in range(150)]
    lines = [random_line(draws, spans) for spans in wanted]
    translator = LineTranslator(text, placeholders, glossary=[("sleeps", "roupille")])
    for line, spans, (found,) in zip(
        lines, wanted, translator.ranked(lines, search, 1.0), strict=True
    ):
        assert protected(found.text) == protected(line) or not protected(line), (line, found.text)
        assert all(re.sub(r"^[$A]|%$", "", x) in found.text for x in spans if x in NUMBERS), (
            line,
            found.text,
        )
        assert found.text.lower().count("roupille") >= line.count("sleeps")
        ElementTree.fromstring(f"<x>{''.join(re.findall('</?[biap]>', found.text))}</x>")


def protected(line):
    spans = (span.text for span in parse(line) if span.kind is not Kind.TEXT)
    return Counter(x for x in spans if not x.endswith(" "))  # But for a bullet.


def test_the_model_never_gets_more_than_it_takes_of_a_very_long_line(text):
    seen = []
    found = translated(text, "a <b>dog</b> has 77 dogs and " * 80, seen=seen)
    assert found.count("<b>chien</b>") == found.count("77") == found.count("chiens") == 80
    assert max(len(text.source.pieces(line)) for line in seen) <= 250
