"""Eq. 2 to 5 of the RSL paper as a fairseq criterion."""

import math
from dataclasses import dataclass
from typing import Any, Optional

import torch
from fairseq import metrics
from fairseq.criterions import FairseqCriterion
from fairseq.criterions.label_smoothed_cross_entropy import LabelSmoothedCrossEntropyCriterion
from fairseq.dataclass import ChoiceEnum, FairseqDataclass
from omegaconf import II
from torch import Tensor

from rsl_fairseq.compat.flags import flag
from rsl_fairseq.training.criterions.fixed_models import FixedModels
from rsl_fairseq.training.objectives.chunking import chunk_rows, log_probabilities
from rsl_fairseq.training.objectives.likelihood import Labels, likelihood_loss, target_log_probs
from rsl_fairseq.training.objectives.reverse_kl import (
    exact_reverse_kl,
    robust_reverse_kl,
    token_reverse_kl,
)

Form = ChoiceEnum(["robust", "exact"])


@dataclass
class ReciprocalConfig(FairseqDataclass):
    """The flags of the criterion `reciprocal`."""

    label_smoothing: float = flag(0.0, "label smoothing; own outputs under reverse_kl get none")
    reverse_kl_form: Optional[Form] = flag(  # type: ignore[valid-type]
        None,
        "the reverse-KL loss, which --peer-scores needs: for each token and clipped (robust), or"
        " the paper's Eq. 5 (exact)",
    )
    reverse_kl_weight: Optional[float] = flag(
        None, "weight of the reverse-KL loss; by default 1, or teachers - 1 if exact"
    )
    reverse_kl_clip: float = flag(1.0, "robust form: the largest weight of a token, in nats")
    pseudo_weight: Optional[float] = flag(
        None, "weight of pseudo-labelled pairs; by default 1, or the teachers' number if exact"
    )
    bf16_autocast: bool = flag(False, "run the model in bfloat16, with float32 weights")
    report_accuracy: bool = flag(
        False, "also log the share of target tokens that the model ranks first, without dropout"
    )
    sentence_avg: bool = II("optimization.sentence_avg")


