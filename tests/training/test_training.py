"""fairseq-train with our task, criterion and optimizer."""

import gc
import multiprocessing
import shutil
import subprocess
import sys

import pytest
import torch
from experiments import call
from fairseq import checkpoint_utils
from fairseq.optim.adam import Adam
from torch.testing import assert_close
from toys import (
    fairseq_arguments,
    m_step,
    make_batch,
    make_model,
    make_task,
    own_flags,
    random_lines,
    run_fairseq,
    training_arguments,
    weights_of,
)

from rsl_fairseq.inference.checkpoints import LAST, average_checkpoints, prepare_resume
from rsl_fairseq.training.criterions.multi_agent import MultiAgentConfig, MultiAgentCriterion
from rsl_fairseq.training.criterions.reciprocal import ReciprocalConfig, ReciprocalCriterion
from rsl_fairseq.training.fused_adam import FusedAdam, FusedAdamConfig
from rsl_fairseq.training.task import RSLTranslationTask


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


@pytest.mark.slow
def test_with_a_gpus_loader_each_epochs_worker_ends_with_its_epoch(data, tmp_path, monkeypatch):
    """A run on a GPU leaves fairseq's loader worker and its buffer on."""
    flags = "--real-per-pseudo", 0.5, "--dropout", 0.3, "--cpu", "--disable-validation"
    flags += "--total-num-update", 30, "--join-share", 0.1
    run_fairseq("train", data, *m_step(data, tmp_path / "plain", 30, *flags))
    before, workers = set(multiprocessing.active_children()), []

    def count_workers(*_):
        workers.append(len(set(multiprocessing.active_children()) - before))

    monkeypatch.setattr(RSLTranslationTask, "begin_epoch", count_workers)
    loader = "--num-workers", 1, "--data-buffer-size", 10
    gc.disable()  # It must not be the collector that ends a worker: that waits for 5 seconds.
    try:
        run_fairseq("train", data, *m_step(data, tmp_path / "loader", 30, *flags, *loader))
    finally:
        gc.enable()
    assert len(workers) >= 9 and max(workers) <= 3
    found, wanted = (weights_of(tmp_path / name / LAST) for name in ("loader", "plain"))
    assert_close(found, wanted, rtol=0, atol=0)


def test_ml_nmt_without_agents_is_plain_training_only_on_request():
    task, lines = make_task(), random_lines(5)
    model, batch = make_model("rsl_transformer"), make_batch(lines, lines)
    alone = MultiAgentCriterion(MultiAgentConfig(agent_share=0), task)
    assert alone(model, batch)[0] == ReciprocalCriterion(ReciprocalConfig(), task)(model, batch)[0]
    with pytest.raises(ValueError, match="needs --agents, or --agent-share 0"):
        MultiAgentCriterion(MultiAgentConfig(), task)


def test_a_diverged_agent_is_named(monkeypatch):
    agents = [make_model("rsl_transformer") for _ in "ab"]
    agents[1].decoder.norm.bias.detach().fill_(torch.nan)
    monkeypatch.setattr(checkpoint_utils, "load_model_ensemble", lambda *_, **__: (agents, None))
    with pytest.raises(ValueError, match=r"b\.pt has diverged.* --agents"):
        MultiAgentCriterion(MultiAgentConfig(agents="a.pt:b.pt"), make_task())


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (("--criterion", "cross_entropy"), "needs --criterion reciprocal"),
        ((), "needs --reverse-kl-form"),
    ],
)
def test_eq_4_is_refused_with_another_criterion_or_no_form(data, tmp_path, more, message):
    flags = "--own-outputs", "reverse_kl", "--peer-scores", data / "m.npy", *more
    with pytest.raises(ValueError, match=message):
        run_fairseq("train", data, *m_step(data, tmp_path, 1, *flags))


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
