"""Workarounds for torch, and for fairseq's trainer."""

import contextlib
import logging
import re
import sys
from argparse import Namespace
from queue import Queue
from threading import Event
from unittest import mock

import numpy as np
import pytest
import torch
from experiments import call
from fairseq.data.iterators import BackgroundConsumer
from fairseq.logging import progress_bar
from fairseq.tasks.translation import TranslationTask
from fairseq_cli import train
from torch.testing import assert_close
from toys import make_task, run_fairseq, training_arguments, weights_of

from rsl_fairseq.compat import cpu_matmul, prefetching
from rsl_fairseq.compat.out_of_memory import OutOfMemoryGuard
from rsl_fairseq.compat.quick_strings import quicken_strings
from rsl_fairseq.inference.checkpoints import LAST
from rsl_fairseq.models.layers import attention

ARCH = "rsl_transformer_micro"


@pytest.mark.parametrize("enabled", [True, False])
def test_attention_runs_without_cudnn_and_leaves_the_setting_as_it_was(monkeypatch, enabled):
    backends, seen = torch.backends.cuda, []
    plain, before = torch.nn.functional.scaled_dot_product_attention, backends.cudnn_sdp_enabled()

    def spy(*arguments, **options):
        seen.append(backends.cudnn_sdp_enabled())
        return plain(*arguments, **options)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", spy)
    monkeypatch.setattr(attention, "_FUSED_FROM_KEYS", 0)
    backends.enable_cudnn_sdp(enabled)
    try:
        attention.SelfAttention(16, 4, 0.0)(torch.randn(2, 5, 16), torch.zeros(5, 5))
        assert (seen, backends.cudnn_sdp_enabled()) == ([False], enabled)
    finally:
        backends.enable_cudnn_sdp(before)


def missing(*_):
    raise AttributeError("'_OpNamespace' 'mkldnn' object has no attribute '_linear_pointwise'")


def with_other_arguments(*_):
    raise RuntimeError("mkldnn::_linear_pointwise() is missing value for argument")


def ignoring_strides(x, weight, bias=None):
    return torch.nn.functional.linear(x.as_strided(x.shape, (x.size(1), 1)), weight, bias)


@pytest.mark.parametrize(
    "operator", [missing, with_other_arguments, ignoring_strides, lambda x, w, bias=None: x @ w.T]
)
def test_a_torch_whose_private_operator_has_changed_gets_the_plain_products(monkeypatch, operator):
    monkeypatch.setattr(cpu_matmul, "_onednn", torch.nn.functional.linear)
    assert cpu_matmul.onednn_works()
    monkeypatch.setattr(cpu_matmul, "_onednn", operator)
    assert not cpu_matmul.onednn_works()


def test_trying_the_operator_leaves_the_seed_alone():
    before = torch.get_rng_state()
    cpu_matmul.onednn_works()
    assert torch.get_rng_state().equal(before)


def out_of_memory(*_, **__):
    raise torch.cuda.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


def test_a_training_in_which_no_batch_fits_stops_and_names_the_setting(
    copy_data, tmp_path, monkeypatch
):
    monkeypatch.setattr(TranslationTask, "train_step", out_of_memory)
    flags = *training_arguments(tmp_path, ARCH, 3), "--max-epoch", 1, "--cpu"
    with pytest.raises(RuntimeError, match=r"5 of 5 batches .* --max-tokens .* train_batch_tokens"):
        run_fairseq("train", copy_data, *flags)


def test_a_rare_batch_that_does_not_fit_is_left_for_fairseq_to_skip():
    class Task:
        def train_step(self, fits):
            return fits or out_of_memory()

    step = OutOfMemoryGuard(Task(), ranks=1)
    for _ in range(9):
        assert all(step(True) for _ in range(150))
        with pytest.raises(RuntimeError, match="out of memory"):
            step(False)


def test_on_several_ranks_the_first_batch_that_does_not_fit_stops_the_training():
    step = OutOfMemoryGuard(Namespace(train_step=out_of_memory), ranks=2)
    with pytest.raises(RuntimeError, match=r"1 of 1 batches .* Halve --max-tokens") as stop:
        step()
    assert "out of memory" not in str(stop.value)  # fairseq would skip the batch.


