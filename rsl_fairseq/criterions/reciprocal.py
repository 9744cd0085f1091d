"""Eq. 2 to 5 of the RSL paper as a fairseq criterion."""

import math
from dataclasses import dataclass
from typing import Any, Optional

import torch
from fairseq import metrics
from fairseq.criterions import FairseqCriterion
from fairseq.criterions.label_smoothed_cross_entropy import LabelSmoothedCrossEntropyCriterion
from fairseq.dataclass import ChoiceEnum, FairseqDataclass
from torch import Tensor

from rsl_fairseq.compat.flags import flag
from rsl_fairseq.objectives.likelihood import (
    cross_entropy,
    projected_cross_entropy,
    target_log_probs,
)
from rsl_fairseq.objectives.reverse_kl import exact_reverse_kl, robust_reverse_kl

Form = ChoiceEnum(["robust", "exact"])


@dataclass
class ReciprocalConfig(FairseqDataclass):
    label_smoothing: float = flag(0.0, "label smoothing, on all rows but those of Eq. 4")
    reverse_kl_form: Form = flag(  # type: ignore[valid-type]
        "robust", "robust: per token and clipped; exact: Eq. 5 as printed"
    )
    reverse_kl_weight: Optional[float] = flag(None, "beta; 1 if robust, teachers - 1 if exact")
    reverse_kl_clip: float = flag(1.0, "robust form: the largest weight of a token, in nats")
    pseudo_weight: Optional[float] = flag(None, "weight of pseudo rows; 1, or teachers if exact")
    bf16_autocast: bool = flag(False, "run the model in bfloat16, with float32 weights")


class ReciprocalCriterion(FairseqCriterion):
    """Cross-entropy on real pairs and peers' outputs, and reverse KL on the model's own.

    One of k teachers is drawn for each source, so weighting pseudo rows by k, and own rows by a
    further k - 1, gives the sum over peers in Eq. 5.
    """

    def __init__(self, cfg: ReciprocalConfig, task: Any) -> None:
        super().__init__(task)
        self.exact = str(cfg.reverse_kl_form) == "exact"
        teachers = max(1, len(getattr(task, "teachers", ())))
        beta, pseudo_weight = (teachers - 1, teachers) if self.exact else (1, 1)
        self.beta = beta if cfg.reverse_kl_weight is None else cfg.reverse_kl_weight
        self.pseudo_weight = pseudo_weight if cfg.pseudo_weight is None else cfg.pseudo_weight
        self.smoothing, self.clip = cfg.label_smoothing, cfg.reverse_kl_clip
        self.bf16_autocast = cfg.bf16_autocast

    def forward(
        self, model: Any, sample: dict[str, Any], reduce: bool = True
    ) -> tuple[Tensor, int, dict[str, Any]]:
        target = sample["target"]
        weights = torch.ones(len(target), dtype=torch.float64, device=target.device)
        smoothing = torch.full_like(weights, self.smoothing)
        if "pseudo" in sample:
            weights.masked_fill_(sample["pseudo"], self.pseudo_weight)
        own = sample.get("own_rows", ())
        if len(own):
            reverse_kl, slope = self._reverse_kl(model, sample)
            # Cross-entropy is -log p, so this weight gives the gradient slope * grad log p.
            weights[own] = -self.pseudo_weight * self.beta * slope
            smoothing[own] = 0

        outputs, output_weight, rows, targets = self._run(model, sample["net_input"], target)
        if output_weight is None:
            loss, nll = cross_entropy(outputs, targets, weights[rows], smoothing[rows])
        else:
            loss, nll = projected_cross_entropy(
                outputs, output_weight, targets, weights[rows], smoothing[rows]
            )

        own_loss = loss.new_zeros(())
        if len(own):
            # Give own rows the value of their true loss. The gradient is already right.
            stand_in = torch.zeros_like(weights).index_add_(0, rows, nll * weights[rows])[own].sum()
            own_loss = (self.pseudo_weight * self.beta * reverse_kl.sum()).to(loss.dtype)
            loss = loss + (own_loss - stand_in.to(loss.dtype))
        # Signed weights can sum to zero, so the gradient is divided by the plain token count.
        tokens = sample["ntokens"]
        log = {"loss": loss.detach(), "nll_loss": nll.sum(), "reverse_kl": own_loss}
        counts = {"ntokens": tokens, "nsentences": len(target), "sample_size": tokens}
        return loss, tokens, log | counts

    def _run(
        self, model: Any, net_input: dict[str, Tensor], target: Tensor
    ) -> tuple[Tensor, Tensor | None, Tensor, Tensor]:
        """For the N real tokens: features [N, D], the output weight, their rows and targets.

        A model that is not ours gives logits [N, V] and no weight.
        """
        request = {"features_only": True} if hasattr(model, "direction") else {}
        if self.bf16_autocast:
            with torch.autocast(target.device.type, torch.bfloat16):
                outputs, extra = model(**net_input, **request)
            outputs = outputs.bfloat16()
        else:
            outputs, extra = model(**net_input, **request)
        real = target.flatten().ne(self.padding_idx).nonzero()[:, 0]
        output_weight = extra["output_weight"].to(outputs.dtype) if request else None
        outputs = outputs.flatten(0, 1).index_select(0, real)
        return outputs, output_weight, real // target.size(1), target.flatten()[real]

    @torch.no_grad()
    def _reverse_kl(self, model: Any, sample: dict[str, Any]) -> tuple[Tensor, Tensor]:
        """The loss and its slope on own rows. Dropout is off, as it was for the peers."""
        own, peers = sample["own_rows"], sample["peer_scores"]
        net_input = {name: value[own] for name, value in sample["net_input"].items()}
        training = model.training
        model.eval()
        outputs, output_weight, rows, targets = self._run(model, net_input, sample["target"][own])
        model.train(training)
        if output_weight is None:
            ones = torch.ones_like(targets)
            token_scores = -cross_entropy(outputs, targets, ones, 0 * ones)[1]
        else:
            token_scores = target_log_probs(outputs, output_weight, targets)
        log_prob = torch.zeros_like(peers).index_add_(0, rows, token_scores.to(peers.dtype))
        if self.exact:
            return exact_reverse_kl(log_prob, peers)
        lengths = sample["target"][own].ne(self.padding_idx).sum(1)
        return robust_reverse_kl(log_prob, peers, lengths, self.clip)

    @classmethod
    def reduce_metrics(cls, logging_outputs: list[dict[str, Any]]) -> None:
        """Log in bits for each token, as fairseq's criterions do."""
        LabelSmoothedCrossEntropyCriterion.reduce_metrics(logging_outputs)
        tokens = sum(log.get("ntokens", 0) for log in logging_outputs)
        reverse_kl = sum(log.get("reverse_kl", 0) for log in logging_outputs)
        metrics.log_scalar("reverse_kl", reverse_kl / tokens / math.log(2), tokens, round=4)

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True
