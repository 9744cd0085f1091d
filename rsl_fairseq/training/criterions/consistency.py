"""Consistency regularization as a fairseq criterion."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from rsl_fairseq.compat.flags import flag
from rsl_fairseq.training.criterions.reciprocal import ReciprocalConfig, ReciprocalCriterion
from rsl_fairseq.training.objectives.consistency import consistency_loss
from rsl_fairseq.training.objectives.likelihood import Labels


@dataclass
class ConsistencyConfig(ReciprocalConfig):
    """The flags of the criterion `consistency`, besides those of `reciprocal`."""

    ce_weight: float = flag(0.5, "weight of the cross-entropy (l1)")
    kl_weight: float = flag(
        0.5, "weight of the divergence between a source's and a paraphrase's predictions (l2)"
    )
    symmetric_kl: bool = flag(
        False, "train both the source's and the paraphrase's predictions alike, as R-Drop does"
    )


class ConsistencyCriterion(ReciprocalCriterion):
    """`reciprocal`, plus the divergence between the predictions for a source and its paraphrases.

    Where the task gives no paraphrases, the source is its own, and only dropout sets them apart.
    """

    logged = ("reverse_kl", "kl")

    def __init__(self, cfg: ConsistencyConfig, task: Any) -> None:
        super().__init__(cfg, task)
        if min(cfg.ce_weight, cfg.kl_weight) < 0:
            raise ValueError("--ce-weight and --kl-weight cannot be negative.")
        self.ce_weight, self.kl_weight = cfg.ce_weight, cfg.kl_weight
        self.symmetric = cfg.symmetric_kl

    def token_loss(
        self, model: Any, sample: dict[str, Any], tokens: Tensor, labels: Labels
    ) -> tuple[Tensor, Tensor]:
        """Run sources and paraphrases as one batch, and return the summed loss and figures."""
        source, previous = (sample["net_input"][x] for x in ("src_tokens", "prev_output_tokens"))
        if "paraphrases" in sample:
            paraphrases, kept = sample["paraphrases"], sample["kept"].clone()
        elif model.training:
            paraphrases, kept = source, source.new_ones((1, len(source)), dtype=torch.bool)
        else:  # Validation: two branches would be equal.
            scaled = labels._replace(weights=self.ce_weight * labels.weights)
            return super().token_loss(model, sample, tokens, scaled)
        if "own_rows" in sample:
            kept.index_fill_(1, sample["own_rows"], False)  # Their weights have both signs.
        sources, branches = torch.cat([source, paraphrases]), len(kept) + 1
        net_input = {
            "src_tokens": sources,
            "src_lengths": sources.ne(self.padding_idx).sum(1),
            "prev_output_tokens": previous.repeat(branches, 1),
        }
        return consistency_loss(
            *self.run(model, net_input, tokens, branches),
            labels,
            kept[:, tokens // previous.size(1)],
            self.ce_weight,
            self.kl_weight,
            self.symmetric,
        )