class ReciprocalCriterion(FairseqCriterion):
    """Cross-entropy on real pairs and peers' outputs, and reverse KL on the model's own.

    One of k teachers is drawn for each source, so weighting pseudo rows by k, and own rows by a
    further k - 1, gives the sum over peers in Eq. 5.
    """

    ce_weight = 1.0
    logged: tuple[str, ...] = ("reverse_kl",)

    def __init__(self, cfg: ReciprocalConfig, task: Any) -> None:
        super().__init__(task)
        self.exact = str(cfg.reverse_kl_form) == "exact"
        teachers = max(1, len(getattr(task, "teachers", ())))
        beta, pseudo_weight = (teachers - 1, teachers) if self.exact else (1, 1)
        self.beta = beta if cfg.reverse_kl_weight is None else cfg.reverse_kl_weight
        self.pseudo_weight = pseudo_weight if cfg.pseudo_weight is None else cfg.pseudo_weight
        self.smoothing, self.clip = cfg.label_smoothing, cfg.reverse_kl_clip
        self.bf16_autocast, self.report_accuracy = cfg.bf16_autocast, cfg.report_accuracy
        self.sentence_avg = cfg.sentence_avg is True  # Outside fairseq's config it is a string.
        task_cfg = getattr(task, "cfg", None)
        if getattr(task_cfg, "peer_scores", None) and cfg.reverse_kl_form is None:
            raise ValueError("--peer-scores needs --reverse-kl-form, either robust or exact.")
        paths = getattr(task_cfg, "peers", None)
        if paths and (self.exact or self.clip != ReciprocalConfig.reverse_kl_clip):
            raise ValueError("--reverse-kl-form and --reverse-kl-clip need --peer-scores.")
        self.peers = FixedModels("--peers", paths, task) if paths else None

    def forward(
        self, model: Any, sample: dict[str, Any], reduce: bool = True
    ) -> tuple[Tensor, int, dict[str, Any]]:
        """Return the batch's summed loss, the number to divide it by, and what is to be logged."""
        target = sample["target"]
        weights = torch.ones(len(target), dtype=torch.float64, device=target.device)
        smoothing = torch.full_like(weights, self.smoothing)
        if "pseudo" in sample:
            weights.masked_fill_(sample["pseudo"], self.pseudo_weight)
        own = sample.get("own_rows", ())
        if len(own) and self.peers:
            weights.index_fill_(0, own, 0)
        elif len(own):
            reverse_kl, slope = self._reverse_kl(model, sample)
            # Cross-entropy is -log p, so this weight gives the gradient slope * grad log p.
            weights[own] = -self.pseudo_weight * self.beta * slope
            smoothing.index_fill_(0, own, 0)

        tokens = self._real_tokens(target, sample["ntokens"])
        rows = tokens // target.size(1)
        labels = Labels(target.flatten()[tokens], weights[rows], smoothing[rows])
        loss, figures = self.token_loss(model, sample, tokens, labels)
        nll = figures[0]

        own_loss = loss.new_zeros(())
        if len(own) and self.peers:
            divergence = self._token_reverse_kl(model, self.peers.beside(model), sample)
            own_loss = self.pseudo_weight * self.beta * divergence
            loss = loss + self.ce_weight * own_loss
        elif len(own):
            # Give own rows the value of their true loss. The gradient is already right.
            stand_in = torch.zeros_like(weights).index_add_(0, rows, nll * weights[rows])[own].sum()
            own_loss = (self.pseudo_weight * self.beta * reverse_kl.sum()).to(loss.dtype)
            loss = loss + self.ce_weight * (own_loss - stand_in.to(loss.dtype))
        # Signed weights can sum to zero, so the gradient is divided by the plain token count.
        size = len(target) if self.sentence_avg else len(tokens)
        log = {"loss": loss.detach(), "nll_loss": nll.sum(), "reverse_kl": own_loss.detach()}
        counts = {"ntokens": len(tokens), "nsentences": len(target), "sample_size": size}
        if self.report_accuracy:
            log["n_correct"] = self._count_correct(model, sample, tokens, labels.targets)
            counts["total"] = len(tokens)
        return loss, size, log | counts | {"kl": figures[1:].sum()}

    def token_loss(
        self, model: Any, sample: dict[str, Any], tokens: Tensor, labels: Labels
    ) -> tuple[Tensor, Tensor]:
        """Return the summed loss of the target's `tokens`, and F figures [F, N] for each.

        The first is the negative log-likelihood, and any others are divergences. Subclasses
        override this.
        """
        return likelihood_loss(*self.run(model, sample["net_input"], tokens), labels)

    def run(
        self, model: Any, net_input: dict[str, Tensor], tokens: Tensor, branches: int = 1
    ) -> tuple[Tensor, Tensor | None]:
        """Run `model`, and return its features [K, N, D] at `tokens` and its output weight.

        `net_input` holds K = `branches` batches of one shape, one after the other.

        A model that is not ours gives logits [K, N, V] and no weight.
        """
        request = {"features_only": True} if hasattr(model, "direction") else {}
        if self.bf16_autocast:
            with torch.autocast(tokens.device.type, torch.bfloat16):
                outputs, extra = model(**net_input, **request)
            outputs = outputs.bfloat16()
        else:
            outputs, extra = model(**net_input, **request)
        output_weight = extra["output_weight"].to(outputs.dtype) if request else None
        starts = torch.arange(branches, device=tokens.device) * outputs[..., 0].numel() // branches
        chosen = outputs.flatten(0, 1).index_select(0, (starts[:, None] + tokens).flatten())
        return chosen.unflatten(0, (branches, -1)), output_weight

    def _real_tokens(self, target: Tensor, count: int) -> Tensor:
        """The `count` places where the flattened target is not padding.

        `nonzero` would make the host wait for the GPU, to learn how many there are.
        """
        return target.flatten().eq(self.padding_idx).byte().argsort(stable=True)[:count]

    def _run_without_dropout(
        self, model: Any, net_input: dict[str, Tensor], tokens: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        training = model.training
        outputs, output_weight = self.run(model.eval(), net_input, tokens)
        model.train(training)
        return outputs[0], output_weight

    @torch.no_grad()
    def _count_correct(
        self, model: Any, sample: dict[str, Any], tokens: Tensor, targets: Tensor
    ) -> Tensor:
        outputs, weight = self._run_without_dropout(model, sample["net_input"], tokens)
        chunks = outputs.split(chunk_rows(outputs))
        return torch.cat([log_probabilities(x, weight).argmax(1) for x in chunks]).eq(targets).sum()

    def _own_part(self, sample: dict[str, Any]) -> tuple[dict[str, Tensor], Tensor, Tensor]:
        """The own rows' input, their targets, and where those are not padding."""
        own = sample["own_rows"]
        net_input = {name: value[own] for name, value in sample["net_input"].items()}
        target = sample["target"][own]
        return net_input, target, self._real_tokens(target, sample["own_ntokens"])

    def _token_reverse_kl(self, model: Any, peers: list[Any], sample: dict[str, Any]) -> Tensor:
        net_input, _, tokens = self._own_part(sample)
        with torch.no_grad():
            theirs = [self.run(peer, net_input, tokens) for peer in peers]
        return token_reverse_kl(*self.run(model, net_input, tokens), theirs)

    @torch.no_grad()
    def _reverse_kl(self, model: Any, sample: dict[str, Any]) -> tuple[Tensor, Tensor]:
        """The loss and its slope on own rows. Dropout is off, as it was for the peers."""
        (net_input, target, tokens), peers = self._own_part(sample), sample["peer_scores"]
        outputs, output_weight = self._run_without_dropout(model, net_input, tokens)
        scores = target_log_probs(outputs, output_weight, target.flatten()[tokens])
        log_prob = torch.zeros_like(peers)
        log_prob.index_add_(0, tokens // target.size(1), scores.to(peers.dtype))
        if self.exact:
            return exact_reverse_kl(log_prob, peers)
        return robust_reverse_kl(log_prob, peers, target.ne(self.padding_idx).sum(1), self.clip)

    @classmethod
    def reduce_metrics(cls, logging_outputs: list[dict[str, Any]]) -> None:
        """Log in bits for each token, as fairseq's criterions do."""
        LabelSmoothedCrossEntropyCriterion.reduce_metrics(logging_outputs)
        tokens = sum(log.get("ntokens", 0) for log in logging_outputs)
        for name in cls.logged:
            total = sum(log.get(name, 0) for log in logging_outputs)
            metrics.log_scalar(name, total / tokens / math.log(2), tokens, round=4)

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True
