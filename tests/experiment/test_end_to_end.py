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
from functools import partial
from pathlib import Path

import ctranslate2
import numpy as np
import pytest
import sacrebleu
import torch
from experiments import CPU, ROOT, call, environment, results_of, rsl, write_config
from fairseq.data.indexed_dataset import MMapIndexedDataset
from toys import NARROW, printed, token_scores, weights_of

from rsl_fairseq import Translator, UserError
from rsl_fairseq.experiment.execution.locks import try_lock
from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.inference.conversion import exporting
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.inference.loading import load_model, load_task
from rsl_fairseq.inference.model_folder import DecodingSettings
from rsl_fairseq.text.readers.lines import read_lines
from rsl_fairseq.text.text_pipeline import TextPipeline

SCRIPTS = ROOT / "scripts"
METHODS = {
    "rsl": {"own_outputs": "reverse_kl", "models": ["one"]},
    "continued": {"models": ["one"]},
}
MARKUP = '<script>alert("x")</script> {{ 7 * 7 }} &amp;'


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs") / "it's $HOME; {x} *"
    folder.mkdir()
    training = {"max_updates": 150, "tokens_per_update": 300, "flags": NARROW, "dropout": 0.1}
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


def test_killing_anything_at_any_stage_changes_no_score(config, run, tmp_path):
    out, events = tmp_path / "run", tmp_path / "run/logs/events.log"
    words = ["rsl", "run", config, "--out", out, "--machine", CPU]

    def said(text):
        return lambda: events.exists() and text in events.read_text()

    def saved(pattern):
        return lambda: any(out.glob(f"{pattern}/checkpoints/*/checkpoint_last.pt"))

    for victim, reached in [
        ("all", said("started  data/vocabulary")),
        ("job", saved("base/one")),
        ("all", said("started  base/one/e_step")),
        ("controller", said("started  rsl/round_1/one/train")),
        ("all", said("started  results")),
    ]:
        process = subprocess.Popen(words, env=environment(), start_new_session=True)
        deadline = time.monotonic() + 600
        while not reached():
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.02)
        targets = {"all": [-process.pid], "controller": [process.pid]}
        for target in targets.get(victim) or training_processes(out):
            os.kill(target, signal.SIGKILL)
        assert process.wait() != 0
    call(*words)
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
    best = max(models, key=lambda model: scores[(*model, "dev")]["bleu"])
    assert tuple(results["best"].values()) == best
    gains = {(x["method"], x["control"], x["set"]): x["gain"] for x in results["comparisons"]}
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
    assert np.load(run / "rsl/round_1/scores/one.npy") == pytest.approx(wanted, abs=1e-3)


def test_old_checkpoints_are_pruned_and_tensorboard_has_logs(run):
    kept = {path.name for path in run.glob("base/one/checkpoints/*/*.pt")}
    assert kept == {"average.pt", "checkpoint_last.pt"}
    logs = run.glob("logs/tensorboard/base/one/*/valid/events.out.tfevents.*")
    assert b"nll_loss" in next(logs).read_bytes()


def test_a_copied_run_has_nothing_to_do_and_an_edit_says_what_it_would_redo(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "copy", copy_function=shutil.copyfile)
    assert "0 of" in rsl("run", copy / "config.yaml", "--out", copy)
    assert "to do" not in rsl("status", copy)
    edited = (copy / "config.yaml").read_text().replace("count: 1", "count: 2\n  beam: 3")
    (tmp_path / "edited.yaml").write_text(edited)
    planned = rsl("run", tmp_path / "edited.yaml", "--out", copy, "--dry-run")
    reasons = dict(re.findall(r"(.*)/train: (.*)", planned))
    assert set(reasons) == {"rsl/round_1/one", "rsl/round_2/one", "continued/round_2/one"}
    assert "rsl/round_1/pseudo/one changes" in reasons["rsl/round_1/one"]


def test_a_diverged_model_stops_the_run_and_finished_work_stays(run, tmp_path, quickly):
    copy = shutil.copytree(run, tmp_path / "copy")
    wild = "methods:\n  wild: {kind: continued, models: one, training: {learning_rate: 1e30}}\n"
    (tmp_path / "wild.yaml").write_text(
        (run / "config.yaml").read_text().replace("methods:\n", wild)
    )
    output = call(*quickly, "rsl", "run", tmp_path / "wild.yaml", "--out", copy, check=False)
    assert f"wild/round_1/one/train did not finish; see {copy}/logs/wild/round_1" in output
    assert "0 of" in rsl("run", run / "config.yaml", "--out", copy, "--dry-run")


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


def test_the_best_model_translates_anywhere_line_for_line(run, tmp_path):
    best = results_of(run)["best"]
    folder = "base" if best["method"] == "base" else f"{best['method']}/round_1"
    wanted = list(read_lines(run / folder / best["model"] / "translations/held_out.txt"))
    text = "\ufeff" + (run.parent / "synthetic.test.en").read_text().replace("\n", "\r\n")
    text += "The dog. " * 400 + "\n" + "x" * 1500
    output = call("rsl", "translate", shutil.copytree(run / "best", tmp_path / "model"), stdin=text)
    *lines, long, unbroken = output.removesuffix("\n").split("\n")
    assert lines == wanted
    assert long and unbroken


