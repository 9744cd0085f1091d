"""No line of dev or test reaches training, in any spelling."""

import unicodedata

import pytest
from experiments import PUBLIC, needs_public_data, pair, resolved, rsl, write_config
from hypothesis import given
from hypothesis import strategies as st

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.planning.inputs import inspect_inputs
from rsl_fairseq.storage import read_json, write_lines
from rsl_fairseq.text.cleaning import HeldOut, comparable
from rsl_fairseq.text.readers.corpus import Corpus
from rsl_fairseq.text.readers.lines import read_aligned, read_lines


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ('It\'s "well-known".', "it &apos;s &quot; well @-@ known &quot;"),
        ("It’s „so“ – (really)…", "It´s ``so'' -- -LRB- really -RRB- ..."),
        ("R&D 'x' é", "R &amp; amp ; D & # 39 ; x &#x27; &eacute;"),
        ("They feed.", "▁They fe@@ ed"),
        ("one two", "o\u00adne\u200b\u00a0two\u200f"),
        ("Việt ọ̀", "VIE\u0323\u0302T o \u0323 \u0300"),
        ("你好，ＡＢ１。", "你 好 , ab1"),
        ("ठीक है।", "ठीक है"),
        ("İyi Ţară", "iyi țară"),
    ],
)
def test_spellings_of_one_sentence_are_equal(one, other):
    assert comparable(one) == comparable(other)


@pytest.mark.parametrize(
    "lines",
    [
        "ma má mà mã",
        "schon schön",
        "कल काल कील",
        "ไม ไม่ ไม้",
        "か が",
        "$5 €5 5 6",
        "t+a ta",
        "? ...",
    ],
)
def test_a_letter_or_a_mark_tells_sentences_apart(lines):
    assert len(set(map(comparable, lines.split()))) == len(lines.split())


@given(st.text(st.characters(categories=["L", "M", "N", "P"], exclude_characters="&")))
def test_form_spacing_and_a_full_stop_hide_no_line(text):
    line = f"x{text}"
    assert comparable(unicodedata.normalize("NFD", line) + "\u200b .") == comparable(line)


@needs_public_data
def test_stanfords_tokenized_text_is_found_in_the_raw_test_set():
    def rows(name):
        files = tuple(PUBLIC / "iwslt15" / name.format(code) for code in ("en", "vi"))
        return list(Corpus(files, ("en", "vi")).rows())

    held_out, text = HeldOut(rows("IWSLT15.TED.tst2013.en-vi.{}.xml")), rows("tst2013.{}")
    for side in (0, 1):
        assert [held_out.outcome([row[side]], [side]) for row in text] == ["held_out"] * 1268


def inspected(folder, **changes):
    return inspect_inputs(resolved(write_config(folder, **changes)))


def read_split(folder, split):
    return list(read_aligned(*(folder / name for name in pair(split).values())))


def write_split(folder, split, rows):
    for name, lines in zip(pair(split).values(), zip(*rows, strict=True), strict=True):
        write_lines(folder / name, lines)


def test_a_test_set_that_is_dev_or_whose_reference_is_its_source(tmp_path):
    write_config(tmp_path)
    dev, test = read_split(tmp_path, "dev"), read_split(tmp_path, "test")
    write_split(tmp_path, "again", [(x.upper(), y) for x, y in dev[:0:-1]])
    with pytest.raises(UserError, match=r"test set again .* is the dev set: 12 of its 12"):
        inspected(tmp_path, data__test={"again": pair("again")})
    with pytest.raises(UserError, match="A reference of the set dev is its source"):
        inspected(tmp_path, data__dev__target=["synthetic.dev.de", "synthetic.dev.en"])
    write_split(tmp_path, "test", [*test, dev[0]])
    assert inspected(tmp_path).warnings == [
        "Note: the test set held_out shares sources with dev (1)."
    ]


def test_a_late_test_set_loses_its_shared_lines_and_leaves_training_alone(tmp_path):
    before = inspected(tmp_path)
    train, mono = read_split(tmp_path, "train"), next(read_lines(tmp_path / "synthetic.mono.en"))
    rows = [
        ("New.", "Neu."),
        (train[5][0].lower(), "A"),
        ("B", train[6][1]),
        ("C", "D"),
        (mono, "E"),
    ]
    write_split(tmp_path, "late", rows)
    late = inspected(tmp_path, data__test__late=pair("late") | {"overlap": "drop_from_test"})
    assert late.training == before.training and late.held_out_sets == ["dev", "held_out"]
    assert (late.sets["late"].skipped, late.sets["late"].rows) == ((2, 3, 5), 2)
    assert "late shares lines with the training text (3)" in late.warnings[0]
    corpus = late.sets["late"].corpora[0].to_json()
    rsl("tool", "copy-set", corpus, tmp_path / "v1.2.tsv", "--skip", "2,3,5")
    assert (tmp_path / "v1.2.tsv").read_text() == "New.\tNeu.\nC\tD\n"
    assert read_json(tmp_path / "v1.2.counts.json")["counts"] == {"kept": 2, "in_training": 3}

    early = inspected(tmp_path, data__test__late=pair("late"))
    assert (early.training["train"].rows, early.sets["late"].skipped) == (99, ())
    assert early.held_out_sets == ["dev", "held_out", "late"]
    assert inspected(tmp_path, cleaning__held_out=False).held_out_sets == []
    with pytest.raises(UserError, match="leaves nothing to score"):
        inspected(tmp_path, data__test__late=pair("train") | {"overlap": "drop_from_test"})


def test_a_run_gets_the_checks_of_the_text_pipeline(tmp_path):
    write_lines(tmp_path / "dict", ["a 1"])
    write_lines(tmp_path / "codes", ["a b"])
    names = {"dictionary": "dict", "subwords": "codes"}
    existing = {f"{side}_{key}": x for side in ("source", "target") for key, x in names.items()}
    with pytest.raises(UserError, match="codes is no SentencePiece model"):
        inspected(tmp_path, text={"existing": existing})
    warnings = inspected(tmp_path, text={"existing": existing, "subwords": "bpe"}).warnings
    assert "a perfect model would get only 0.0 BLEU on dev" in warnings[0]
