"""One run from what fairseq's own tools made, with a file of paraphrases and flags for decoding."""

import json
import shutil
from argparse import Namespace
from itertools import pairwise

import numpy as np
import pytest
import torch
from data_bins import fairseq_ids, preprocess
from experiments import resolved, results_of, rsl, write_config
from toys import run_fairseq, training_arguments

from rsl_fairseq import Translator, UserError
from rsl_fairseq.cli.checks.models import check_outside_models
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.execution.controller import Controller
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.inference.model_folder import DecodingSettings
from rsl_fairseq.inference.text_search import TextSearch
from rsl_fairseq.labels import shards
from rsl_fairseq.storage import write_lines
from rsl_fairseq.text.readers.lines import read_lines
from rsl_fairseq.text.segmented import with_subwords
from rsl_fairseq.text.text_pipeline import TextPipeline
from rsl_fairseq.training.data.mixture_files import _log_probabilities

SHORTEST = 10  # subwords
CONFIG = {
    "data": {"bin": "bin", "mono_source": "mono/bin/train.en-de.en.bin"},
    "text": {"existing": {"source_subwords": "codes", "target_subwords": "codes"}},
    "models": {
        "old": {"checkpoint": "published.pt"},
        "new": {"checkpoint": "new/checkpoint_last.pt"},
    },
    "decoding": {"beam": 2, "flags": f"--no-repeat-ngram-size 2 --min-len={SHORTEST}"},
    "cleaning": {"pseudo": False},
    "training": {"tokens_per_update": 300},
    "rounds": {"closing_share": 0, "selector": "random", "training": {"max_updates": 2}},
    "rounds__training__consistency": {"file": "mine.tsv", "filters": {"similarity": 0}},
    "methods": ["rsl"],
}


@pytest.fixture(scope="module")
def folder(release_1, tmp_path_factory):
    """A data-bin with fastBPE's codes, a stock model as fairseq publishes them, and one of ours."""
    folder, stored = tmp_path_factory.mktemp("own"), release_1 / "models/hybrid"
    merges = (stored / "subwords.en").read_text().splitlines()[1:]
    write_lines(folder / "codes", (f"{merge} 7" for merge in merges))
    write_lines(
        folder / "dict", ["<unk> 1 #fairseq:overwrite", *read_lines(stored / "dict.en.txt")]
    )
    codec = TextPipeline(stored).source

    def split(name, language, count):
        lines = list(read_lines(release_1 / f"synthetic.{name}.{language}"))[:count]
        return [" ".join(codec.pieces(line)) for line in lines]

    sizes = {"train": ("train", 40), "valid": ("dev", 6), "test": ("test", 3)}
    splits = {x: [split(name, "en", n), split(name, "de", n)] for x, (name, n) in sizes.items()}
    for train, test in zip(splits["train"], splits["test"], strict=True):
        train.insert(0, test[0])
    data = preprocess(folder, splits, "--srcdict", folder / "dict", "--joined-dictionary")
    mono = {"train": [[splits["valid"][0][0], *split("mono", "en", 5)]]}
    preprocess(folder / "mono", mono, "--only-source", "--srcdict", folder / "dict")
    for path in (data / "dict.en.txt", data / "dict.de.txt", folder / "mono/bin/dict.en.txt"):
        shutil.copy(folder / "dict", path)  # fairseq-preprocess's copy lacks the overwrite flag.
    small = [
        f"--{x}-{y}" for x in ("encoder", "decoder") for y in ("layers=1", "attention-heads=2")
    ]
    for name, arch, *more in [
        ("old", "transformer"),
        ("new", "rsl_dynamicconv", "--direction=r2l"),
    ]:
        arguments = *training_arguments(folder / name, arch, 40), *small, *more
        run_fairseq("train", data, *arguments, "-s", "en", "-t", "de", "--disable-validation")
    state = torch.load(folder / "old/checkpoint_last.pt")
    published = {"args": state["cfg"]["model"], "model": state["model"]}
    torch.save(published, folder / "published.pt", _use_new_zipfile_serialization=False)
    sources = list(read_lines(release_1 / "synthetic.train.en"))
    write_lines(folder / "mine.tsv", ["Not there.\tNor here.", f"{sources[7]}\tSo {sources[7]}"])
    return folder


