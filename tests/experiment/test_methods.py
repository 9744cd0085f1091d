"""Every method in one run, with a stock fairseq checkpoint among its base models."""

import re
import shutil

import pytest
import torch
from experiments import KINDS, results_of, rsl, write_config
from sacrebleu import corpus_chrf
from toys import NARROW, run_fairseq, training_arguments

from rsl_fairseq import Translator, UserError
from rsl_fairseq.storage import read_json
from rsl_fairseq.text.readers.lines import read_lines

pytestmark = pytest.mark.slow
TRIP = {"augmentation": "round_trip", "paraphrases": 2, "filters": {"similarity": 0}}
SWAP = {"augmentation": "swap"}
SETTINGS = {
    "rsl": {
        "models": ["one", "two"],
        "training": {"consistency": SWAP, "back_translation": False},
        "selector": "consensus",
    },
    "rsl_paper": {},
    "self_training": {
        "top_k": 2,
        "pseudo_labels": "diverse_beam",
        "training": {"back_translation": False},
    },
    "consistency": {"from_scratch": True, "training": {"consistency": TRIP}},
    "bt_self_training": {
        "training": {"back_translation": {"search": "noised_beam", "tag": True}},
        "teacher_updates": 0,
        "selector": "random",
    },
    "back_translation": {"training": {"back_translation": {"search": "sampling"}}},
    "bt_rsl": {
        "selector": "rerank",
        "top_k": 2,
        "scorers": ["two", "reverse"],
        "teacher_updates": 2,
    },
    "continued": {"models": ["one", "stock"]},
}
ENSEMBLES = {"alike": ["one", "stock"], "mixed": ["one", "two"]}


@pytest.fixture(scope="module")
def run(tmp_path_factory, run_here):
    folder = tmp_path_factory.mktemp("methods")
    run_here(write_config(folder, text={"size": 600}), folder / "old", "prepare")
    data = folder / "old/data"
    stock = training_arguments(folder / "stock", "transformer", 150)
    sizes = (
        f"--{x}-{y}" for x in ("encoder", "decoder") for y in ("layers=1", "attention-heads=2")
    )
    run_fairseq("train", data, *stock, *sizes, "-s", "en", "-t", "de")
    existing = {
        f"{side}_{kind}": f"old/data/{name.format(language)}"
        for side, language in {"source": "en", "target": "de"}.items()
        for kind, name in {"dictionary": "dict.{}.txt", "subwords": "subwords.{}"}.items()
    }
    shutil.copy(folder / "synthetic.train.de", folder / "mono.de")
    config = write_config(
        folder,
        text={"existing": existing},
        data__mono_target="mono.de",
        data__test={},
        models__one__flags=NARROW,
        models__two__flags=NARROW,
        models__stock={"arch": "rsl_transformer_micro", "checkpoint": "stock/checkpoint_last.pt"},
        training={"max_updates": 120, "tokens_per_update": 300, "checkpoint_every": 30},
        rounds={"closing_share": 0, "training": {"max_updates": 12}},
        methods={kind: {"models": ["one"]} | SETTINGS.get(kind, {}) for kind in KINDS},
        decoding={"beam": 3, "min_length_ratio": 0},
        evaluation={"ensembles": ENSEMBLES, "uncased_tokenized": True},
    )
    run_here(config, folder / "run")
    return folder / "run"


def trained_with(run, method, model="one"):
    (path,) = run.glob(f"{method}/round_1/{model}/checkpoints/*/checkpoint_last.pt")
    return torch.load(path)


def test_each_method_trains_in_its_own_way_for_equal_updates(run):
    states = {kind: trained_with(run, kind) for kind in KINDS}
    assert {state["optimizer_history"][-1]["num_updates"] for state in states.values()} == {12}
    sums = {state["model"]["decoder.norm.weight"].sum().item() for state in states.values()}
    assert len(sums) == len(KINDS)
    criterions = {kind: state["cfg"]["criterion"]["_name"] for kind, state in states.items()}
    special = {"rsl": "consistency", "consistency": "consistency", "ml_nmt": "multi_agent"}
    assert criterions == dict.fromkeys(KINDS, "reciprocal") | special
    reverse = {kind for kind, state in states.items() if state["cfg"]["task"]["back_translations"]}
    assert reverse == {"back_translation", "bt_self_training", "bt_rsl"}


def test_each_gain_stands_beside_its_controls(run):
    found = {(x["method"], x["control"]) for x in results_of(run)["comparisons"]}
    controls = {method: {y for x, y in found if x == method} for method in KINDS}
    more = {results_of(run)["best"]["method"]: set(KINDS)}  # It also meets the strongest controls.
    wanted = {
        "ml_nmt": {"base", "continued", "self_training", "bt_self_training"},
        "bt_rsl": {"base", "continued", "back_translation", "self_training", "bt_self_training"},
        "consistency": {"base", "continued"},  # Though that has another budget.
    }
    for method, names in wanted.items():
        assert names <= controls[method] <= names | more.get(method, set())


