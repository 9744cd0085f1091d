"""A whole run by the real commands: stage by stage, killed once, moved, and used."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import sacrebleu
from experiments import write_config
from fairseq.data.indexed_dataset import MMapIndexedDataset
from toys import NARROW, token_scores

from rsl_fairseq.corpus.text_pipeline import TextPipeline
from rsl_fairseq.inference.loading import Hardware, load_model
from rsl_fairseq.pipeline.locks import try_lock
from rsl_fairseq.pipeline.run_folder import RunFolder
from rsl_fairseq.readers.lines import read_lines

SCRIPTS = Path(__file__).parent.parent / "scripts"
RSL = [sys.executable, "-m", "rsl_fairseq"]
METHODS = {
    "rsl": {"own_outputs": "reverse_kl"},
    "continued": {"models": ["one"], "closing_share": 0},
    "self_training": {"models": ["one"], "closing_share": 0},
}


def call(*words, stdin="", check=True):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    result = subprocess.run(
        list(map(str, words)),
        input=stdin.encode(),
        capture_output=True,
        env=os.environ | {"PATH": path},
    )
    output = (result.stdout + result.stderr * (not check)).decode()
    assert (result.returncode == 0) == check, output + result.stderr.decode()
    return output


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs") / "it's $HOME; {x} *"
    folder.mkdir()
    training = {"max_updates": 150, "tokens_per_update": 300, "flags": NARROW, "dropout": 0}
    config = write_config(folder, training=training, methods=METHODS, text={"size": 600})
    # A blank line in a test set keeps its place.
    for side in ("en", "de"):
        test = folder / f"synthetic.test.{side}"
        test.write_text(test.read_text().replace("\n", "\n\n", 1))
    mono = folder / "synthetic.mono.en"
    mono.write_text("\n" + mono.read_text())
    run = folder / "run"
    arguments = [config, "--out", run, "--machine", SCRIPTS.parent / "configs/machines/cpu.yaml"]
    call(SCRIPTS / "prepare.sh", *arguments)
    assert not (run / "base").exists()

    first = subprocess.Popen([*RSL, "run", *arguments], start_new_session=True)
    try:
        deadline = time.monotonic() + 600
        while not any(run.glob("base/*/checkpoints/*/checkpoint_last.pt")):
            assert first.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)
    finally:
        os.killpg(first.pid, signal.SIGKILL)
        first.wait()
    assert "no results" in call(*RSL, "report", run, check=False)

    call(SCRIPTS / "e_step.sh", *arguments)
    assert (run / "rsl/round_1/scores/one.npy").exists() and not (run / "rsl/round_1/one").exists()
    assert "Left out of unlabelled: 1 empty" in call(SCRIPTS / "evaluate.sh", *arguments)
    return run


def test_the_killed_training_resumed_and_stopped_at_its_update(run):
    logs = [(run / f"logs/base/{model}/train.log").read_text() for model in ("one", "two")]
    assert any("Loaded checkpoint base/" in log for log in logs)
    assert all("num_updates: 150 >= max_update: 150" in log for log in logs)


def test_results_are_sacrebleus_scores_of_the_stored_translations(run):
    results = json.loads((run / "results.json").read_text())
    models = [("base", 0, "one"), ("base", 0, "two"), ("rsl", 1, "one"), ("rsl", 1, "two")]
    models += [("continued", 1, "one"), ("self_training", 1, "one")]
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
    best = max(models, key=lambda model: scores[(*model, "dev")]["bleu"])
    assert tuple(results["best"].values()) == best


def test_peer_scores_belong_to_their_lines(run):
    files = (run.parent / f"synthetic.{name}.en" for name in ("train", "mono"))
    encode = TextPipeline(run / "data").source.encode
    sources = [encode(line) for path in files for line in read_lines(path) if line]
    stored = MMapIndexedDataset(str(run / "rsl/round_1/pseudo/one"))
    targets = [stored[line].tolist() for line in range(len(stored))]
    peer, _ = load_model(run / "base/two/model.pt", run / "data", "en", "de", Hardware())
    wanted = [scores.sum().item() for scores in token_scores(peer, sources, targets)]
    assert np.load(run / "rsl/round_1/scores/one.npy") == pytest.approx(wanted, abs=1e-3)


def test_a_copied_run_has_nothing_to_do_until_a_round_is_added(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "copy", copy_function=shutil.copyfile)
    assert call(*RSL, "run", copy / "config.yaml", "--out", copy).startswith("0 of")
    assert "to do" not in call(*RSL, "status", copy)
    longer = (copy / "config.yaml").read_text().replace("count: 1", "count: 2")
    (tmp_path / "longer.yaml").write_text(longer)
    planned = call(*RSL, "run", tmp_path / "longer.yaml", "--out", copy, "--dry-run").splitlines()
    trainings = [line for line in planned if line.startswith("# ") and line.endswith("/train")]
    assert len(trainings) == 4 and all("round_2" in line for line in trainings)


def test_the_best_model_translates_anywhere_line_for_line(run, tmp_path):
    best = json.loads((run / "results.json").read_text())["best"]
    folder = "base" if best["method"] == "base" else f"{best['method']}/round_1"
    wanted = list(read_lines(run / folder / best["model"] / "translations/held_out.txt"))
    text = "\ufeff" + (run.parent / "synthetic.test.en").read_text().replace("\n", "\r\n")
    text += "The dog. " * 400 + "\n" + "x" * 1500
    output = call(*RSL, "translate", shutil.copytree(run / "best", tmp_path / "model"), stdin=text)
    *lines, long, unbroken = output.removesuffix("\n").split("\n")
    assert lines == wanted
    assert long and unbroken


def test_a_second_controller_is_refused(run):
    with try_lock(RunFolder(run).lock_file("controller")):
        assert "Another `rsl run`" in call(
            *RSL, "run", run / "config.yaml", "--out", run, check=False
        )


def test_corpus_prints_pairs_and_errors_have_no_traceback(tmp_path):
    (tmp_path / "a").write_bytes(b"a\rb\n\nc\td\n")
    (tmp_path / "b").write_bytes(b"x\ny\nz")
    assert (
        call(*RSL, "corpus", "--langs", "en-de", tmp_path / "a", tmp_path / "b")
        == "a b\tx\nc d\tz\n"
    )
    error = call(*RSL, "corpus", "--langs", "en-de", tmp_path / "a", tmp_path / "c", check=False)
    assert error == f"Error: {tmp_path / 'c'} does not exist.\n"


def test_multi30k_with_a_wrong_checksum_is_refused(tmp_path):
    for line in read_lines(SCRIPTS / "multi30k.sha256"):
        (path := tmp_path / line.split()[1]).parent.mkdir(exist_ok=True)
        path.write_text("something else")
    assert "FAILED" in call(SCRIPTS / "fetch_multi30k.sh", tmp_path, tmp_path / "out", check=False)
    assert not (tmp_path / "out").exists()
