"""The criterions `consistency` and `multi_agent`, exactly, beside their plain forms."""

from argparse import Namespace

import pytest
import torch
from fairseq import checkpoint_utils
from fairseq.models import ARCH_CONFIG_REGISTRY, ARCH_MODEL_REGISTRY
from torch.nn.functional import kl_div
from torch.testing import assert_close
from toys import DIRECTIONS, make_batch, make_model, make_task, random_lines

from rsl_fairseq.models.families import FAMILIES
from rsl_fairseq.models.search.generators import GeneratorFactory
from rsl_fairseq.models.transformer import sharing_order
from rsl_fairseq.text.dictionary import PAD
from rsl_fairseq.training.criterions import multi_agent
from rsl_fairseq.training.criterions.consistency import ConsistencyConfig, ConsistencyCriterion
from rsl_fairseq.training.criterions.reciprocal import ReciprocalConfig, ReciprocalCriterion
from rsl_fairseq.training.data.collater import Row, collate
from rsl_fairseq.training.objectives.consistency import consistency_loss
from rsl_fairseq.training.objectives.likelihood import Labels

TASK = make_task()
SOURCES, TARGETS, FIRST, SECOND = (random_lines(30, seed) for seed in range(4))
MODELS = [(family, direction) for family in FAMILIES for direction in DIRECTIONS]
MODELS += [("transformer", "l2r"), ("bart_base", "l2r")]


def build(family, direction):
    if family in FAMILIES:
        return make_model(family, direction).double()
    sizes = {"layers": 1, "embed_dim": 16, "ffn_embed_dim": 16, "attention_heads": 2}
    sides = ("encoder", "decoder")
    args = Namespace(**{f"{side}_{name}": n for side in sides for name, n in sizes.items()})
    ARCH_CONFIG_REGISTRY[family](args)
    return ARCH_MODEL_REGISTRY[family].build_model(args, TASK).eval().double()


def rows(*paraphrases, left_pad=False):
    """Each third paraphrase is rejected."""
    made = [
        Row(line, torch.tensor(x), torch.tensor(y))._replace(
            paraphrases=tuple(
                torch.tensor(each[line]) if (line + number) % 3 else None
                for number, each in enumerate(paraphrases)
            )
        )
        for line, (x, y) in enumerate(zip(SOURCES, TARGETS, strict=True))
    ]
    return made, collate(made, PAD, left_pad)


def log_probs(model, source, target):
    return model(**make_batch([source], [target])["net_input"])[0][0].log_softmax(-1)


def with_gradients(loss, model):
    weights = list(model.parameters())
    return loss, torch.autograd.grad(loss, weights, allow_unused=True, materialize_grads=True)


def plain_loss(model, row, symmetric):
    """One sentence at a time, so without padding. l1 is 0.3 and l2 is 0.6."""
    p = log_probs(model, row.source.tolist(), row.target.tolist())
    clean = torch.nn.functional.nll_loss(p, row.target, reduction="sum")
    loss = 0
    for paraphrase in row.paraphrases:
        ce, kl = clean, 0
        if paraphrase is not None:
            q = log_probs(model, paraphrase.tolist(), row.target.tolist())
            kl = kl_div(q, p if symmetric else p.detach(), reduction="sum", log_target=True)
            if symmetric:
                kl = (kl + kl_div(p, q, reduction="sum", log_target=True)) / 2
                ce = (ce + torch.nn.functional.nll_loss(q, row.target, reduction="sum")) / 2
        loss += (0.3 * ce + 0.6 * kl) / len(row.paraphrases)
    return loss


@pytest.mark.parametrize(("family", "direction"), MODELS)
@pytest.mark.parametrize("symmetric", [False, True])
def test_loss_and_gradients_are_the_plain_ones(family, direction, symmetric):
    model = build(family, direction)
    made, batch = rows(*[FIRST, SECOND][: 1 + symmetric], left_pad=True)
    settings = ConsistencyConfig(ce_weight=0.3, kl_weight=0.6, symmetric_kl=symmetric)
    calls = []
    model.register_forward_hook(lambda *_: calls.append(1))
    loss, size, _ = ConsistencyCriterion(settings, TASK)(model, batch)
    assert (len(calls), size) == (1, sum(map(len, TARGETS)))
    plain = sum(plain_loss(model, row, symmetric) for row in made)
    # fairseq's attention takes its softmax in float32.
    tolerance = 1e-7 if family in FAMILIES else 1e-4
    assert_close(with_gradients(loss, model), with_gradients(plain, model), rtol=0, atol=tolerance)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("dropout", [0.0, 0.3])
