"""A tool that was given a GPU fails if it cannot use it."""

import shutil

import pytest
from experiments import rsl

from rsl_fairseq import UserError
from rsl_fairseq.labels.shards import write_sources
from rsl_fairseq.labels.teachers.file import FileTeacher

GPU = "--device", "cuda", "--precision", "fp16", "--batch-tokens", 512
TEACH = "teach", '{"file": "pairs.tsv"}', "shard.gz", "out.gz", "--setup", "any"


@pytest.fixture(autouse=True)
def _in_a_run_without_gpus(release_1, tmp_path, monkeypatch):
    shutil.copytree(release_1 / "run/base/one", tmp_path / "data")
    write_sources(tmp_path / "shard.gz", [])
    (tmp_path / "pairs.tsv").write_text("A dog.\tEin Hund.\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [TEACH, ("paraphrase", "train", "out", "{}", "--seed", 1), ("translate-sets", "data")],
    ids=lambda words: words[0],
)
def test_it_does_not_go_on_without_its_gpu(words, monkeypatch):
    monkeypatch.setattr(FileTeacher, "device", True)
    with pytest.raises(UserError, match="torch sees none"):
        rsl("tool", *words, *GPU)


def test_a_teacher_that_runs_no_model_needs_none(tmp_path):
    rsl("tool", *TEACH, *GPU)
    assert (tmp_path / "out.gz").exists()
