"""ML-NMT (Bi et al. 2019) as a fairseq criterion."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from rsl_fairseq.compat.flags import flag
from rsl_fairseq.training.criterions.fixed_models import FixedModels
from rsl_fairseq.training.criterions.reciprocal import ReciprocalConfig, ReciprocalCriterion
from rsl_fairseq.training.objectives.distillation import distillation_loss
from rsl_fairseq.training.objectives.likelihood import Labels


@dataclass
class MultiAgentConfig(ReciprocalConfig):
    """The flags of the criterion `multi_agent`, besides those of `reciprocal`."""

    agents: str = flag("", "checkpoints of the fixed models to learn from, separated by colons")
    agent_share: float = flag(0.5, "the share of the loss that is the divergence from the agents")


class MultiAgentCriterion(ReciprocalCriterion):
    """The student learns, token by token, from the mean of fixed agents' probabilities."""

    logged = ("kl",)

    def __init__(self, cfg: MultiAgentConfig, task: Any) -> None:
        super().__init__(cfg, task)
        if not 0 <= cfg.agent_share <= 1:
            raise ValueError(f"--agent-share must be from 0 to 1, not {cfg.agent_share:g}.")
        if cfg.agent_share > 0 and not cfg.agents:
            raise ValueError("multi_agent needs --agents, or --agent-share 0 to train without any.")
        self.share = cfg.agent_share
        self.agents = FixedModels("--agents", cfg.agents, task) if cfg.agents else None

    def token_loss(
        self, model: Any, sample: dict[str, Any], tokens: Tensor, labels: Labels
    ) -> tuple[Tensor, Tensor]:
        """Run the agents and the student, and return the summed loss and figures."""
        if self.agents is None:
            return super().token_loss(model, sample, tokens, labels)
        with torch.no_grad():
            agents = [self.run(x, sample["net_input"], tokens) for x in self.agents.beside(model)]
        student = self.run(model, sample["net_input"], tokens)
        return distillation_loss(*student, labels, agents, self.share)
