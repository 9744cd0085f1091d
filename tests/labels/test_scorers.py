"""Scorers of the table, as a run's step calls them."""

import shlex
from pathlib import Path

import numpy as np
import pytest
from experiments import rsl

from rsl_fairseq import UserError
from rsl_fairseq.labels.candidates import NBestFile
from rsl_fairseq.labels.jobs import HardwareFlags
from rsl_fairseq.labels.scorers import SCORERS, NamedScorer
from rsl_fairseq.labels.shards import Hypothesis, Source, TeacherShard, write_sources
from rsl_fairseq.text.text_pipeline import TextPipeline

CPU = HardwareFlags([], ["--device=cpu", "--precision=fp32", "--batch-tokens=512"])
ROWS = {
    "Pay 1,000.5 in 2 days.": ["1.000,5 in ۲ Tagen.", "1.000,5 in 3 Tagen.", "In 2 Tagen, 2."],
    "Nothing.": [],
    "No number.": ["Keine Zahl."],
}


@pytest.fixture
def job(release_1, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TextPipeline(release_1 / "run/data").copy_to(Path("data"))
    write_sources(Path("in.gz"), sources := [Source(text, [2]) for text in ROWS])
    lists = [[Hypothesis(x, [at, 2], "") for at, x in enumerate(row)] for row in ROWS.values()]
    TeacherShard(Path("a.gz"), sources, "").complete(lists)
    files = [NBestFile("a", 3, Path("a.gz"), outside=True)]
    return NamedScorer("numbers").job(Path("in.gz"), files, True, Path("out.npy"), CPU)


def test_numbers_counts_those_that_are_lost_or_added(job):
    rsl(*shlex.split(job.script)[1:])
    np.testing.assert_equal(np.load("out.npy"), [[0, -2, -4], [np.nan] * 3, [0, np.nan, np.nan]])
    assert "numbers" in job.settings and not job.device


def test_a_score_that_is_not_finite_is_refused(job, monkeypatch):
    monkeypatch.setattr(SCORERS["numbers"], "score", lambda _, pairs: [np.nan] * len(pairs))
    with pytest.raises(UserError, match="scores by Numbers are not finite"):
        rsl(*shlex.split(job.script)[1:])
