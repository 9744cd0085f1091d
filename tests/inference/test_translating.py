"""`Translator` and `rsl translate`."""

import io
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import torch
from experiments import allowing_loops, call, environment, results_of
from toys import token_scores

from rsl_fairseq import Translator, UserError
from rsl_fairseq.cli import streams
from rsl_fairseq.cli.augment import augment
from rsl_fairseq.cli.translate import translate
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.inference.model_folder import DecodingSettings
from rsl_fairseq.inference.text_search import TextSearch
from rsl_fairseq.labels.paraphrases.round_trip import open_leg

DOG = "The dog helps my cat."


@pytest.fixture
def run(release_1):
    return release_1 / "run"


@pytest.fixture
def lines(release_1):
    return (release_1 / "synthetic.test.en").read_text().splitlines()


@pytest.mark.slow
def test_the_best_model_translates_anywhere_line_for_line(run, lines, tmp_path):
    best = results_of(run)["best"]
    folder = "base" if best["method"] == "base" else f"{best['method']}/round_1"
    wanted = (run / folder / best["model"] / "translations/held_out.txt").read_text().splitlines()
    del lines[-1], wanted[-1]  # That translation never ends, and was stored under another limit.
    text = "\ufeff" + "\r\n".join([*lines, ""]) + "The dog. " * 400 + "\n" + "x" * 1500
    output = call("rsl", "translate", allowing_loops(run / "best", tmp_path), stdin=text)
    *found, long, unbroken = output.removesuffix("\n").split("\n")
    assert found == wanted
    assert long and unbroken


@pytest.mark.slow
def test_the_command_answers_before_its_input_ends_as_python_does(run):
    (row,) = Translator(run / "best").nbest([DOG], 7)
    assert [each.score for each in row] == sorted((each.score for each in row), reverse=True)
    words = ["rsl", "translate", run / "best", "--nbest", "7", "--scores"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(words, env=environment(), text=True, **pipes) as process:
        print(DOG, file=process.stdin, flush=True)
        cells = process.stdout.readline().rstrip("\n").split("\t")
    assert cells == [cell for each in row for cell in (each.text, f"{each.score:.4f}")]
    assert len(cells) == 14


@pytest.mark.parametrize("stream", ["stdin", "stdout"])
def test_a_closed_stream_is_refused(run, monkeypatch, stream):
    monkeypatch.setattr(sys, stream, None)  # as Python leaves it
    for command in (lambda: translate(run / "best"), lambda: augment("swap", "en", similarity=0)):
        with pytest.raises(UserError, match=f"Standard {stream[3:]}put is closed"):
            command()


def test_input_that_cannot_be_opened_is_an_error_and_no_endless_wait(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    with pytest.raises(OSError, match="fileno"):
        list(streams.input_batches())


def test_augment_keeps_its_counts_out_of_the_paraphrases_if_stderr_is_closed(
    tmp_path, monkeypatch, capfd
):
    (tmp_path / "text").write_text("one two\n")
    with (tmp_path / "text").open() as text:
        monkeypatch.setattr(sys, "stdin", text)
        monkeypatch.setattr(sys, "stderr", None)
        augment("swap", "en", similarity=0)
    assert capfd.readouterr().out == "two one\n"


@pytest.mark.parametrize("folder", ["run/base/two", "models/convs2s"])
def test_a_lines_length_limit_is_its_own(release_1, lines, folder):
    tight = replace(DecodingSettings.load(release_1 / folder), max_length_ratio=0.5, extra_length=1)
    search = TextSearch(release_1 / folder, tight, Hardware())
    found = [max(each.length for each in row) - 1 for row in search.ranked(lines)]
    assert found == [int(0.5 * len(search.text.source.encode(line)) + 1) for line in lines]
    assert search.translate(lines[:3]) == [search.translate([line])[0] for line in lines[:3]]


@pytest.mark.parametrize("interface", ["Translator", "round trip"])
def test_threads_each_get_as_many_hypotheses_as_they_ask_for(run, monkeypatch, interface):
    nbest = Translator(run / "best", "cpu").nbest
    if interface == "round trip":
        nbest = open_leg(str(run / "best"), False, Hardware())
    wanted, ranked, both = (
        [nbest([DOG], 9), nbest([DOG], 1)],
        TextSearch.ranked,
        threading.Barrier(2),
    )

    def ranked_together(*arguments, **options):
        both.wait()
        return ranked(*arguments, **options)

    monkeypatch.setattr(TextSearch, "ranked", ranked_together)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(nbest, [[DOG]] * 2, [9, 1])) == wanted
    assert len(wanted[0][0]) == 9


def test_a_mixed_ensemble_pools_both_directions_and_scores_with_both(run, lines):
    def search(*names):
        checkpoints = [f"../{name}/model.pt" for name in names]
        return TextSearch(
            run / "base/one", DecodingSettings(3, 1.0, 2, 10, checkpoints), Hardware()
        )

    mixed, lines = search("one", "two"), lines[:4]
    assert [model.direction for model in mixed.models] == ["l2r", "r2l"]
    rows = zip(
        lines, *(x.ranked(lines) for x in (search("one"), search("two"), mixed)), strict=True
    )
    for line, forward, backward, pooled in rows:
        assert {each.text for each in pooled} == {each.text for each in forward + backward}
        assert {each.text for each in pooled} != {each.text for each in forward}
        source, target = mixed.text.source.encode(line), mixed.text.target.encode(pooled[0].text)
        each = [token_scores(model, [source], [target])[0].sum().item() for model in mixed.models]
        assert abs(each[0] - each[1]) > 0.01
        assert pooled[0].log_prob == pytest.approx(sum(each) / 2, abs=1e-3)


def test_a_gpu_that_torch_cannot_see_is_refused(run, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(UserError, match="torch sees none"):
        Translator(run / "best", "cuda")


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
