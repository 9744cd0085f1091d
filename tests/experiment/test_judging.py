"""A run that tunes a model folder, beside outside output, another run and a blind test set."""

import re
import shutil

import pytest
import sacrebleu
import torch
from experiments import call, results_of, rsl, tuning_config, write_config

from rsl_fairseq import Translator, UserError
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.execution.controller import Controller
from rsl_fairseq.text.corpus_sizes import corpus_sizes
from rsl_fairseq.text.readers.lines import read_lines

slow = pytest.mark.slow


def lines(path):
    return list(read_lines(path))


@pytest.fixture(scope="module")
def run(tmp_path_factory, small_run, run_here):
    folder = tmp_path_factory.mktemp("judging")
    test = lines(small_run / "synthetic.test.de")
    (folder / "online.de").write_text("\ufeff" + "\r\n".join(x.rpartition(" ")[0] for x in test))
    (folder / "blind.en").write_text("The dog helps my cat.\n\nMy cat sleeps.\n")
    sides = [lines(small_run / f"synthetic.train.{x}") for x in ("en", "de")]
    again = f"{sides[0][0]}\t{sides[1][0]}"
    (folder / "more.tsv").write_text(
        f"{again}\nA house.\tEin Haus.\nA.\t{'Haus ' * 50}\nOld.\tAlt.\n"
    )
    bitext = {"source": "synthetic.train.en", "target": "synthetic.train.de"}
    config = tuning_config(
        small_run,
        folder,
        data__train=[bitext, {"file": "more.tsv", "weight": 4}],
        data__test__blind={"source": "blind.en"},
        evaluation__systems={"online": {"held_out": "online.de"}},
        methods={"rsl": {"models": "two", "selector": "consensus", "own_outputs": "imitate"}},
    )
    run_here(config, folder / "run")
    return folder / "run"


@slow
def test_outside_output_is_scored_and_set_against_the_kept_model(run):
    results, report = results_of(run), rsl("report", run)
    (score,) = (x for x in results["scores"] if x["method"] == "outside")
    output, references = lines(run.parent / "online.de"), lines(run.parent / "synthetic.test.de")
    assert (score["model"], score["set"]) == ("online", "held_out")
    assert score["bleu"] == pytest.approx(sacrebleu.corpus_bleu(output, [references]).score)
    assert re.search(r"On held_out it is .* below the outside system online: significant", report)
    assert "CTranslate2 can run" in report and results["ctranslate2"]["model"] == "one"


@slow
def test_a_set_without_references_is_only_translated(run):
    results = results_of(run)
    wanted = Translator(run / "best", "cpu").translate(lines(run.parent / "blind.en"))
    assert lines(run / results["unscored"]["blind"]) == wanted and wanted[1] == ""
    assert {x["set"] for x in results["scores"]} == {"dev", "held_out"}
    assert results["unscored"]["blind"] in rsl("report", run)


@slow
def test_a_weight_reaches_the_pairs_of_its_corpus_that_cleaning_leaves(run):
    flag = torch.load(run / "rsl/round_1/two/model.pt")["cfg"]["task"]["corpus_weights"]
    assert flag == f"{len(lines(run / 'data/train.en.txt')) - 2}:1.0,2:4.0"


def test_corpora_are_counted_with_or_without_their_duplicates():
    first, second = [("a", "b"), ("", "x"), ("c", "d")], [("a", "b"), ("e", "f")]
    assert corpus_sizes([first, second], [("a", "b"), ("c", "d"), ("e", "f")]) == [2, 1]
    assert corpus_sizes([first, second], [("a", "b"), ("a", "b"), ("e", "f")]) == [1, 2]


@slow
def test_runs_are_compared_on_the_sets_that_have_the_same_text(run, release_1):
    first, second = (x.split("|") for x in rsl("report", release_1 / "run", run).splitlines()[4:6])
    kept = results_of(run)["best"]
    wanted = [x["bleu"] for x in results_of(run)["scores"] if kept.items() <= x.items()]
    assert [float(first[6]), float(second[6])] == [10.27, round(wanted[1], 2)]
    assert float(second[7]) == pytest.approx(wanted[1] - 10.27, abs=0.011) and not first[7].strip()


