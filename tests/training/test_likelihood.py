import pytest
import torch
from fairseq.criterions.label_smoothed_cross_entropy import LabelSmoothedCrossEntropyCriterion
from torch.testing import assert_close
from toys import make_batch, make_model, make_task, random_lines

from benchmarks.stock import stock_twin
from rsl_fairseq.models.families import FAMILIES
from rsl_fairseq.text.dictionary import PAD
from rsl_fairseq.training.criterions.reciprocal import ReciprocalConfig, ReciprocalCriterion
from rsl_fairseq.training.objectives.likelihood import Labels, likelihood_loss
from rsl_fairseq.training.objectives.reverse_kl import robust_reverse_kl

BATCH = make_batch(random_lines(70, seed=1), random_lines(70, seed=2))


def loss_and_gradients(criterion, model, batch=BATCH):
    loss, sample_size, _ = criterion(model, batch)
    return loss, sample_size, torch.autograd.grad(loss, list(model.parameters()))


@pytest.mark.parametrize("tokens", [1, 256, 700])
def test_chunks_give_the_plain_loss_and_gradients(tokens):
    features = torch.randn(tokens, 8, dtype=torch.float64, requires_grad=True)
    table = torch.randn(11, 8, dtype=torch.float64, requires_grad=True)
    labels = Labels(torch.randint(11, (tokens,)), torch.randn(tokens), torch.rand(tokens).double())
    log_probs = (features @ table.T).log_softmax(1)
    right = torch.nn.functional.one_hot(labels.targets, 11).bool()
    wanted = torch.where(right, 1 - labels.smoothing[:, None], labels.smoothing[:, None] / 10)
    plain = -((wanted * log_probs).sum(1) * labels.weights).sum(), -log_probs[right][None]
    chunked = likelihood_loss(features[None], table, labels)
    assert_close(chunked, plain)
    assert_close(
        *(torch.autograd.grad(3 * each[0], [features, table]) for each in (chunked, plain))
    )


@pytest.mark.parametrize("family", [*FAMILIES, "stock"])
def test_on_bitext_it_is_fairseqs_label_smoothed_criterion(family):
    task = make_task()
    model = make_model(family.replace("stock", "rsl_transformer"), "r2l", share_all_embeddings=True)
    model = stock_twin(model) if family == "stock" else model
    ours = ReciprocalCriterion(ReciprocalConfig(label_smoothing=0.1), task)
    theirs = LabelSmoothedCrossEntropyCriterion(task, sentence_avg=False, label_smoothing=0.1)
    assert_close(
        *(loss_and_gradients(each, model) for each in (ours, theirs)), rtol=1e-4, atol=1e-3
    )


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("precision", ["fp16", "bf16"])
def test_half_precision_stays_close(family, precision):
    own = {"own_rows": torch.tensor([0, 3]), "peer_scores": torch.tensor([-3.0, -90.0]).double()}
    batch = make_batch(random_lines(6, seed=1), random_lines(6, seed=2)) | own
    batch["own_ntokens"] = int(batch["target"][[0, 3]].ne(PAD).sum())
    model, task = make_model(family), make_task()
    loss, _, gradients = loss_and_gradients(
        ReciprocalCriterion(ReciprocalConfig(), task), model, batch
    )
    criterion = ReciprocalCriterion(ReciprocalConfig(bf16_autocast=precision == "bf16"), task)
    model = model.half() if precision == "fp16" else model
    half_loss, _, half_gradients = loss_and_gradients(criterion, model, batch)
    exact, rounded = (
        torch.cat([x.flatten() for x in each]) for each in (gradients, half_gradients)
    )
    assert half_loss.item() == pytest.approx(loss.item(), rel=0.02)
    assert 0 < (rounded - exact).norm() < 0.1 * exact.norm()


def test_the_robust_form_is_huber_and_returns_its_slope():
    log_prob = torch.tensor([-30.0, -12.0, -10.0, -1.0], requires_grad=True)
    peers, lengths = torch.full((4,), -10.0), torch.tensor([5, 4, 7, 3])
    loss, slope = robust_reverse_kl(log_prob, peers, lengths, clip=1.0)
    huber = torch.nn.functional.huber_loss(log_prob / lengths, peers / lengths, reduction="none")
    assert_close(loss, lengths * huber)
    assert slope.tolist() == [-1, -0.5, 0, 1]
    assert_close(torch.autograd.grad((lengths * huber).sum(), log_prob)[0], slope)