def test_a_source_as_its_own_paraphrase_diverges_by_dropout_alone(family, dropout):
    model = make_model(family, dropout=dropout).double().train()
    log = ConsistencyCriterion(ConsistencyConfig(), TASK)(model, make_batch(SOURCES, TARGETS))[2]
    assert (abs(log["kl"]) < 1e-10) == (dropout == 0)


def test_the_divergence_sends_no_gradient_into_the_clean_branch_or_a_rejected_one():
    logits = torch.randn(3, 5, 7, dtype=torch.float64, requires_grad=True)
    labels = Labels(torch.zeros(5, dtype=torch.long), torch.ones(5), torch.zeros(5))
    kept = torch.tensor([[True] * 5, [False] * 5])
    consistency_loss(logits, None, labels, kept, 0.0, 1.0, symmetric=False)[0].backward()
    assert logits.grad.abs().amax((1, 2)).gt(0).tolist() == [False, True, False]


@pytest.mark.parametrize("symmetric", [False, True])
def test_rows_of_eq_4_keep_their_loss_and_get_no_divergence(symmetric):
    model, (made, _) = make_model("rsl_transformer").double(), rows(FIRST)
    batch = collate([row._replace(pseudo=True, peer_score=-20.0) for row in made], PAD)
    ours = ConsistencyCriterion(ConsistencyConfig(symmetric_kl=symmetric), TASK)(model, batch)[0]
    plain = ReciprocalCriterion(ReciprocalConfig(), TASK)(model, batch)[0]
    assert_close(with_gradients(ours, model), with_gradients(plain / 2, model))


def agents_criterion(monkeypatch, agents):
    monkeypatch.setattr(checkpoint_utils, "load_model_ensemble", lambda *_, **__: (agents, None))
    settings = multi_agent.MultiAgentConfig(agents="a.pt:b.pt", agent_share=0.7)
    return multi_agent.MultiAgentCriterion(settings, TASK)


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_ml_nmt_learns_from_the_mean_of_the_agents_probabilities(monkeypatch, direction):
    student, *agents = (build(family, direction) for family in FAMILIES)
    criterion, plain = agents_criterion(monkeypatch, agents), 0
    for source, target in zip(SOURCES, TARGETS, strict=True):
        mean = sum(log_probs(agent, source, target).exp().detach() for agent in agents) / 3
        p = log_probs(student, source, target)
        ce = torch.nn.functional.nll_loss(p, torch.tensor(target), reduction="sum")
        plain += 0.3 * ce + 0.7 * kl_div(p, mean, reduction="sum")
    loss = criterion(student, make_batch(SOURCES, TARGETS))[0]
    assert_close(with_gradients(loss, student), with_gradients(plain, student))
    assert not list(criterion.parameters())


def test_an_agent_of_the_other_direction_is_refused(monkeypatch):
    criterion = agents_criterion(monkeypatch, [make_model("rsl_transformer", "r2l")])
    with pytest.raises(ValueError, match="student's direction"):
        criterion(make_model("rsl_transformer"), make_batch(SOURCES, TARGETS))


@pytest.mark.parametrize(
    ("strategy", "order"),
    [("sequence", "001122"), ("cycle", "012012"), ("cycle_rev", "012210")],
)
def test_shared_layers_compute_what_copies_of_them_would(strategy, order):
    assert "".join(map(str, sharing_order(6, 3, strategy))) == order
    depth = {"encoder_layers": 6, "decoder_layers": 6}
    shared = make_model("rsl_transformer", distinct_layers=3, layer_sharing=strategy, **depth)
    three = make_model("rsl_transformer", encoder_layers=3, decoder_layers=3)
    assert len(list(shared.parameters())) == len(list(three.parameters()))
    copies = make_model("rsl_transformer", **depth)
    copies.load_state_dict(shared.state_dict())
    batch, options = make_batch(SOURCES[:4], TARGETS[:4]), Namespace(max_len_b=5)
    task = make_task()
    GeneratorFactory.install(task)
    found = (task.build_generator([x], options).generate([x], batch) for x in (shared, copies))
    assert_close(*found)


def test_sharing_that_cannot_work_is_refused():
    with pytest.raises(ValueError, match="does not divide"):
        make_model("rsl_transformer", distinct_layers=3)
    with pytest.raises(ValueError, match="rsl_transformer alone"):
        make_model("rsl_dynamicconv", distinct_layers=1)
