"""Eq. 2 to 5, exactly, in float64, on models whose 15 strings can be enumerated."""

import itertools
import random
from types import SimpleNamespace

import pytest
import torch
from fairseq.models import FairseqDecoder, FairseqEncoder
from torch import nn
from torch.testing import assert_close
from toys import DIRECTIONS, make_model, make_task, random_lines, token_scores

from rsl_fairseq.inference.scoring import score_translations
from rsl_fairseq.models.base import DirectedModel
from rsl_fairseq.models.config import ModelConfig
from rsl_fairseq.text.dictionary import EOS, PAD
from rsl_fairseq.training.criterions.reciprocal import ReciprocalConfig, ReciprocalCriterion
from rsl_fairseq.training.data.collater import Row, collate

A, B = 4, 5
STRINGS = [(*word, EOS) for length in range(4) for word in itertools.product((A, B), repeat=length)]
SOURCE = [A, EOS]
TASK = make_task(6)


class NoEncoder(FairseqEncoder):
    def forward(self, src_tokens, src_lengths):
        return None


class Table(FairseqDecoder):
    """A row of logits for each prefix. After three letters only EOS is possible."""

    def __init__(self):
        super().__init__(TASK.tgt_dict)
        self.output_projection = nn.Linear(len(STRINGS) + 1, 6, bias=False, dtype=torch.float64)
        weight = nn.init.normal_(self.output_projection.weight).detach()
        weight[[0, PAD, 3]] = -1000
        weight[A:, 7:15] = -1000

    def extract_features(self, previous, _):
        index = {string[:-1]: number for number, string in enumerate(STRINGS)}
        states = [
            [index.get(tuple(row[1 : end + 1]), len(STRINGS)) for end in range(len(row))]
            for row in previous.tolist()
        ]
        return nn.functional.one_hot(torch.tensor(states), 16).double(), {"attn": None}


def tabular(direction):
    return DirectedModel(ModelConfig(direction=direction), NoEncoder(TASK.src_dict), Table())


def log_probs(model):
    """Of all strings, straight from the table."""
    table = model.decoder.output_projection.weight.T.log_softmax(-1)
    totals = []
    for string in STRINGS:
        written = (*string[-2::-1], EOS) if model.direction == "r2l" else string
        states = [STRINGS.index((*written[:end], EOS)) for end in range(len(written))]
        totals.append(table[states, written].sum())
    return torch.stack(totals)


def kl(p, q):
    return (p.exp() * (p - q)).sum()


def criterion_for(teachers=1, **settings):
    task = make_task(6)
    task.teachers = ["teacher"] * teachers
    return ReciprocalCriterion(ReciprocalConfig(**settings), task)


def row(string, pseudo=True, peer_score=None, source=SOURCE):
    return Row(0, torch.tensor(source), torch.tensor(string), pseudo, peer_score)


def gradient(value, model):
    return torch.cat([x.flatten() for x in torch.autograd.grad(value, list(model.parameters()))])


def expected_gradient(criterion, model, rows, log_weights):
    losses = torch.stack([criterion(model, collate([each], PAD))[0] for each in rows])
    return gradient((log_weights.detach().exp() * losses).sum(), model)


def own_rows(peers):
    scores = [score_translations(peer, [SOURCE], [STRINGS], 100)[0] for peer in peers]
    return [row(y, peer_score=m) for y, m in zip(STRINGS, sum(scores) / len(peers), strict=True)]


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_the_strings_are_the_whole_distribution(direction):
    assert len(STRINGS) == 15
    assert log_probs(tabular(direction)).exp().sum().item() == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("directions", list(itertools.product(DIRECTIONS, repeat=2)))
def test_eq_3_is_the_gradient_of_the_forward_kl(directions):
    student, peer = map(tabular, directions)
    found = expected_gradient(criterion_for(), student, map(row, STRINGS), log_probs(peer))
    assert_close(
        found, gradient(kl(log_probs(peer), log_probs(student)), student), rtol=0, atol=1e-12
    )


@pytest.mark.parametrize("directions", list(itertools.product(DIRECTIONS, repeat=2)))
def test_eq_4_is_the_gradient_of_the_reverse_kl(directions):
    student, peer = map(tabular, directions)
    criterion = criterion_for(2, reverse_kl_form="exact", pseudo_weight=1, label_smoothing=0.1)
    found = expected_gradient(criterion, student, own_rows([peer]), log_probs(student))
    wanted = gradient(kl(log_probs(student), log_probs(peer)), student)
    assert wanted.abs().max() > 0.01
    assert_close(found, wanted, rtol=0, atol=1e-12)


