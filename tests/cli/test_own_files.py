"""`rsl init` and `rsl demo` leak nothing from a user's files, and write over none."""

import os

import pytest
from experiments import rsl

from rsl_fairseq import UserError
from rsl_fairseq.cli.demo_corpus.files import write_experiment
from rsl_fairseq.text.cleaning import comparable
from rsl_fairseq.text.readers.lines import read_lines


@pytest.fixture
def init(tmp_path, monkeypatch):
    """On a bitext that has each of its sources in three spellings."""
    monkeypatch.chdir(tmp_path)
    forms = "Dog {}.", "dog {}", "Dog {} !"
    rows = (f"{x.format(n)}\tHund {n} {at}\n" for n in range(100) for at, x in enumerate(forms))
    (tmp_path / "all.tsv").write_text("".join(rows))
    return lambda name, *words: rsl("init", "all.tsv", "--langs", "en-de", "--out", name, *words)


def sources(path):
    return set(map(comparable, read_lines(path)))


def test_init_shows_the_first_pairs_and_splits_whatever_the_spelling(init, tmp_path):
    assert "all.tsv:\n  en: Dog 0.\n  de: Hund 0 0\n" in init("a.yaml")
    assert len(sources(tmp_path / "a.dev.en.txt") | sources(tmp_path / "a.test.en.txt")) == 30


def test_init_takes_nothing_from_a_set_that_it_is_given(init, tmp_path):
    init("a.yaml")
    dev = "--dev", "a.dev.en.txt", "--dev", "a.dev.de.txt"
    init("b.yaml", *dev)
    assert len(sources(tmp_path / "b.test.en.txt") - sources(tmp_path / "a.dev.en.txt")) == 15
    with pytest.raises(UserError, match="is the dev set"):
        init("c.yaml", *dev, "--test", dev[1], "--test", dev[3])


@pytest.mark.parametrize(("source", "wanted"), [(0o600, 0o600), (0o440, 0o640), (0o777, 0o644)])
def test_split_files_are_no_more_open_than_their_source(init, tmp_path, source, wanted):
    (tmp_path / "all.tsv").chmod(source)
    usual = os.umask(0o022)
    try:
        init("a.yaml")
    finally:
        os.umask(usual)
    assert [path.stat().st_mode & 0o777 for path in tmp_path.glob("a.*.txt")] == [wanted] * 4


def test_the_demo_keeps_edits_and_restores_what_is_deleted(tmp_path):
    config, dev = write_experiment(tmp_path), tmp_path / "synthetic.dev.de"
    edited, original = (config, tmp_path / "synthetic.mono.en"), dev.read_text()
    for path in edited:
        path.write_text("mine")
    dev.unlink()
    write_experiment(tmp_path)
    assert [path.read_text() for path in (*edited, dev)] == ["mine", "mine", original]
