"""A whole run by the real commands: stage by stage, killed again and again, moved, and used."""

import contextlib
import html
import os
import pty
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import sacrebleu
import torch
from experiments import CPU, ROOT, call, environment, results_of, rsl, write_config
from fairseq.data.indexed_dataset import MMapIndexedDataset
from toys import NARROW, token_scores, weights_of

from rsl_fairseq import Translator, UserError
from rsl_fairseq.experiment.execution.locks import try_lock
from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.inference.loading import load_model, load_task
from rsl_fairseq.text.loops import is_looping
from rsl_fairseq.text.readers.lines import read_lines
from rsl_fairseq.text.text_pipeline import TextPipeline

pytestmark = pytest.mark.slow
SCRIPTS = ROOT / "scripts"
METHODS = {
    "rsl": {"own_outputs": "reverse_kl", "reverse_kl": {"form": "robust"}, "models": ["one"]},
    "continued": {"models": ["one"]},
}
MARKUP = '<script>alert("x")</script> {{ 7 * 7 }} &amp;'


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs") / "it's $HOME; {x} *"
    folder.mkdir()
    flags = [*NARROW, "--encoder-layers=1", "--decoder-layers=1"]
    training = {"max_updates": 150, "tokens_per_update": 300, "flags": flags, "dropout": 0.1}
    training |= {"learning_rate": 0.02, "checkpoint_every": 30}
    config = write_config(folder, training=training, methods=METHODS, text={"size": 600})
    for side in ("en", "de"):  # A blank line in a test set keeps its place.
        test = folder / f"synthetic.test.{side}"
        test.write_text(test.read_text().replace("\n", "\n\n", 1).replace(".", f" {MARKUP}"))
    mono = folder / "synthetic.mono.en"
    mono.write_text("\n" + mono.read_text() + (folder / "synthetic.dev.en").read_text())
    return config


@pytest.fixture(scope="module")
def run(config, quickly):
    run = config.with_name("run")
    arguments = config, "--out", run, "--machine", CPU
    call(SCRIPTS / "prepare.sh", *arguments)
    assert not (run / "base").exists()
    assert "no results" in call("rsl", "report", run, check=False)
    call(*quickly, SCRIPTS / "e_step.sh", *arguments)
    assert (run / "rsl/round_1/scores/one.npy").exists() and not (run / "rsl/round_1/one").exists()
    assert "1 empty, 13 in dev or test" in call(*quickly, SCRIPTS / "evaluate.sh", *arguments)
    return run


def training_processes(run):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            training = b"fairseq-train" in (process / "cmdline").read_bytes()
            found += [int(process.name)] * (training and (process / "cwd").resolve() == run)
    return found


def test_killing_anything_at_any_stage_changes_no_score(config, run, tmp_path, quickly):
    out, events = tmp_path / "run", tmp_path / "run/logs/events.log"
    words = ["rsl", "run", config, "--out", out, "--machine", CPU]

    def said(text):
        return lambda: events.exists() and text in events.read_text()

    def saved(pattern):
        return lambda: any(out.glob(f"{pattern}/checkpoints/*/checkpoint_last.pt"))

    for victim, start, reached in [
        ("all", (), said("started  data/vocabulary")),
        ("job", (), saved("base/one")),
        ("all", quickly, said("started  base/one/e_step")),
        ("controller", quickly, said("started  rsl/round_1/one/train")),
        ("all", quickly, said("started  results")),
    ]:
        process = subprocess.Popen([*start, *words], env=environment(), start_new_session=True)
        deadline = time.monotonic() + 600
        while not reached():
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.02)
        targets = {"all": [-process.pid], "controller": [process.pid]}
        for target in targets.get(victim) or training_processes(out):
            os.kill(target, signal.SIGKILL)
        assert process.wait() != 0
    call(*quickly, *words)
    assert results_of(out)["scores"] == results_of(run)["scores"]
    for model in ("base/one", "rsl/round_1/one"):
        both = (weights_of(each / model / "model.pt") for each in (out, run))
        torch.testing.assert_close(*both, rtol=0, atol=0)
    assert "Loaded checkpoint base/" in (out / "logs/base/one/train.log").read_text()
    # The job that outlived its controller was waited for.
    assert events.read_text().count("started  rsl/round_1/one/train") == 1