def test_the_command_answers_before_its_input_ends_as_python_does(run):
    (row,) = Translator(run / "best").nbest(["The dog helps my cat."], 7)
    assert [each.score for each in row] == sorted((each.score for each in row), reverse=True)
    words = ["rsl", "translate", run / "best", "--nbest", "7", "--scores"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(words, env=environment(), text=True, **pipes) as process:
        print("The dog helps my cat.", file=process.stdin, flush=True)
        cells = process.stdout.readline().rstrip("\n").split("\t")
    assert cells == [cell for each in row for cell in (each.text, f"{each.score:.4f}")]
    assert len(cells) == 14


@pytest.mark.parametrize("kind", ["fairseq", "ctranslate2", "ctranslate2-int8"])
def test_an_export_translates_without_the_plugin(run, tmp_path, kind, monkeypatch):
    # With int8 weights too, since what int8 arithmetic gives depends on the CPU.
    in_float32 = partial(ctranslate2.Translator, compute_type="float32")
    monkeypatch.setattr(ctranslate2, "Translator", in_float32)
    model, out, source = run / "base/one", tmp_path / "export", "The dog helps my cat."
    assert re.search(r"\d+ of 13", rsl("export", model, "--out", out, "--format", kind))
    text, penalty = TextPipeline(out), (model / "length_penalty.txt").read_text().strip()
    pieces = text.source.pieces(source)
    if kind == "fairseq":
        words = out, "--path", out / "model.pt", "-s", "en", "-t", "de", "--lenpen", penalty
        # Stock fairseq cannot open its own kind of checkpoint under torch's newer default.
        program = "env", "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1", "fairseq-interactive"
        found = printed(call(*program, *words, stdin=" ".join(pieces)), "H")[0].split()
    else:
        search = {"beam_size": 5, "length_penalty": float(penalty)}
        found = (
            ctranslate2.Translator(str(out)).translate_batch([pieces], **search)[0].hypotheses[0]
        )
    translation = text.target.decode(text.target.dictionary.ids(found))
    ours = [each.text for each in Translator(model).nbest([source], 5)[0]]
    assert translation in ours[: 5 if kind.endswith("int8") else 1]


@pytest.mark.parametrize(
    ("kind", "changed", "kept"),
    [("ctranslate2", 1, False), ("ctranslate2-int8", 1, True), ("ctranslate2-int8", 13, False)],
)
def test_an_export_that_strays_is_not_kept(run, tmp_path, monkeypatch, kind, changed, kept):
    def straying(model, _, *search):
        right = exporting.generator_engine(model, load_task(run / "data"), *search)
        return lambda sources, limit: sources[:changed] + right(sources, limit)[changed:]

    monkeypatch.setattr(exporting, "ctranslate2_engine", straying)
    refusal = pytest.raises(UserError, match=f"not kept. Only {13 - changed} of 13")
    with contextlib.nullcontext() if kept else refusal:
        rsl("export", run / "base/one", "--out", tmp_path / "out", "--format", kind)
    assert any(tmp_path.iterdir()) == kept


def test_other_subwords_for_the_same_text_are_another_translation(run, tmp_path, monkeypatch):
    def spacious(model, _, *search):
        right = exporting.generator_engine(model, load_task(run / "data"), *search)
        space = model.decoder.dictionary.indices["▁"]
        return lambda sources, limit: [[*line, space] for line in right(sources, limit)]

    monkeypatch.setattr(exporting, "ctranslate2_engine", spacious)
    with pytest.raises(UserError, match=r"Only 0 of 13 .* is 100\.0"):
        rsl("export", run / "base/one", "--out", tmp_path / "out", "--format", "ctranslate2")


def test_an_int8_export_is_kept_just_if_this_cpu_translates_well_with_it(run, tmp_path):
    folder, lines = run / "base/one", list(read_lines(run.parent / "synthetic.dev.en"))
    text, settings = TextPipeline(folder), DecodingSettings.load(folder)
    exporting.write_ctranslate2(
        load_model(folder / "model.pt", load_task(folder), Hardware()), tmp_path, "int8"
    )
    results = ctranslate2.Translator(str(tmp_path)).translate_batch(
        [*map(text.source.pieces, lines)], beam_size=5, length_penalty=settings.length_penalty
    )
    found = [text.target.decode(text.target.dictionary.ids(x.hypotheses[0])) for x in results]
    chrf = sacrebleu.corpus_chrf(found, [list(read_lines(folder / "translations/dev.txt"))]).score
    if abs(chrf - exporting.LEAST_CHRF) < 10:
        pytest.skip(f"at chrF {chrf:.0f}, other batches may round to the other verdict")
    good = chrf > exporting.LEAST_CHRF
    with contextlib.nullcontext() if good else pytest.raises(UserError, match="VNNI"):
        exporting.export(folder, tmp_path / "out", "ctranslate2-int8", lines)
    assert (tmp_path / "out").exists() == good


def test_what_cannot_be_exported_is_refused(run, tmp_path):
    with pytest.raises(UserError, match="is a HybridRNMT"):
        rsl("export", run / "base/two", "--out", tmp_path / "out")
    with pytest.raises(UserError, match="exists"):
        rsl("export", run / "base/one", "--out", tmp_path)
    assert not any(tmp_path.iterdir())


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_a_strangers_checkpoint_runs_no_code(run, tmp_path):
    model = shutil.copytree(run / "best", tmp_path / "model")
    state = torch.load(model / "model.pt")
    torch.save(state | {"more": Trap(tmp_path / "sprung")}, model / "model.pt")
    with pytest.raises(UserError, match="could run its code"):
        Translator(model)
    # fairseq's fconv passes this setting to eval.
    layers = f"__import__('os').mkdir({str(tmp_path / 'sprung')!r})"
    for name in ("fconv", "rsl_convs2s"):
        cfg = {"model": {"_name": name, "encoder_layers": layers}}
        torch.save(state | {"cfg": cfg}, model / "model.pt")
        with pytest.raises(UserError, match=r"model\.pt"):
            Translator(model)
    assert not (tmp_path / "sprung").exists()
