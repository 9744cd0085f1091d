"""The files of `rsl export-labels`, as other programs and `rsl corpus` read them."""

import csv
from pathlib import Path

import openpyxl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rsl_fairseq import UserError
from rsl_fairseq.labels.exporting import choose_format, write_table
from rsl_fairseq.text.language.forms import tidy
from rsl_fairseq.text.readers.corpus import Corpus

HEADER = "en", "de", "teacher", "score"
PARTS = ['"', '""', *" ,;|\\'ä猫\x01", "word", "=1+1", "#N/A", "007", "_x0041_", "sep=;"]
LINES = st.lists(st.sampled_from(PARTS), min_size=1, max_size=4).map("".join).map(tidy).filter(bool)


@pytest.mark.parametrize("format", ["tsv", "csv", "xlsx"])
@settings(max_examples=25)
@given(st.lists(st.tuples(LINES, LINES), min_size=1, max_size=4), st.sampled_from([None, -1.5]))
@example([('"Hi', "Hallo"), ("Bye", 'Tschüss"')], None)
@example([('"Hi"', '"Hallo"')], 0.0)
def test_any_text_reads_back_exactly(tmp_path_factory, format, pairs, score):
    path = tmp_path_factory.mktemp("table") / f"labels.{format}"
    write_table(path, choose_format(path, None), HEADER, [(*x, "one", score) for x in pairs])
    assert list(Corpus((path,), HEADER[:2]).rows()) == pairs
    if format != "xlsx":
        with path.open(newline="", encoding="utf-8") as file:
            rows = csv.DictReader(file, dialect="excel-tab" if format == "tsv" else "excel")
            assert [(row["en"], row["de"]) for row in rows] == pairs


def test_a_workbook_has_text_cells_and_numeric_scores(tmp_path):
    write_table(tmp_path / "a.xlsx", "xlsx", HEADER, [("=1+1", "#N/A", "007", 0.5)])
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active[2]
    assert [x.value for x in cells] == ["=1+1", "#N/A", "007", 0.5]
    assert [x.data_type for x in cells] == list("sssn")
    with pytest.raises(UserError, match="too long for a cell"):
        write_table(tmp_path / "b.xlsx", "xlsx", HEADER, [("a" * 2**15, "b", "c", None)])
    assert [path.name for path in tmp_path.iterdir()] == ["a.xlsx"]


def test_text_files_hold_the_lines_as_they_are_and_replace_nothing(tmp_path):
    paths = write_table(tmp_path / "a.de-en", "text", HEADER, [('"a', "b,", "one", 0.0)])
    assert [path.read_text() for path in paths] == ['"a\n', "b,\n", "one\n", "0.0000\n"]
    with pytest.raises(UserError, match=r"a\.de-en\.en exists"):
        write_table(tmp_path / "a.de-en", "text", HEADER, [])


def test_the_format_follows_the_name_or_is_refused():
    names = {"a.CSV": "csv", "a.xlsx": "xlsx", "a": "text", "train.en-de": "text"}
    assert {name: choose_format(Path(name), None) for name in names} == names
    assert choose_format(Path("a.txt"), "tsv") == "tsv"
    for name, format in {"a.tmx": None, "a.tsv.gz": None, "a.xls": None, "a.csv": "xlsx"}.items():
        with pytest.raises(UserError, match=r"cannot be written|does not suit"):
            choose_format(Path(name), format)