def test_results_are_sacrebleus_scores_of_the_stored_translations(run):
    results = results_of(run)
    models = [("base", 0, "one"), ("base", 0, "two"), ("rsl", 1, "one"), ("continued", 1, "one")]
    scores = {(s["method"], s["round"], s["model"], s["set"]): s for s in results["scores"]}
    assert results["format"] == 1
    assert set(scores) == {(*model, name) for model in models for name in ("dev", "held_out")}
    translations = list(read_lines(run / "rsl/round_1/one/translations/held_out.txt"))
    references = list(read_lines(run.parent / "synthetic.test.de"))
    assert [bool(line) for line in translations] == [bool(line) for line in references]
    score = scores["rsl", 1, "one", "held_out"]
    assert score["bleu"] == sacrebleu.corpus_bleu(translations, [references]).score > 0
    assert score["chrf"] == sacrebleu.corpus_chrf(translations, [references]).score
    assert "tok:13a" in score["signature"]
    looping = [is_looping(x, [y]) for x, y in zip(translations, references, strict=True)]
    assert score["looping_share"] == pytest.approx(np.mean(looping))
    best = max(models, key=lambda model: scores[(*model, "dev")]["bleu"])
    assert tuple(results["best"].values())[:3] == best
    own = (x for x in results["comparisons"] if x["control_model"] == x["model"])
    gains = {(x["method"], x["control"], x["set"]): x["gain"] for x in own}
    control = scores["continued", 1, "one", "held_out"]
    assert gains["rsl", "continued", "held_out"] == pytest.approx(score["bleu"] - control["bleu"])


def test_peer_scores_belong_to_their_lines(run):
    encode = TextPipeline(run / "data").source.encode
    files = (run.parent / f"synthetic.{name}.en" for name in ("train", "mono"))
    sources = [encode(line) for path in files for line in read_lines(path) if line][:-13]
    stored = MMapIndexedDataset(str(run / "rsl/round_1/pseudo/one"))
    targets = [stored[line].tolist() for line in range(len(stored))]
    peer = load_model(run / "base/two/model.pt", load_task(run / "data"), Hardware())
    wanted = [scores.sum().item() for scores in token_scores(peer, sources, targets)]
    labelled = np.array([len(target) > 1 for target in targets])
    found = np.load(run / "rsl/round_1/scores/one.npy")
    assert labelled.sum() > 20 and np.isnan(found[~labelled]).all()
    assert found[labelled] == pytest.approx(np.array(wanted)[labelled], abs=1e-3)


def test_old_checkpoints_are_pruned_and_tensorboard_has_logs(run):
    kept = {path.name for path in run.glob("base/one/checkpoints/*/*.pt")}
    assert kept == {"average.pt", "checkpoint_last.pt"}
    logs = run.glob("logs/tensorboard/base/one/*/valid/events.out.tfevents.*")
    assert b"nll_loss" in next(logs).read_bytes()


def test_a_copied_run_has_nothing_to_do_and_an_edit_says_what_it_would_redo(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "copy", copy_function=shutil.copyfile)
    assert "0 of" in rsl("run", copy / "config.yaml", "--out", copy)
    assert "to do" not in rsl("status", copy)
    edited = (copy / "config.yaml").read_text().replace("count: 1", "count: 2\n  min_gain: -100")
    edited = edited.replace("beam: 5", "beam: 3")
    (tmp_path / "edited.yaml").write_text(edited)
    planned = rsl("run", tmp_path / "edited.yaml", "--out", copy, "--dry-run")
    reasons = dict(re.findall(r"(.*)/train: (.*)", planned))
    assert set(reasons) == {"rsl/round_1/one", "rsl/round_2/one", "continued/round_2/one"}
    assert reasons["rsl/round_1/one"] == "may run: it depends on what rsl/round_1/pseudo/one writes"
    assert reasons["rsl/round_2/one"] == "will run: it has not been done"


def test_a_second_controller_is_refused(run):
    with (
        try_lock(RunFolder(run).lock_file("controller")),
        pytest.raises(UserError, match="Another"),
    ):
        rsl("run", run / "config.yaml", "--out", run)


def test_the_report_is_one_page_in_which_text_stays_text(run):
    page = (run / "report.html").read_text()
    assert "<script" not in page and MARKUP in html.unescape(page)
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}
    assert page.index("The best model on dev is") < page.index("<h2>")
    assert f"torch {torch.__version__.split('+')[0]}" in page
    assert "\\toprule" in rsl("report", run, "--format", "latex")


def test_a_terminal_gets_a_table(run):
    ours, theirs = pty.openpty()
    subprocess.run(["rsl", "status", run], stdout=theirs, env=environment(), check=True)
    table, bleu = os.read(ours, 9999).decode(), results_of(run)["scores"][0]["bleu"]
    assert re.search(rf"base one .*done .*{bleu:.2f}", table) and "time left" in table


def test_the_best_model_translates_anywhere_as_it_was_scored(run, tmp_path):
    results = results_of(run)
    kept = next(x for x in results["scores"] if results["best"].items() <= x.items())
    translator = Translator(shutil.copytree(run / "best", tmp_path / "model"))
    wanted = list(read_lines(run / kept["folder"] / "translations/held_out.txt"))
    assert translator.translate(read_lines(run.parent / "synthetic.test.en")) == wanted
