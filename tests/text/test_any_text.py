"""Text from all of Unicode through each reader, and through subwords and back."""

import json
import time
import unicodedata
from xml.sax.saxutils import escape

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from samples import INPUTS, archive, segments, table, tmx, workbook, xliff_1

from rsl_fairseq.storage import write_lines
from rsl_fairseq.text.language.forms import composed, tidy
from rsl_fairseq.text.language.lossless import lossless_tokenizer
from rsl_fairseq.text.readers.lines import read_lines
from rsl_fairseq.text.text_pipeline import TextPipeline, TextSettings
from rsl_fairseq.text.vocabulary import learn_vocabulary

TRAPS = st.sampled_from(
    [
        *" \"'`\\&<>,;.-?(#@▁▅␣␛￭é好।\u0301\u200d\u200b",
        *("&amp;", "</s>", "@@", "@-@", "␛1", "DOTMULTI", "..."),
    ]
)


def sentences(**characters):
    parts = st.lists(st.characters(codec="utf-8", **characters) | TRAPS, min_size=1, max_size=12)
    return parts.map(lambda each: tidy("".join(each))).filter(lambda x: x and x[0] != "\ufeff")


ANY = sentences(min_codepoint=1)
IN_XML = sentences(min_codepoint=32, exclude_characters="\ufffe\uffff")
HEADER = [("en", "de")]
FORMATS = {
    "text": lambda rows: {f"p.{at}": "\n".join(row[at] for row in rows) for at in (0, 1)},
    "zip": lambda rows: {
        "p.zip": archive(
            {f"p.{x}": "\n".join(row[at] for row in rows) for at, x in enumerate(*HEADER)}
        )
    },
    "tsv": lambda rows: {"p.tsv": "\n".join(map("\t".join, [*HEADER, ('A "b"', "c"), *rows]))},
    "quoted tsv": lambda rows: {"p.tsv": table(HEADER + rows, delimiter="\t", quoting=1)},
    "csv": lambda rows: {"p.csv": table(HEADER + rows)},
    "semicolons": lambda rows: {"p.csv": table(HEADER + rows, delimiter=";")},
    "xlsx": lambda rows: {"p.xlsx": workbook(a=HEADER + [(f" {x}", f" {y}") for x, y in rows])},
    "jsonl": lambda rows: {"p.jsonl": "\n".join(json.dumps({"en": x, "de": y}) for x, y in rows)},
    "tmx": lambda rows: {"p.tmx": tmx(*({"en": escape(x), "de": escape(y)} for x, y in rows))},
    "xliff": lambda rows: {
        "p.xlf": xliff_1(
            "".join(
                f"<trans-unit><source>{escape(x)}</source><target>{escape(y)}</target></trans-unit>"
                for x, y in rows
            )
        )
    },
    "sgm": lambda rows: {f"{at}.sgm": segments(*(row[at] for row in rows)) for at in (0, 1)},
    "xml": lambda rows: {
        f"{at}.xml": segments(*(escape(row[at]) for row in rows)) for at in (0, 1)
    },
}


@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=15)
@given(st.lists(st.tuples(IN_XML, IN_XML), min_size=1, max_size=3))
def test_any_text_comes_out_of_each_format_composed(read, name, rows):
    wanted = [tuple(unicodedata.normalize("NFC", line) for line in row) for row in rows]
    assert read(FORMATS[name](rows), segmented=False)[name == "tsv" :] == wanted


@pytest.mark.parametrize(
    ("name", "language"),
    [("none", "en"), ("jieba", "zh"), *(("moses", code) for code in ("hi", "fr", "cs", "ko"))],
)
@given(line=ANY)
@example(line="a\x01b @-@ c")
@example(line='l’homme n\'a "pas" 1/2 ? 好 好')
def test_a_tokenizer_gives_any_text_back(name, language, line):
    tokenizer = lossless_tokenizer(name, language, "keep")
    assert tokenizer.join(tokenizer.split(line)) == line


def learned(folder, lines, language, subwords):
    write_lines(folder / "text", lines * 2)
    tokenizer = "moses" if subwords == "bpe" else "none"
    text = TextSettings("xx", language, tokenizer, tokenizer, subwords)
    learn_vocabulary(folder, text, [folder / "text"] * 2, 300, joint=True)
    return TextPipeline(folder)


@pytest.mark.parametrize("subwords", ["sentencepiece", "bpe"])
@settings(max_examples=10)
@given(st.lists(ANY, min_size=5, max_size=10))
def test_subwords_give_any_text_back(tmp_path_factory, subwords, lines):
    codec = learned(tmp_path_factory.mktemp("text"), [*lines, "ab"], "my", subwords).target
    assert [codec.decode(codec.encode(line)) for line in lines] == lines


MARKS = [line.split("\t") for line in (INPUTS / "marks.tsv").read_text().splitlines()] + [
    ("my", "ကျွန်တော် ကျောင်းသွားမယ်။"),
    ("lo", "ມື້ນີ້ອາກາດດີ"),
    ("ig", "Ọ̀ bụ̀ ezie na ị̀ bịara?"),
    ("hi", "क्या यह ठीक है? हाँ, ठीक है।"),
    ("ar", "نَعَم، كيف حالك؟"),
    ("de", "Er sagte „ආයුබෝවන්“ und/oder ging."),
]


@pytest.mark.parametrize("subwords", ["sentencepiece", "bpe"])
@pytest.mark.parametrize(("language", "line"), MARKS, ids=[row[0] for row in MARKS])
def test_sentences_with_marks_and_joiners_come_back(tmp_path, subwords, language, line):
    codec = learned(tmp_path, [line], language, subwords).target
    assert codec.decode(codec.encode(line)) == line
    assert all(unicodedata.category(x[0])[0] != "M" for x in codec.tokenizer.split(line).split())


def test_both_unicode_forms_are_one_text(read, tmp_path):
    forms = [list(read_lines(INPUTS / name)) for name in ("composed.vi", "decomposed.vi")]
    assert read({"s": "\n".join(forms[1])}, ("vi",)) == [(line,) for line in forms[0]]
    codec = learned(tmp_path, forms[0], "vi", "sentencepiece").source
    assert codec.encode(forms[1][0]) == codec.encode(forms[0][0])
    assert composed(forms[1][0] * 500) == forms[0][0] * 500


@pytest.mark.slow
def test_long_runs_take_linear_time():
    split = lossless_tokenizer("jieba", "zh", "keep").split
    split("好")
    start = time.process_time()
    assert split("龘" * 100_000).replace(" ", "") == "龘" * 100_000
    assert len(composed("\u0301\u0323" * 100_000)) == 200_000
    assert time.process_time() - start < 10  # Each took minutes.