@slow
def test_exported_labels_are_those_that_the_selector_chose(run, tmp_path):
    rsl("export-labels", run, "--out", tmp_path / "labels.tsv")
    rsl("export-labels", run, "--out", tmp_path / "labels", "--method", "rsl", "--round", 1)
    header, *rows = (x.split("\t") for x in (tmp_path / "labels.tsv").read_text().splitlines())
    assert header == ["en", "de", "teacher", "score"]
    assert [lines(tmp_path / f"labels.{x}") for x in header] == list(
        map(list, zip(*rows, strict=True))
    )
    files = "data/unlabelled.txt", "rsl/round_1/pseudo/one.txt", "rsl/round_1/pseudo/two.txt"
    stored = {
        x: {"one": y, "two": z} for x, y, z in zip(*(lines(run / x) for x in files), strict=True)
    }
    assert [row[0] for row in rows] == [x for x, y in stored.items() if any(y.values())]
    for source, label, teacher, score in rows:
        assert label == stored[source][teacher]
        assert (float(score) > 99.99) == (
            len({x.replace(" ", "") for x in stored[source].values()}) == 1
        )
    assert {row[2] for row in rows} == {"one", "two"}
    pairs = call("rsl", "corpus", "--langs", "en-de", tmp_path / "labels.tsv")
    assert pairs.splitlines() == ["\t".join(row[:2]) for row in rows]
    for words, message in [((), "exists"), (("--round", 2), "It has rsl/round_1/two")]:
        with pytest.raises(UserError, match=message):
            rsl("export-labels", run, "--out", tmp_path / "labels.tsv", *words)


@slow
@pytest.mark.thorough
def test_init_from_a_model_folder_tunes_it_beside_its_row_from_before(
    release_1, tmp_path, run_here
):
    files = [release_1 / f"synthetic.train.{x}" for x in ("en", "de")]
    config = tmp_path / "tune.yaml"
    with pytest.raises(UserError, match="300 that the model has trained on"):
        rsl("init", *files, "--from", release_1 / "run/best", "--out", config)
    model = shutil.copytree(release_1 / "run/best", tmp_path / "model")
    rsl("init", *files, "--from", model, "--out", config, "--updates", 10)
    run_here(config, tmp_path / "run")
    found = {(x["method"], x["updates"]) for x in results_of(tmp_path / "run")["scores"]}
    assert found == {("base", 0), ("tuned", 10)}
    assert "The scores on dev and test may be too high" in rsl("report", tmp_path / "run")


@slow
def test_an_export_prints_no_warning(release_1, tmp_path):
    words = "rsl", "export", release_1 / "run/base/one", "--out", tmp_path / "out"
    output = call("bash", "-c", '"$@" 2>&1', "bash", *words)
    assert output.startswith("Wrote") and len(output.splitlines()) == 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"evaluation__systems": {"x": {"dev": "synthetic.test.de"}}},
            "11 lines but the set dev has 13",
        ),
        ({"evaluation__systems": {"x": {"news": "synthetic.test.de"}}}, "some of dev, held_out"),
        ({"evaluation__systems": {"x": {"dev": "none.de"}}}, "do not exist"),
        ({"data__dev": {"source": "synthetic.dev.en"}}, "give `source` and `target`"),
        ({"data__test__x": {"source": "a.en", "overlap": "drop_from_test"}}, "translated whole"),
        ({"data__train": {"file": "a.tsv", "weight": 0}}, "greater than 0"),
    ],
)
def test_what_cannot_be_scored_is_refused_before_any_work(tmp_path, changes, message):
    with pytest.raises(UserError, match=message):
        Controller(write_config(tmp_path, **changes), tmp_path / "run", Machine())
