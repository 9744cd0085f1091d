"""The optimizer rsl_muon."""

from argparse import Namespace

import pytest
import torch
from torch.testing import assert_close
from toys import m_step, make_model, make_task, run_fairseq, weights_of

from rsl_fairseq.inference.checkpoints import LAST
from rsl_fairseq.models.families import FAMILIES
from rsl_fairseq.training import muon
from rsl_fairseq.training.muon import Muon, MuonConfig, orthogonalized, prepare_for_muon

SETTINGS = {"lr": 0.01, "weight_decay": 0.5}


def muon_for(model, task):
    cfg = Namespace(common=Namespace())
    prepare_for_muon(Namespace(cfg=cfg, task=task, get_model=lambda: model))
    return Muon(MuonConfig(weight_decay=0.5, lr=[0.01]), model.parameters())


@pytest.mark.parametrize("bf16", [False, True])
@pytest.mark.parametrize("scale", [1e-8, 1, 1e6])
def test_singular_values_go_to_about_one_and_their_vectors_stay(monkeypatch, bf16, scale):
    monkeypatch.setattr(muon, "HAS_BF16", bf16)
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(5, 12, 20), full_matrices=False)
    values = scale * 10 ** -(1.5 * torch.rand(5, 12))
    found = left.mT @ orthogonalized(left @ values.diag_embed() @ right).float() @ right.mT
    assert_close(found, 0.93 * torch.eye(12).expand_as(found), rtol=0, atol=0.3)


def test_a_gradient_of_zeros_gives_no_step():
    assert not orthogonalized(torch.zeros(1, 3, 4)).any()


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="This torch has no Muon.")
@pytest.mark.parametrize("family", FAMILIES)
def test_each_weight_moves_as_under_torchs_muon_or_adamw(family):
    torch.manual_seed(0)
    task = make_task(64)
    model = make_model(family, task=task).float()
    ours = muon_for(model, task)
    pairs, theirs = [], []
    for weight in model.parameters():
        twin = weight.detach().clone()
        is_table = weight is model.decoder.output_projection.weight or any(
            weight is x.weight for x in model.modules() if isinstance(x, torch.nn.Embedding)
        )
        if weight.dim() == 2 and not is_table:
            theirs.append(torch.optim.Muon([twin], adjust_lr_fn="match_rms_adamw", **SETTINGS))
        else:
            no_decay = {"weight_decay": 0} if weight.dim() == 1 else {}
            theirs.append(torch.optim.AdamW([twin], **SETTINGS | no_decay))
        pairs.append((weight, twin, twin.clone()))
    for _ in range(3):
        for weight, twin, _ in pairs:
            weight.grad = torch.randn_like(weight)
            twin.grad = weight.grad.clone()
        for optimizer in (ours, *theirs):
            optimizer.step()
    for weight, twin, start in pairs:  # torch's Muon always rounds to bfloat16.
        assert (weight - twin).norm() < 0.05 * (twin - start).norm()


def test_it_refuses_weights_that_nobody_has_marked():
    with pytest.raises(ValueError, match="--task rsl_translation"):
        Muon(MuonConfig(lr=[0.01]), torch.nn.Linear(2, 2).parameters())


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_it_resumes_exactly_and_in_another_precision(data, tmp_path, device):
    flags = "--optimizer", "rsl_muon", "--weight-decay", 0.4, "--lr", 0.002
    flags += ("--cpu",) if device == "cpu" else ("--require-gpu", "--distributed-world-size", 1)

    def train(name, stop, *more):
        run_fairseq("train", data, *m_step(data, tmp_path / name, stop, *flags, *more))
        return torch.cat([x.float().flatten() for x in weights_of(tmp_path / name / LAST).values()])

    whole, early = train("whole", 4), train("parts", 2)
    assert_close(train("parts", 4), whole, rtol=0, atol=0 if device == "cpu" else 1e-3)
    train("mixed", 2, "--fp16", "--fp16-init-scale", 4)
    assert (train("mixed", 4) - whole).norm() < 0.3 * (whole - early).norm()