def token_criterion(peers):
    criterion = criterion_for(label_smoothing=0.1)
    criterion.peers = SimpleNamespace(beside=lambda _: peers)
    return criterion


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_token_by_token_its_mean_is_the_reverse_kl_with_prefixes_held_fixed(direction):
    student, *peers = map(tabular, [direction] * 3)
    criterion, rows, p = token_criterion(peers), own_rows(peers), log_probs(student)
    losses = torch.stack([criterion(student, collate([each], PAD))[0] for each in rows])
    assert_close(p.exp() @ losses, sum(kl(p, log_probs(peer)) for peer in peers) / 2)

    own, *others = (x.decoder.output_projection.weight.T.log_softmax(-1) for x in (student, *peers))
    by_prefix = (own.exp() * (own - sum(others) / 2)).sum(1)
    wanted = 0
    for string, chance in zip(STRINGS, p.detach().exp(), strict=True):
        written = string[-2::-1] if direction == "r2l" else string[:-1]
        prefixes = [STRINGS.index((*written[:end], EOS)) for end in range(len(string))]
        wanted += chance * by_prefix[prefixes].sum()
    found = expected_gradient(criterion, student, rows, p)
    assert_close(found, gradient(wanted, student), rtol=0, atol=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_the_printed_estimate_has_by_far_the_most_variance(seed):
    torch.manual_seed(seed)
    student, peer = tabular("l2r"), tabular("l2r")
    batches, chances = [collate([x], PAD) for x in own_rows([peer])], log_probs(student).exp()

    def variance(criterion):
        each = torch.stack([gradient(criterion(student, x)[0], student) for x in batches])
        return (chances @ (each - chances @ each).square()).sum().item()

    exact = variance(criterion_for(2, reverse_kl_form="exact", pseudo_weight=1))
    robust, tokens = variance(criterion_for()), variance(token_criterion([peer]))
    assert exact > 10 * tokens and exact > 4 * robust


def test_drawing_one_teacher_gives_eq_5():
    student, *peers = map(tabular, ("l2r", "l2r", "r2l", "r2l"))
    criterion = criterion_for(4, reverse_kl_form="exact")
    drawn = [expected_gradient(criterion, student, own_rows(peers), log_probs(student))]
    drawn += [expected_gradient(criterion, student, map(row, STRINGS), log_probs(p)) for p in peers]
    real = gradient(criterion(student, collate([row(STRINGS[5], pseudo=False)], PAD))[0], student)
    p = log_probs(student)
    eq_2 = -p[5] + sum(kl(log_probs(peer), p) + kl(p, log_probs(peer)) for peer in peers)
    assert_close(real + sum(drawn) / 4, gradient(eq_2, student), rtol=0, atol=1e-11)


@pytest.mark.parametrize("form", ["exact", "robust"])
def test_equal_models_give_no_reverse_gradient(form):
    student = tabular("r2l")
    criterion = criterion_for(2, reverse_kl_form=form, label_smoothing=0.1)
    loss, _, _ = criterion(student, collate(own_rows([student]), PAD))
    assert loss.abs() < 1e-12
    assert gradient(loss, student).abs().max() < 1e-12


def test_the_robust_loss_is_the_formula():
    student, peer = tabular("l2r"), tabular("r2l")
    criterion = criterion_for(reverse_kl_weight=0.5, reverse_kl_clip=0.3)
    loss, sample_size, _ = criterion(student, collate(own_rows([peer]), PAD))
    n = torch.tensor([len(string) for string in STRINGS])
    d = (log_probs(student) - log_probs(peer)) / n
    wanted = (0.5 * n * nn.functional.huber_loss(d, 0 * d.detach(), "none", 0.3)).sum()
    assert sample_size == n.sum()
    assert_close((loss, gradient(loss, student)), (wanted, gradient(wanted, student)))


def test_dropout_does_not_enter_the_weight():
    model = make_model("rsl_transformer", dropout=0.5).double()
    source, target = random_lines(2)
    score = token_scores(model, [source], [target])[0].sum().item()
    batch = collate([row(target, peer_score=score, source=source)], PAD)
    loss, _, _ = criterion_for()(model.train(), batch)
    assert model.training
    assert gradient(loss, model).abs().max() < 1e-10


@pytest.mark.parametrize("seed", range(4))
def test_padding_order_and_splitting_do_not_change_an_update(seed):
    draw = random.Random(seed)
    student, criterion = tabular(DIRECTIONS[seed % 2]), criterion_for(3, label_smoothing=0.1)
    rows = own_rows([tabular("r2l")]) + [row(y, pseudo=draw.random() < 0.5) for y in STRINGS]

    def update(batches):
        losses, sizes, _ = zip(*(criterion(student, collate(b, PAD)) for b in batches), strict=True)
        return gradient(sum(losses), student) / sum(sizes)

    whole, cut = update([rows]), draw.randrange(1, len(rows))
    draw.shuffle(rows)
    for batches in ([rows], [rows[:cut], rows[cut:]], [[each] for each in rows]):
        assert_close(update(batches), whole, rtol=0, atol=1e-12)
