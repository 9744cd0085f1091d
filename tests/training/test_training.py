"""fairseq-train with our task, criterion and optimizer."""

import shutil
import subprocess
import sys

import pytest
import torch
from experiments import call
from fairseq.optim.adam import Adam
from torch.testing import assert_close
from toys import (
    fairseq_arguments,
    m_step,
    own_flags,
    run_fairseq,
    training_arguments,
    weights_of,
)

from rsl_fairseq.inference.checkpoints import LAST, average_checkpoints, prepare_resume
from rsl_fairseq.training.fused_adam import FusedAdam, FusedAdamConfig


@pytest.mark.slow
@pytest.mark.parametrize("criterion", ["reciprocal", "consistency", "multi_agent"])
def test_two_ranks_equal_update_freq_two_and_resume(data, tmp_path, criterion, quickly):
    sgd = "--optimizer", "sgd", "--lr", 0.5, "--cpu", *own_flags(criterion, data, tmp_path)
    run_fairseq("train", data, *m_step(data, tmp_path / "one", 4, *sgd, "--update-freq", 2))
    for stop in (1, 4):
        distributed = [
            *("--distributed-backend", "gloo", "--ddp-backend", "legacy_ddp"),
            *("--distributed-world-size", 2, "--distributed-no-spawn"),
            *("--distributed-init-method", f"file://{tmp_path}/meeting{stop}"),
        ]
        arguments = fairseq_arguments(
            data, *m_step(data, tmp_path / "two", stop, *sgd, *distributed)
        )
        train = [*quickly, "bash", "-c", 'fairseq-train "$@"', "-", *arguments]
        ranks = [subprocess.Popen([*train, "--distributed-rank", rank]) for rank in "01"]
        try:
            assert [rank.wait(timeout=300) for rank in ranks] == [0, 0]
        finally:
            for rank in ranks:
                rank.kill()
    assert_close(weights_of(tmp_path / "two" / LAST), weights_of(tmp_path / "one" / LAST))


@pytest.mark.slow
def test_ranks_that_fairseq_spawns_train_with_loader_workers(data, tmp_path):
    """As on two GPUs: the ranks get the config by pickle, and their workers the data set."""
    flags = [
        *("--optimizer", "sgd", "--lr", 0.5, "--cpu", "--disable-validation"),
        *("--criterion", "consistency", "--augmentation", "swap"),
        *("--teacher-logits", data / "logits.npy"),
        *("--back-translations", data / "peer", "--back-translation-noise"),
    ]
    run_fairseq("train", data, *m_step(data, tmp_path / "one", 2, *flags, "--update-freq", 2))
    flags += [
        *("--distributed-backend", "gloo", "--ddp-backend", "legacy_ddp", "--num-workers", 1),
        *("--distributed-world-size", 2, "--distributed-init-method", f"file://{tmp_path}/meeting"),
    ]
    two_devices = "import torch; torch.cuda.device_count = lambda: 2"
    program = f"{two_devices}; from fairseq_cli.train import cli_main; cli_main()"
    words = fairseq_arguments(data, *m_step(data, tmp_path / "two", 2, *flags))
    call(sys.executable, "-c", program, *words)
    assert_close(weights_of(tmp_path / "two" / LAST), weights_of(tmp_path / "one" / LAST))


def test_eq_4_is_refused_with_another_criterion(data, tmp_path):
    with pytest.raises(ValueError, match="needs --criterion reciprocal"):
        run_fairseq("train", data, *m_step(data, tmp_path, 1, "--criterion", "cross_entropy"))


@pytest.mark.slow
@pytest.mark.parametrize("arch", ["transformer", "bart_base"])
def test_consistency_trains_fairseqs_own_architectures(data, tmp_path, arch):
    sizes = [
        f"--{x}-{y}" for x in ("encoder", "decoder") for y in ("layers=1", "attention-heads=2")
    ]
    ours = "--task", "rsl_translation", "--criterion", "consistency", "--augmentation", "swap"
    losses = []
    for updates in (1, 30):
        run_fairseq("train", data, *training_arguments(tmp_path, arch, updates), *sizes, *ours)
        losses.append(torch.load(tmp_path / LAST)["extra_state"]["val_loss"])
    assert losses[1] < 0.9 * losses[0]


def test_the_fused_optimizer_follows_fairseqs_adam():
    ours, theirs = (torch.ones(50, requires_grad=True) for _ in range(2))
    cfg = FusedAdamConfig(adam_betas="(0.9, 0.98)", weight_decay=0.1, lr=[0.01])
    optimizers = FusedAdam(cfg, [ours]), Adam([theirs], 0.01, (0.9, 0.98), weight_decay=0.1)
    for _ in range(10):
        ours.grad = theirs.grad = torch.randn(50)
        for optimizer in optimizers:
            optimizer.step()
    assert_close(ours, theirs)


@pytest.fixture(scope="module")
def three_updates(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoints")
    run_fairseq(
        "train", data, *m_step(data, folder, 3, "--save-interval-updates", 1, "--max-tokens", 100)
    )
    return folder


@pytest.fixture
def checkpoints(three_updates, tmp_path):
    return shutil.copytree(three_updates, tmp_path / "checkpoints")


def test_averaging_takes_the_last_distinct_checkpoints(checkpoints):
    average_checkpoints(checkpoints, 2, checkpoints / "mean.pt")
    second, third = (weights_of(checkpoints / f"checkpoint_1_{n}.pt") for n in (2, 3))
    for name, mean in weights_of(checkpoints / "mean.pt").items():
        assert_close(
            mean, (second[name] + third[name]) / 2 if mean.is_floating_point() else third[name]
        )


def test_a_truncated_checkpoint_gives_way_to_the_newest_whole_one(checkpoints):
    assert prepare_resume(checkpoints / "new") == 0
    assert prepare_resume(checkpoints) == 3
    for name in (LAST, "checkpoint_1_3.pt"):
        (checkpoints / name).write_bytes((checkpoints / name).read_bytes()[:5000])
    assert prepare_resume(checkpoints) == 2
    assert_close(weights_of(checkpoints / LAST), weights_of(checkpoints / "checkpoint_1_2.pt"))