@pytest.fixture(scope="module")
def run(folder, run_here):
    run_here(write_config(folder, **CONFIG), folder / "run")
    return folder / "run"


@pytest.mark.slow
def test_the_models_see_the_data_bins_ids_without_held_out_lines(folder, run):
    for name in ("train.en-de.en", "train.en-de.de"):
        assert fairseq_ids(run / "data" / name) == fairseq_ids(folder / "bin" / name)[1:]
    mono = fairseq_ids(folder / "mono/bin/train.en-de.en")
    assert fairseq_ids(run / "data/unlabelled.en-de.en")[40:] == mono[1:]


@pytest.mark.slow
def test_scores_are_of_raw_text(release_1, run):
    wanted = list(read_lines(release_1 / "synthetic.test.de"))[:3]
    assert [
        x.split("\t")[1] for x in (run / "data/sets/test.tsv").read_text().splitlines()
    ] == wanted
    scored = {(x["method"], x["model"]) for x in results_of(run)["scores"] if x["set"] == "test"}
    assert scored == {(method, model) for method in ("base", "rsl") for model in ("old", "new")}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["old", "new"])
def test_checkpoints_translate_raw_text_as_fairseq_does_their_data_bin(
    release_1, folder, run, name
):
    settings = DecodingSettings.load(model := run / "base" / name)
    flags = "--beam", 2, "--lenpen", settings.length_penalty, "--batch-size", 1
    flags += "--max-len-a", settings.max_length_ratio, "--max-len-b", 10, "--results-path", folder
    flags += "--no-repeat-ngram-size", 2, "--min-len", SHORTEST, "-s", "en", "-t", "de"
    flags += "--task", "rsl_translation"
    flags += "--min-length-ratio", settings.options.get("min_length_ratio", 0)
    # With a stock model, fairseq would block no n-grams.
    flags += "--path", model / "model.pt" if name == "old" else folder / "new/checkpoint_last.pt"
    run_fairseq("generate", folder / "bin", *flags)
    lines = sorted((folder / "generate-test.txt").read_text().splitlines())
    codec = TextPipeline(model).target
    pieces = [line.split("\t")[2].split() for line in lines if line.startswith("H-")]
    wanted = [codec.decode(codec.dictionary.ids(each)) for each in pieces]
    assert list(read_lines(model / "translations/test.txt")) == wanted
    sources = list(read_lines(release_1 / "synthetic.test.en"))[:3]
    assert Translator(model).translate(sources) == wanted
    assert "last_optimizer_state" not in torch.load(model / "model.pt")


@pytest.mark.slow
def test_the_e_step_searches_with_the_flags_too(run):
    labels = [x for name in ("old", "new") for x in fairseq_ids(run / "rsl/round_1/pseudo" / name)]
    labels = [line for line in labels if len(line) > 1]
    assert len(labels) > 20
    assert min(map(len, labels)) == SHORTEST + 1
    assert all(len(set(pairwise(line))) == len(line) - 1 for line in labels)
    assert json.loads((run / "best/decoding.json").read_text())["format"] == 2


@pytest.mark.slow
def test_a_paraphrase_finds_its_source_after_cleaning(folder, run):
    (prefix,) = run.glob("data/paraphrases/file_*/train.bin")
    found = list(map(TextPipeline(run / "data").source.decode, fairseq_ids(prefix.with_suffix(""))))
    wanted = (folder / "mine.tsv").read_text().splitlines()[1].split("\t")[1]
    assert found == [""] * 7 + [wanted] + [""] * 32


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"models__new__direction": "l2r"}, "is an rsl_dynamicconv_micro, r2l. Leave out arch"),
        ({"models__old__arch": "rsl_convs2s_big"}, "is an rsl_transformer_micro, l2r"),
        ({"models__old__checkpoint": "codes"}, "codes is no whole checkpoint"),
        ({"models__old__checkpoint": "lstm.pt"}, "lstm.pt is a lstm: no architecture of"),
        ({"models__old__checkpoint": "short.pt"}, "Set text.max_length to 63"),
        ({"models__old__checkpoint": "other.pt"}, "trained with other dictionaries"),
    ],
)
def test_a_checkpoint_that_cannot_fit_is_refused(folder, changes, message):
    torch.save({"args": Namespace(arch="lstm")}, folder / "lstm.pt")
    torch.save(
        {"args": Namespace(arch="transformer", max_source_positions=64)}, folder / "short.pt"
    )
    state = torch.load(folder / "new/checkpoint_last.pt")
    state["model"]["dictionary_hash"] += 1
    torch.save(state, folder / "other.pt")
    with pytest.raises(UserError, match=message):
        controller = Controller(write_config(folder, **CONFIG | changes), folder / "x", Machine())
        check_outside_models(controller.experiment, controller.steps)


