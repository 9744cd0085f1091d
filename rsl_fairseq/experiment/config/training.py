"""The settings of one training, and their defaults for each model size."""

from typing import Any, Literal

from pydantic import Field

from rsl_fairseq.labels.paraphrases.settings import Consistency
from rsl_fairseq.schema import Count, Flags, Section, Share, Switch, merged

# For each size: tokens per update, the peak learning rate, and updates.
BY_SIZE = {
    "micro": (1500, 0.006, 3000),
    "tiny": (4096, 0.005, 12_000),
    "iwslt": (4096, 0.0005, 50_000),
    "base": (32_768, 0.0007, 100_000),
    "big": (32_768, 0.0005, 200_000),
}


class BackTranslation(Switch):
    search: Literal["beam", "sampling", "noised_beam"] = "beam"
    """How the reverse model translates. The noise of `noised_beam` is drawn anew each epoch."""
    tag: bool = False
    """Start each back-translated source with a token that marks it as synthetic."""


class Training(Section):
    """As written in a config. What is left out comes from the level above, or from the size."""

    max_updates: Count | None = None
    """The number of updates. By default from the size."""
    tokens_per_update: Count | None = None
    """The batch size over all GPUs, with padding, as `--max-tokens` counts. `--update-freq` is
    derived from it. By default from the size."""
    learning_rate: float | None = Field(None, gt=0)
    """The peak learning rate. By default from the size; two thirds of that in a round."""
    warmup_updates: int | None = Field(None, ge=0, le=10**9)
    """The updates in which the learning rate rises. By default an eighth, at most 4,000."""
    schedule: Literal["linear", "inverse_sqrt"] = "linear"
    """How the learning rate falls after the warm-up. `linear` reaches zero."""
    dropout: Share | None = None
    """The dropout rate. By default the architecture's."""
    label_smoothing: Share = 0.1
    """The label smoothing of the cross-entropy. The rows of Eq. 4 get none."""
    weight_decay: float = Field(0.0, ge=0, le=10)
    """The weight decay. The optimizer is AdamW with betas 0.9 and 0.98."""
    clip_norm: float = Field(1.0, ge=0, le=10**6)
    """The largest norm of a gradient; 0 for no clipping."""
    checkpoint_every: Count | None = None
    """The updates between checkpoints. By default a twentieth of all, from 10 to 2,000."""
    average: int = Field(3, gt=0, le=1000)
    """The number of last checkpoints whose mean is `model.pt`."""
    flags: Flags = ""
    """More flags for `fairseq-train`. One that the run sets itself, such as `--lr`, is refused."""
    consistency: Consistency = Consistency.model_validate(False)
    """Add the consistency term, on real and pseudo pairs."""
    back_translation: BackTranslation = BackTranslation.model_validate(False)
    """Add `data.mono_target`, with sources by the reverse model."""


class Schedule(Training):
    """A `Training` with everything decided."""

    max_updates: int
    tokens_per_update: int
    learning_rate: float
    warmup_updates: int
    checkpoint_every: int

    def rate_after(self, updates: int) -> float:
        """Return the learning rate that this schedule gives once `updates` are done."""
        warmup = self.warmup_updates
        if updates < warmup:
            return self.learning_rate * updates / warmup
        if self.schedule == "inverse_sqrt":
            return float(self.learning_rate * (max(warmup, 1) / updates) ** 0.5)
        return self.learning_rate * (self.max_updates - updates) / (self.max_updates - warmup)


def base_schedule(size: str, *levels: Training) -> Schedule:
    """Return a base training's settings: the defaults of `size`, replaced by each level in turn."""
    tokens, rate, updates = BY_SIZE[size]
    return _decide(
        {"tokens_per_update": tokens, "learning_rate": rate, "max_updates": updates}, levels
    )


def tuning_schedule(base: Schedule, *levels: Training) -> Schedule:
    """Return a round's settings: by default the base training's, at two thirds of its rate."""
    inherited = base.model_dump(exclude_unset=True, exclude={"warmup_updates", "checkpoint_every"})
    return _decide(
        inherited | {"learning_rate": float(f"{base.learning_rate * 2 / 3:.3g}")}, levels
    )


def closing_schedule(tuning: Schedule, updates: int) -> Schedule:
    """Return the settings of a round's last `updates`: from the rate reached, down to zero."""
    rate = tuning.rate_after(tuning.max_updates - updates)
    changes = {"max_updates": updates, "learning_rate": float(f"{rate:.3g}"), "schedule": "linear"}
    more = {"warmup_updates": updates // 10, "back_translation": Training().back_translation}
    return tuning.model_copy(update=changes | more)


def _decide(settings: dict[str, Any], levels: tuple[Training, ...]) -> Schedule:
    settings = merged(settings, *(level.given() for level in levels))
    updates = settings["max_updates"]
    derived = {
        "warmup_updates": min(updates // 8, 4000),
        "checkpoint_every": min(max(updates // 20, 10), 2000),
    }
    return Schedule.model_validate(derived | settings)
