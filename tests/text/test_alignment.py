"""A bitext with one side shifted against the other."""

import random
import re

import pytest
from experiments import PUBLIC, needs_public_data, resolved, write_config

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.planning.inputs import inspect_inputs
from rsl_fairseq.text.alignment import ShiftFinder
from rsl_fairseq.text.readers.corpus import Corpus

REAL = {
    "multi30k/task1/train.{}.gz": ("en", "de"),
    "multi30k/task1/val.{}.gz": ("en", "de"),
    "americasnlp/train.{}.gz": ("es", "hch"),
    "americasnlp/dev.{}.gz": ("es", "hch"),
    "americasnlp/test.{}.gz": ("es", "hch"),
    "wmt14/newstest2014.en-de.{}": ("en", "de"),
    "formats/newstest2016-enfi.{}": ("en", "fi"),
    "iwslt15/tst2013.{}": ("en", "vi"),
    "tatoeba/cmn-eng.tsv.gz": ("en", "zh"),
}


ORDERS = [
    lambda row: len(row[0]) + len(row[1]),
    lambda row: (len(row[0].split()) + len(row[1].split()), len(row[0])),
    lambda row: (-len(row[0]) - len(row[1]), len(row[1])),
    lambda row: len(row[0]) - len(row[1]),
    lambda row: len(row[0]) / max(len(row[1]), 1),
    lambda row: max(len(row[0]), len(row[1])),
    lambda row: len(row[0]),
    lambda row: row[1],
]


def pairs(count, seed=0):
    draw = random.Random(seed)
    lengths = [draw.randint(2, 30) for _ in range(count)]
    return [
        ("dog " * n + str(at), "Hund " * draw.randint(n, 2 * n)) for at, n in enumerate(lengths)
    ]


def shifted(rows, start, lines):
    """From pair `start` on, each translation is `lines` further down."""
    sources, targets = map(list, zip(*rows, strict=True))
    rest = targets[start - 1 :]
    return list(zip(sources, targets[: start - 1] + rest[-lines:] + rest[:-lines], strict=True))


def watched(rows):
    finder = ShiftFinder("train.en")
    for row in rows:
        finder.see(row)
    finder.finding()
    return finder


@pytest.mark.parametrize("seed", range(20))
def test_a_shift_is_found_with_its_place_and_size(seed):
    draw = random.Random(seed)
    start, lines = draw.randint(1, 1500), draw.choice([-10, -2, -1, 1, 2, 10])
    assert watched(pairs(2050, seed)).finding() is None
    found = watched(shifted(pairs(2050, seed), start, lines)).first
    assert found.lines == lines and abs(found.start - start) <= 15


def test_a_short_shifted_stretch_is_only_a_warning():
    warning, is_serious = watched(shifted(pairs(4000), 3801, -1)).finding()
    assert not is_serious
    assert re.search(r"pair 3,[78]\d\d on.* 1 line further up. About 200 of the 4,000", warning)


@pytest.mark.parametrize("rows", [[], [("a", "b")] * 500, [("", "")] * 500, pairs(30)])
def test_text_without_evidence_passes(rows):
    assert watched(rows).finding() is None


@pytest.mark.parametrize("key", ORDERS)
@pytest.mark.parametrize("count", [150, 400, 2000])
def test_sorted_text_is_not_shifted(key, count):
    assert not any(watched(sorted(pairs(count, seed), key=key)).first for seed in range(3))


@pytest.mark.parametrize("lines", [1, -3, 10])
def test_a_misplaced_paragraph_is_no_shift(lines):
    rows = [list(row) for row in pairs(400)]
    rows[100][0], rows[100 + lines][1] = "dog " * 5000, "Hund " * 5000
    assert watched(rows).finding() is None


@pytest.mark.parametrize("split", ["train", "dev"])
def test_a_run_refuses_shifted_text_unless_it_is_overruled(tmp_path, split):
    rows = shifted(pairs(600), 1, 1)
    (tmp_path / "shifted.tsv").write_text("".join(f"{x}\t{y}\n" for x, y in rows))
    config = write_config(tmp_path, data__mono_source=[], **{f"data__{split}": "shifted.tsv"})
    with pytest.raises(UserError, match=r"shifted.tsv: the sides are out of step.* further down"):
        inspect_inputs(resolved(config))
    config.write_text(config.read_text() + "cleaning: {refuse_suspect_files: false}")
    assert any("out of step" in each for each in inspect_inputs(resolved(config)).warnings)


@pytest.mark.slow
@needs_public_data
@pytest.mark.parametrize("name", REAL)
def test_real_corpora_pass_until_they_are_shifted(name):
    files = tuple(dict.fromkeys(PUBLIC / name.format(code) for code in REAL[name]))
    rows = list(Corpus(files, REAL[name]).rows())
    assert watched(rows).finding() is None
    if "tatoeba" in name:  # It is sorted by length, which hides a shift.
        random.Random(0).shuffle(rows)
    message, is_serious = watched(shifted(rows, 500, 1)).finding()
    assert is_serious and "1 line further down" in message
    for key in ORDERS:
        assert watched(sorted(rows, key=key)).finding() is None
