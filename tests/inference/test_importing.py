"""A stock checkpoint is taken only with its own languages, dictionaries and subwords."""

import random
import shutil

import pytest
from experiments import write_config

from rsl_fairseq import UserError
from rsl_fairseq.cli.checks.models import check_outside_models
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.execution.controller import Controller
from rsl_fairseq.inference.conversion.exporting import write_stock
from rsl_fairseq.inference.conversion.fit import check_fit
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.inference.loading import load_model, load_task
from rsl_fairseq.text.text_pipeline import TextPipeline, TextSettings
from rsl_fairseq.text.vocabulary import learn_vocabulary


@pytest.fixture
def folder(release_1, tmp_path):
    TextPipeline(release_1 / "run/base/one").copy_to(tmp_path / "old")
    return tmp_path / "old"


@pytest.fixture
def stock(release_1, folder):
    def write(source="en", target="de"):
        model = load_model(release_1 / "run/base/one/model.pt", load_task(folder), Hardware())
        write_stock(model, folder / "stock.pt", source, target)
        return folder / "stock.pt"

    return write


@pytest.fixture
def pairs(release_1):
    sides = ((release_1 / f"synthetic.dev.{x}").read_text().splitlines() for x in ("en", "de"))
    return list(zip(*sides, strict=True))


@pytest.mark.parametrize("names", [("en", "de"), ("eng", "deu"), ("src", "tgt"), (None, None)])
def test_a_model_passes_with_its_own_files(stock, folder, pairs, names):
    check_fit(stock(*names), folder, pairs)


@pytest.mark.parametrize("names", [("de", "en"), ("deu", "eng"), ("fr", "en-US")])
def test_the_opposite_pair_is_refused_by_its_names(stock, folder, pairs, names):
    with pytest.raises(UserError, match=f"translates from {names[0]} to {names[1]}, but"):
        check_fit(stock(*names), folder, pairs)


def test_the_opposite_pair_is_refused_without_names(stock, folder, pairs):
    with pytest.raises(UserError, match="does not translate the dev set"):
        check_fit(stock("src", "tgt"), folder, [pair[::-1] for pair in pairs])


def test_another_dictionary_of_the_same_size_is_refused(stock, folder, pairs):
    checkpoint, symbols = stock(), (folder / "dict.en.txt").read_text().splitlines(keepends=True)
    random.Random(0).shuffle(symbols)
    for language in ("en", "de"):
        (folder / f"dict.{language}.txt").write_text("".join(symbols))
    with pytest.raises(UserError, match="does not translate the dev set"):
        check_fit(checkpoint, folder, pairs)


def test_another_models_subwords_are_refused(release_1, stock, folder, pairs, tmp_path):
    checkpoint, bitext = stock(), [release_1 / f"synthetic.train.{x}" for x in ("en", "de")]
    learn_vocabulary(tmp_path / "other", TextSettings.load(folder), bitext, 200, True)
    for language in ("en", "de"):
        shutil.copy(tmp_path / f"other/subwords.{language}", folder)
    with pytest.raises(UserError, match="source_subwords and source_dictionary are not of one"):
        check_fit(checkpoint, folder, pairs)


def test_bpe_codes_are_matched_with_their_dictionary_too(release_1, pairs, tmp_path, monkeypatch):
    folder = shutil.copytree(release_1 / "models/hybrid", tmp_path / "model")
    model = load_model(folder / "model.pt", load_task(folder), Hardware())
    monkeypatch.setattr("rsl_fairseq.inference.conversion.fit.convert", lambda *_: (model, {}))
    check_fit(folder / "model.pt", folder, pairs)
    for codes in folder.glob("subwords.*"):
        codes.write_text("".join(codes.read_text().splitlines(keepends=True)[:200]))
    with pytest.raises(UserError, match="are not of one model"):
        check_fit(folder / "model.pt", folder, pairs)


def test_a_run_makes_the_check_before_any_work(stock, tmp_path):
    existing = {
        f"{side}_{kind}": f"old/{name.format(language)}"
        for side, language in {"source": "en", "target": "de"}.items()
        for kind, name in {"dictionary": "dict.{}.txt", "subwords": "subwords.{}"}.items()
    }
    model = {"arch": "rsl_transformer_micro", "checkpoint": str(stock())}
    config = write_config(tmp_path, text={"existing": existing}, models__stock=model)
    controller = Controller(config, tmp_path / "run", Machine())
    check_outside_models(controller.experiment, controller.steps)
    stock("de", "en")
    with pytest.raises(UserError, match="translates from de to en"):
        check_outside_models(controller.experiment, controller.steps)