@pytest.mark.slow
def test_checkpoints_are_checked_without_their_codes_too(folder):
    changes = {"text": {}, "rounds__training__consistency": False}
    controller = Controller(write_config(folder, **CONFIG | changes), folder / "x", Machine())
    check_outside_models(controller.experiment, controller.steps)
    assert controller.inputs.ceilings == {"dev": 100, "test": 100}


def test_a_model_without_codes_translates_given_subwords_of_any_length(release_1, tmp_path):
    model = shutil.copytree(release_1 / "models/hybrid", tmp_path / "model")
    settings, line = (
        DecodingSettings(1, 1.0, 0.1, 20),
        next(read_lines(release_1 / "synthetic.dev.en")),
    )
    wanted = TextSearch(model, settings, Hardware()).translate([line])
    subwords = " ".join(TextPipeline(model).source.pieces(line))
    write_lines(model / "subwords.en", [])
    lines = [with_subwords("x", subwords), with_subwords("x", " ".join([subwords] * 40))]
    found = TextSearch(model, settings, Hardware()).translate(lines)
    assert found[:1] == wanted and found[1]


def test_a_folder_without_flags_stays_of_format_1(tmp_path):
    DecodingSettings(5, 1.0, 2, 10).save(tmp_path)
    stored = json.loads((tmp_path / "decoding.json").read_text())
    assert stored["format"] == 1 and "options" not in stored


def paraphrase_steps(folder, name):
    config = write_config(folder, training__consistency={"file": name})
    steps = Controller(config, folder / "run", Machine()).steps
    return [(x.name, x.settings) for x in steps if x.name.startswith("data/paraphrases/")]


def test_a_file_of_paraphrases_counts_by_its_content(tmp_path):
    write_config(tmp_path)
    source = next(read_lines(tmp_path / "synthetic.train.en"))
    files = {"a": f"{source}\tOne.", "b": f"{source}\tOne.", "c": f"{source}\tTwo.", "d": "x\ty"}
    for name, line in files.items():
        write_lines(tmp_path / name, [line])
    first, same, other = (paraphrase_steps(tmp_path, name) for name in "abc")
    assert first == same != other
    with pytest.raises(UserError, match="has a paraphrase of no source in the training text"):
        paraphrase_steps(tmp_path, "d")


def test_a_method_may_replace_the_file_by_another_augmentation(tmp_path):
    methods = {"rsl": {"training": {"consistency": {"augmentation": "swap"}}}, "continued": {}}
    config = write_config(tmp_path, training__consistency={"file": "a"}, methods=methods)
    terms = [resolved(config).methods[x].models["one"].schedule.consistency for x in methods]
    assert [(x.augmentation, x.file) for x in terms] == [("swap", None), ("file", tmp_path / "a")]


def test_a_hypothesis_at_the_models_own_limit_is_cut(release_1, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TextPipeline(release_1 / "models/hybrid").copy_to(tmp_path / "data")
    torch.save({"cfg": {"model": {"max_target_positions": 4}}}, "model.pt")
    write_lines(tmp_path / "fault.txt", [])
    write_lines(tmp_path / "work/generate-new.txt", ["H-0\t-1\ta b", "H-0\t-1\ta b d"])
    shards.write_sources(tmp_path / "in.gz", [shards.Source("x", [5, 2])])
    found = []
    monkeypatch.setattr(shards.TeacherShard, "complete", lambda _, rows: found.extend(rows[0]))
    options = "--language en --fault fault.txt --max-len-a 2 --max-len-b 10 --setup x"
    rsl("tool", "collect", "in.gz", "out.gz", "work", *options.split())
    assert [each.rejection for each in found] == ["", "cut"]


def test_peer_scores_above_zero_are_refused(tmp_path):
    np.save(path := tmp_path / "m.npy", [-3.0, np.nan, 0.0, 2.5])
    with pytest.raises(ValueError, match=r"has 2.5 for line 4. --peer-scores takes"):
        _log_probabilities(str(path))