def test_labels_are_scored_on_dev_and_a_reranker_weighs_each_scorer(run):
    (entry,) = (each for each in results_of(run)["labels"] if each["method"] == "bt_rsl")
    assert list(entry["teachers"]) == ["l2r_ensemble", "two"] and entry["labels"]["chrf"] > 10
    weights = read_json(run / "bt_rsl/round_1/scores/@weights.json")["weights"]
    assert weights["log p by two"] and weights["log p by reverse"]
    assert "selected by rerank" in rsl("labels", run / "config.yaml", "--out", run)


def test_back_translations_are_in_the_source_language(run):
    english = set((run.parent / "synthetic.train.en").read_text().split())
    lines = list(read_lines(run / "reverse/back_translations/beam.txt"))
    words = " ".join(lines).split()
    assert len(lines) == 101 and sum(word in english for word in words) > 0.7 * len(words) > 0


def test_a_round_trip_is_stored_for_each_source_and_reported(run):
    (table,) = run.glob("data/paraphrases/round_trip_*/train.tsv")
    rows = [line.split("\t") for line in table.read_text().splitlines()]
    assert [row[0] for row in rows] == list(read_lines(run.parent / "synthetic.train.en"))
    counts = read_json(table.with_suffix(".counts.json"))["counts"]
    assert sum(counts.values()) == 202
    assert counts["kept"] == sum(bool(cell) for row in rows for cell in row[1:]) > 0
    assert "Samples from data/paraphrases/round_trip" in (run / "report.html").read_text()


def test_ensembles_are_scored_before_and_after_but_are_never_the_best_model(run):
    results = results_of(run)
    found = {(x["method"], x["model"]) for x in results["scores"] if x["role"] == "ensemble"}
    assert found == {("base", "alike"), ("base", "mixed"), ("rsl", "mixed"), ("continued", "alike")}
    assert results["best"]["model"] not in ENSEMBLES
    assert all("case:lc" in score["uncased_tokenized_signature"] for score in results["scores"])


def test_a_mixed_ensemble_chooses_from_both_directions_lists(run):
    lines = list(read_lines(run.parent / "synthetic.dev.en"))
    lists = (Translator(run / "base" / name).nbest(lines, 3) for name in ("one", "two", "mixed"))
    rows = [[{each.text for each in row} for row in rows] for rows in zip(*lists, strict=True)]
    assert all(mixed <= one | two for one, two, mixed in rows)
    assert any(mixed - one for one, _, mixed in rows) and any(mixed - two for _, two, mixed in rows)


def test_diversity_is_bleu_between_the_models_each_round(run):
    base, *later = results_of(run)["diversity"]
    assert base["models"] == ["one", "stock", "two"]
    assert [round(row[at]) for at, row in enumerate(base["bleu"])] == [100] * 3
    assert base["bleu"][0][2] < 100 and {each["method"] for each in later} == {"rsl", "continued"}


def test_copying_the_source_is_scored(run):
    sources, references = (
        list(read_lines(run.parent / f"synthetic.dev.{x}")) for x in ("en", "de")
    )
    copied = results_of(run)["copying"][0]
    assert copied["set"] == "dev"
    assert copied["chrf"] == pytest.approx(corpus_chrf(sources, [references]).score)


def test_an_imported_checkpoint_scores_as_it_did_and_can_be_tuned(run):
    def scores(path):
        arguments = "--path", path, "--gen-subset", "valid", "--score-reference"
        arguments += "--required-batch-size-multiple", 1
        output = run_fairseq("generate", run / "data", *arguments, "-s", "en", "-t", "de")
        return {line: float(score) for line, score in re.findall(r"H-(\d+)\t(\S+)", output)}

    before = scores(run.parent / "stock/checkpoint_last.pt")
    assert len(before) == 13
    assert scores(run / "base/stock/model.pt") == pytest.approx(before, abs=1e-4)
    assert trained_with(run, "continued", "stock")["cfg"]["model"]["encoder_layers"] == 1


def test_a_right_to_left_transformer_is_refused_for_export(run, tmp_path):
    model = shutil.copytree(run / "base/one", tmp_path / "model")
    words = "--direction", "r2l", "-s", "en", "-t", "de"
    run_fairseq(
        "train", run / "data", *training_arguments(tmp_path, "rsl_transformer_micro", 1), *words
    )
    shutil.copy(tmp_path / "checkpoint_last.pt", model / "model.pt")
    with pytest.raises(UserError, match="is right-to-left"):
        rsl("export", model, "--out", tmp_path / "out", "--check-on", run / "data/text/train.en")
