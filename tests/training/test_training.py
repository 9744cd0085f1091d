"""fairseq-train with our task, criterion and optimizer."""

import shutil
import subprocess

import numpy as np
import pytest
import torch
from fairseq.optim.adam import Adam
from torch.testing import assert_close
from toys import (
    fairseq_arguments,
    printed,
    random_lines,
    run_fairseq,
    training_arguments,
    weights_of,
    write_indexed,
)

from rsl_fairseq.inference.checkpoints import LAST, average_checkpoints, prepare_resume
from rsl_fairseq.plugin import FAMILIES
from rsl_fairseq.training.fused_adam import FusedAdam, FusedAdamConfig

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DEVICES = [("--cpu",), pytest.param(("--fp16",), marks=needs_gpu, id="gpu-fp16")]


@pytest.fixture(scope="module")
def data(copy_data, tmp_path_factory):
    folder = shutil.copytree(copy_data, tmp_path_factory.mktemp("mixture"), dirs_exist_ok=True)
    for seed, name in enumerate(["unlabelled.x-y.x", "me", "peer"]):
        write_indexed(folder / name, random_lines(60, seed, size=16))
    np.save(folder / "m.npy", -np.linspace(1, 30, 60))
    return folder


def m_step(data, folder, updates, *more, arch="rsl_transformer_micro"):
    return [
        *training_arguments(folder, arch, 12),
        *("--task", "rsl_translation", "--criterion", "reciprocal", "--optimizer", "rsl_adam"),
        *("--pseudo-data", data, "--teachers", "me,peer", "--student", "me", "--direction", "r2l"),
        *("--own-outputs", "reverse_kl", "--peer-scores", data / "m.npy", "--max-update", updates),
        *more,
    ]


def own_flags(criterion, data, folder):
    if criterion == "multi_agent":
        run_fairseq("train", data, *m_step(data, folder / "agent", 2))
    return (
        "--criterion",
        criterion,
        *{
            "reciprocal": (),
            "consistency": ("--augmentation", "word_dropout"),
            "multi_agent": ("--agents", folder / "agent" / LAST, "--own-outputs", "imitate"),
        }[criterion],
    )


@pytest.mark.parametrize("device", DEVICES)
def test_a_resumed_training_equals_an_unbroken_one(data, tmp_path, device):
    noisy = "--dropout", 0.3, "--save-interval-updates", 1, *device
    run_fairseq("train", data, *m_step(data, tmp_path / "whole", 12, *noisy))
    for stop in (3, 6, 12):  # An epoch has 3 updates.
        run_fairseq("train", data, *m_step(data, tmp_path / "parts", stop, *noisy))
    tolerance = 0 if "--cpu" in device else 0.02
    both = (weights_of(tmp_path / name / LAST) for name in ("whole", "parts"))
    assert_close(*both, rtol=0, atol=tolerance)


@pytest.mark.parametrize("criterion", ["reciprocal", "consistency", "multi_agent"])
def test_two_ranks_equal_update_freq_two_and_resume(data, tmp_path, criterion, quickly):
    sgd = "--optimizer", "sgd", "--lr", 0.5, "--cpu", *own_flags(criterion, data, tmp_path)
    run_fairseq("train", data, *m_step(data, tmp_path / "one", 4, *sgd, "--update-freq", 2))
    for stop in (1, 4):
        distributed = [
            *("--distributed-backend", "gloo", "--ddp-backend", "legacy_ddp"),
            *("--distributed-world-size", 2, "--distributed-no-spawn"),
            *("--distributed-init-method", f"file://{tmp_path}/meeting{stop}"),
            "--load-checkpoint-on-all-dp-ranks",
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


@pytest.mark.parametrize(
    ("family", "criterion"),
    [
        *((family, "reciprocal") for family in FAMILIES),
        *(("rsl_transformer", criterion) for criterion in ("consistency", "multi_agent")),
    ],
)
def test_fp16_training_follows_fp32_and_decodes(data, tmp_path, family, criterion):
    """On a GPU if there is one, and otherwise in the CPU's slow half precision."""
    losses, own = [], own_flags(criterion, data, tmp_path)
    unflattened = [] if torch.cuda.is_available() else ["--fp16-no-flatten-grads"]
    for name, flags in {
        "full": (),
        "half": ("--fp16", "--fp16-init-scale", 4, *unflattened),
    }.items():
        steps = m_step(
            data, tmp_path / name, 3, "--lr", 0.002, *flags, *own, arch=f"{family}_micro"
        )
        run_fairseq("train", data, *steps)
        losses.append(torch.load(tmp_path / name / LAST)["extra_state"]["val_loss"])
    assert losses[1] == pytest.approx(losses[0], rel=0.02)
    limits = "--gen-subset", "valid", "--max-len-b", 4
    output = run_fairseq("generate", data, "--path", tmp_path / "half" / LAST, "--fp16", *limits)
    assert len(printed(output, "H")) == 9


def test_eq_4_is_refused_with_another_criterion(data, tmp_path):
    with pytest.raises(ValueError, match="needs --criterion reciprocal"):
        run_fairseq("train", data, *m_step(data, tmp_path, 1, "--criterion", "cross_entropy"))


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


@pytest.fixture
def checkpoints(data, tmp_path):
    run_fairseq(
        "train", data, *m_step(data, tmp_path, 3, "--save-interval-updates", 1, "--max-tokens", 100)
    )
    return tmp_path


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
