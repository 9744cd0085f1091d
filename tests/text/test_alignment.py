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
    assert list(finder.watch(rows)) == rows
    return finder


@pytest.mark.parametrize("seed", range(20))
def test_a_shift_is_found_with_its_place_and_size(seed):
    draw = random.Random(seed)
    start, lines = draw.randint(1, 1500), draw.choice([-10, -2, -1, 1, 2, 10])
    assert watched(pairs(2050, seed)).warnings() == []
    found = watched(shifted(pairs(2050, seed), start, lines)).first
    assert found.lines == lines and abs(found.start - start) <= 15


def test_a_short_shifted_stretch_is_only_a_warning():
    (warning,) = watched(shifted(pairs(4000), 3801, -1)).warnings()
    assert re.search(r"pair 3,[78]\d\d on.* 1 line further up. About 200 of the 4,000", warning)


@pytest.mark.parametrize("rows", [[], [("a", "b")] * 500, [("", "")] * 500, pairs(30)])
def test_text_without_evidence_passes(rows):
    assert watched(rows).warnings() == []


@pytest.mark.parametrize("split", ["train", "dev"])
def test_a_run_refuses_shifted_text(tmp_path, split):
    rows = shifted(pairs(600), 1, 1)
    (tmp_path / "shifted.tsv").write_text("".join(f"{x}\t{y}\n" for x, y in rows))
    config = write_config(tmp_path, **{f"data__{split}": "shifted.tsv"})
    with pytest.raises(UserError, match=r"shifted.tsv: the sides are out of step.* further down"):
        inspect_inputs(resolved(config))


@pytest.mark.slow
@needs_public_data
@pytest.mark.parametrize("name", REAL)
def test_real_corpora_pass_until_they_are_shifted(name):
    files = tuple(dict.fromkeys(PUBLIC / name.format(code) for code in REAL[name]))
    rows = list(Corpus(files, REAL[name]).rows())
    assert watched(rows).warnings() == []
    if "tatoeba" in name:  # It is sorted by length, which hides a shift.
        random.Random(0).shuffle(rows)
    with pytest.raises(UserError, match="1 line further down"):
        watched(shifted(rows, 500, 1)).warnings()