def test_a_log_file_is_opened_once_however_many_epochs_there_are(copy_data, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    log, loggers = tmp_path / "train.log", (progress_bar.logger, train.logger)
    flags = *training_arguments(tmp_path, ARCH, 3), "--max-tokens", 10**5, "--cpu", "--no-save"
    with contextlib.ExitStack() as stack:
        for logger in loggers:
            stack.enter_context(mock.patch.object(logger, "handlers", []))
        run_fairseq("train", copy_data, *flags, "--log-format", "simple", "--log-file", log)
        assert [len(logger.handlers) for logger in loggers] == [1, 1]
    assert re.findall(r"epoch 00(\d) \| loss", log.read_text()) == ["1", "2", "3"]


@pytest.mark.slow
@pytest.mark.parametrize("fp32", [(), ("--ema-fp32",)])
def test_the_moving_average_starts_from_the_tuned_model(copy_data, tmp_path, fp32):
    run_fairseq("train", copy_data, *training_arguments(tmp_path / "a", ARCH, 2))
    tuning = "--finetune-from-model", tmp_path / "a" / LAST, "--store-ema", "--ema-decay", 0.75
    flags = *training_arguments(tmp_path / "b", ARCH, 9), "--max-update", 1, *tuning, *fp32
    run_fairseq("train", copy_data, *flags)
    before, after = (weights_of(tmp_path / name / LAST) for name in "ab")
    wanted = {k: x.lerp(after[k], 0.25) if x.is_floating_point() else x for k, x in before.items()}
    assert_close(torch.load(tmp_path / "b" / LAST)["extra_state"]["ema"], wanted)


@pytest.fixture
def place_after(copy_data, tmp_path):
    """Stops after 4 updates of two ranks, and tells the place after one more with other flags."""
    usual = *training_arguments(tmp_path, ARCH, 9), "--task", "rsl_translation", "--cpu"

    def resume(*flags):
        run_fairseq("train", copy_data, *usual, "--update-freq", 2, "--max-update", 4)
        state = torch.load(tmp_path / LAST)  # Two ranks get the same weights.
        state["cfg"]["distributed_training"]["distributed_world_size"] = 2
        state["cfg"]["optimization"]["update_freq"] = [1]
        state["extra_state"]["train_iterator"]["iterations_in_epoch"] = 4
        torch.save(state, tmp_path / LAST)
        run_fairseq("train", copy_data, *usual, "--max-update", 5, *flags)
        place = torch.load(tmp_path / LAST)["extra_state"]["train_iterator"]
        return place["epoch"], place["iterations_in_epoch"]

    return resume


@pytest.mark.slow
def test_fewer_ranks_with_more_accumulation_resume_exactly(place_after, copy_data, tmp_path):
    assert place_after("--update-freq", 2) == (1, 10)
    flags = *training_arguments(tmp_path / "whole", ARCH, 9), "--task", "rsl_translation", "--cpu"
    run_fairseq("train", copy_data, *flags, "--update-freq", 2, "--max-update", 5)
    assert_close(weights_of(tmp_path / LAST), weights_of(tmp_path / "whole" / LAST), rtol=0, atol=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "place"),
    [
        (("--max-tokens", 150, "--update-freq", 4), (1, 20)),
        (("--max-tokens", 600), (1, 5)),
        (("--max-tokens", 600, "--reset-dataloader"), (1, 1)),
    ],
)
def test_batches_of_another_size_resume_after_as_many_tokens(place_after, flags, place):
    assert place_after(*flags) == place


@pytest.mark.parametrize("module", [b"numpy.core", b"numpy._core"])
def test_old_style_settings_and_bleu_counts_load_from_either_numpy(tmp_path, module):
    path, state = tmp_path / "old.pt", {"args": Namespace(beam=5), "counts": np.arange(4)}
    torch.save(state, path, _use_new_zipfile_serialization=False)
    path.write_bytes(re.sub(rb"numpy\._?core", module, path.read_bytes()))
    found = torch.load(path, weights_only=True)
    assert (found["args"], found["counts"].tolist()) == (Namespace(beam=5), [0, 1, 2, 3])


@pytest.mark.parametrize("batches", [None, Queue()])
def test_a_prefetcher_that_works_in_another_way_does_not_hold_up_the_exit(monkeypatch, batches):
    released = Event()
    thread = BackgroundConsumer(batches, [], 1, None)
    thread.run = released.wait
    thread.start()
    monkeypatch.setattr(prefetching, "PATIENCE", 0.0)
    try:
        prefetching.stop_prefetching()
        assert thread.is_alive()
    finally:
        released.set()


def test_a_quickened_dictionary_spells_the_same_without_a_tensor_for_each_token(monkeypatch):
    dictionary, lines = make_task().tgt_dict, torch.tensor([[4, 3, 5, 2], [0, 6, 6, 2]])
    wanted = dictionary.string(lines), dictionary.string(lines[0], None, escape_unk=True)
    quicken_strings(dictionary)
    monkeypatch.setattr(torch.Tensor, "item", None)
    assert (dictionary.string(lines), dictionary.string(lines[0], None, escape_unk=True)) == wanted


@pytest.mark.slow
def test_rsl_imports_fairseq_without_scikit_learn_and_still_has_its_translation_parts():
    program = """
import contextlib, sys
from rsl_fairseq.cli.main import main

with contextlib.suppress(SystemExit):
    main()
from fairseq import criterions, tasks
print("sklearn" in sys.modules, "translation" in tasks.TASK_REGISTRY, end=" ")
print("label_smoothed_cross_entropy" in criterions.CRITERION_REGISTRY)
"""
    output = call("env", "-u", "PYTHONPATH", sys.executable, "-c", program, "--help")
    assert output.endswith("False True True\n")
