"""Padded, replayed training steps give what plain ones do."""

from argparse import Namespace

import pytest
import torch
from torch.testing import assert_close
from toys import (
    STEPWISE,
    m_step,
    make_batch,
    make_model,
    make_task,
    own_flags,
    random_lines,
    run_fairseq,
    weights_of,
)

from rsl_fairseq.inference.checkpoints import LAST
from rsl_fairseq.training import cuda_graphs
from rsl_fairseq.training.criterions.consistency import ConsistencyConfig, ConsistencyCriterion
from rsl_fairseq.training.criterions.reciprocal import ReciprocalConfig, ReciprocalCriterion

IMITATE = "--own-outputs", "imitate"


class Rerunning:
    """Stands in for the recorder on a CPU. Like it, it does the work once beforehand."""

    def record(self, work):
        work()
        return work


def test_few_shapes_hold_every_size_with_little_to_spare():
    sizes = {size: cuda_graphs.padded_size(size) for size in range(1, 1025)}
    assert all(size <= padded <= max(8, 1.5 * size) for size, padded in sizes.items())
    assert len(set(sizes.values())) == 15


@pytest.mark.parametrize("family", STEPWISE)
@pytest.mark.parametrize("direction", ["l2r", "r2l"])
@pytest.mark.parametrize("r_drop", [False, True])
def test_padding_changes_no_gradient_and_no_figure(family, direction, r_drop, monkeypatch):
    monkeypatch.setattr(cuda_graphs, "Recorder", Rerunning)
    task = make_task()
    model = make_model(family, direction, task, dropout=0.0)
    criterion = ReciprocalCriterion(ReciprocalConfig(label_smoothing=0.1, pseudo_weight=2), task)
    if r_drop:
        criterion = ConsistencyCriterion(ConsistencyConfig(symmetric_kl=True), task)
    # The second batch reuses the first one's shape, and must not see its last row.
    batches = [
        make_batch(random_lines(rows, rows), random_lines(rows, 2 * rows), left_pad=True)
        for rows in (11, 10, 3)
    ]
    batches[0]["pseudo"][::2] = True
    scaling = Namespace(backward=lambda loss: (4 * loss).backward())
    parts = {"model": model, "criterion": criterion, "optimizer": scaling, "update_num": 0}

    def update(step):
        model.zero_grad()
        logs = [step(sample=batch, **parts)[1:] for batch in batches]
        return logs, [weight.grad.clone() for weight in model.parameters()]

    wanted, graphed = update(task.train_step), cuda_graphs.GraphedSteps(task, model, criterion)
    for _ in range(2):
        assert_close(update(graphed), wanted, rtol=1e-3, atol=1e-3)


def distance(first, second):
    return torch.cat([(first[x] - second[x]).flatten().float() for x in first]).norm()


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("family", "criterion", "precision"),
    [
        *((family, "reciprocal", "--fp16") for family in STEPWISE),
        ("rsl_hybrid_rnmt", "consistency", "--bf16-autocast"),
        ("rsl_dynamicconv", "consistency", "--require-gpu"),
        ("rsl_transformer", "multi_agent", "--fp16"),
    ],
)
def test_graphs_train_the_same_model(data, tmp_path, family, criterion, precision, monkeypatch):
    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda x: replays.append(replay(x)))
    more = own_flags(criterion, data, tmp_path) if criterion == "multi_agent" else ()
    flags = *IMITATE, "--criterion", criterion, *more, precision, "--fp16-init-scale", 4
    flags += "--lr", 0.002, "--update-freq", 2, "--save-interval-updates", 2
    for name, off in (("plain", ["--no-cuda-graphs"]), ("graphs", [])):
        replays.clear()
        words = m_step(data, tmp_path / name, 12, *flags, *off, arch=f"{family}_micro")
        run_fairseq("train", data, *words)
        assert bool(replays) == (name == "graphs")
    plain, graphs = (weights_of(tmp_path / name / LAST) for name in ("plain", "graphs"))
    early = weights_of(tmp_path / "plain/checkpoint_1_2.pt")
    assert distance(plain, graphs) <= 0.15 * distance(plain, early)


@pytest.mark.gpu
def test_a_resumed_training_draws_the_same_dropout_masks(data, tmp_path):
    flags = *IMITATE, "--dropout", 0.3, "--save-interval-updates", 2
    run_fairseq("train", data, *m_step(data, tmp_path / "whole", 12, *flags))
    for stop in (3, 8, 12):
        run_fairseq("train", data, *m_step(data, tmp_path / "parts", stop, *flags))
    whole, parts = (weights_of(tmp_path / name / LAST) for name in ("whole", "parts"))
    early = weights_of(tmp_path / "whole/checkpoint_1_2.pt")
    assert distance(whole, parts) <= 0.05 * distance(whole, early)
