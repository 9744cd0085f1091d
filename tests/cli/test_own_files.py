"""`rsl init` and `rsl demo` leak nothing from a user's files, and write over none."""

import os

import pytest
from experiments import rsl

from rsl_fairseq import UserError
from rsl_fairseq.cli.demo_corpus.files import write_experiment
from rsl_fairseq.cli.drafting.splitting import hold_out
from rsl_fairseq.cli.drafting.trained_text import TrainedText
from rsl_fairseq.storage import write_lines
from rsl_fairseq.text.cleaning import HeldOut, comparable
from rsl_fairseq.text.readers.corpus import Corpus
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


@pytest.mark.parametrize(("file", "folder"), [(0o600, 0o755), (0o644, 0o700)])
def test_split_files_are_no_more_open_than_their_source(init, tmp_path, file, folder):
    (tmp_path / "all.tsv").chmod(file)
    tmp_path.chmod(folder)
    usual = os.umask(0o022)
    try:
        init("a.yaml")
    finally:
        os.umask(usual)
    assert [path.stat().st_mode & 0o777 for path in tmp_path.glob("a.*.txt")] == [0o600] * 4


@pytest.mark.parametrize("out", ["a.yaml", "new/folder/a [1].yaml"])
def test_a_failed_init_leaves_nothing_behind(init, tmp_path, out):
    (tmp_path / "recipe.yaml").write_text("models: {one: {arch: no_such_thing}}")
    (tmp_path / "a.dev.fr.txt").write_text("mine")
    before = set(tmp_path.rglob("*"))
    with pytest.raises(UserError, match="arch"):
        init(out, "--recipe", "recipe.yaml")
    assert set(tmp_path.rglob("*")) == before


def test_init_takes_dev_and_test_from_pairs_that_pass_the_filters(init, tmp_path):
    with (tmp_path / "all.tsv").open("a") as file:
        file.writelines(f"Open the file {n} now\tOpen the file {n} now\n" for n in range(200))
    assert "200 untranslated copies" in init("a.yaml")
    assert not any("Open" in path.read_text() for path in tmp_path.glob("a.*.txt"))


def run_folder(path, lines, model):
    write_lines(path / "data/text/train.en", lines)
    write_lines(path / "config.yaml", [f"models: {{one: {model}}}"])
    return path / "best"


def test_no_pair_is_held_out_that_a_model_or_its_parent_has_trained_on(tmp_path):
    write_lines(tmp_path / "all.tsv", (f"Dog {n}.\tHund {n}." for n in range(600)))
    corpus = Corpus((tmp_path / "all.tsv",), ("en", "de"))
    parent = run_folder(tmp_path / "parent", (f"dog {n}" for n in range(200)), "{arch: any}")
    lines = [f"Dog {n} ." for n in range(200, 400)]
    trained = TrainedText(run_folder(tmp_path / "child", lines, f"{{from: {parent}}}"))
    parts = hold_out(corpus, 600, ["dev", "test"], HeldOut(), trained)
    numbers = [int(source[4:-1]) for rows in parts.values() for source, _ in rows]
    assert trained.is_complete and len(numbers) == 20 and min(numbers) >= 400

    everything = run_folder(tmp_path / "all", (f"Dog {n}." for n in range(500)), "{arch: any}")
    with pytest.raises(UserError, match="500 that the model has trained on"):
        hold_out(corpus, 600, ["dev"], HeldOut(), TrainedText(everything))


@pytest.mark.parametrize("model", ["{from: /moved/away}", "{checkpoint: old.pt}"])
def test_the_text_of_a_model_outside_its_run_is_unknown(tmp_path, model):
    assert not TrainedText(tmp_path / "model").is_complete
    assert not TrainedText(run_folder(tmp_path / "run", ["Dog."], model)).is_complete


def test_the_demo_keeps_edits_and_restores_what_is_deleted(tmp_path):
    config, dev = write_experiment(tmp_path), tmp_path / "synthetic.dev.de"
    edited, original = (config, tmp_path / "synthetic.mono.en"), dev.read_text()
    for path in edited:
        path.write_text("mine")
    dev.unlink()
    write_experiment(tmp_path)
    assert [path.read_text() for path in (*edited, dev)] == ["mine", "mine", original]
