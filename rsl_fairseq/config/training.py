"""The settings of one training, and their defaults for each model size."""

from typing import Literal

from pydantic import Field

from rsl_fairseq.config.fields import Count, Flags, Section, Share

# For each size: tokens per update, the peak learning rate, and updates.
_BY_SIZE = {
    "micro": (1500, 0.006, 3000),
    "tiny": (4096, 0.005, 12_000),
    "iwslt": (4096, 0.0005, 50_000),
    "base": (32_768, 0.0007, 100_000),
    "big": (32_768, 0.0005, 200_000),
}


class Training(Section):
    """As written in a config. What is left out comes from the level above, or from the size."""

    max_updates: Count | None = None
    tokens_per_update: Count | None = None
    learning_rate: float | None = Field(None, gt=0)
    warmup_updates: int | None = Field(None, ge=0)
    schedule: Literal["linear", "inverse_sqrt"] | None = None
    dropout: Share | None = None
    label_smoothing: Share | None = None
    weight_decay: float | None = Field(None, ge=0)
    clip_norm: float | None = Field(None, ge=0)
    checkpoint_every: Count | None = None
    average: Count | None = None
    flags: Flags | None = None

    def given(self) -> dict[str, object]:
        return self.model_dump(exclude_none=True)


class Schedule(Section):
    """A `Training` with everything decided."""

    max_updates: int
    tokens_per_update: int
    learning_rate: float
    warmup_updates: int
    checkpoint_every: int
    schedule: Literal["linear", "inverse_sqrt"] = "linear"
    dropout: float | None = None  # the preset's
    label_smoothing: float = 0.1
    weight_decay: float = 0.0
    clip_norm: float = 1.0
    average: int = 3
    flags: str = ""

    def rate_after(self, updates: int) -> float:
        """The learning rate that this schedule gives once `updates` are done."""
        warmup = self.warmup_updates
        if updates < warmup:
            return self.learning_rate * updates / warmup
        if self.schedule == "inverse_sqrt":
            return float(self.learning_rate * (max(warmup, 1) / updates) ** 0.5)
        return self.learning_rate * (self.max_updates - updates) / (self.max_updates - warmup)


def base_schedule(size: str, *levels: Training) -> Schedule:
    tokens, rate, updates = _BY_SIZE[size]
    return _decide(
        {"tokens_per_update": tokens, "learning_rate": rate, "max_updates": updates}, levels
    )


def tuning_schedule(base: Schedule, *levels: Training) -> Schedule:
    """By default a round is as long as the base training, at two thirds of its learning rate."""
    inherited = base.model_dump(exclude={"warmup_updates", "checkpoint_every"})
    return _decide(
        inherited | {"learning_rate": float(f"{base.learning_rate * 2 / 3:.3g}")}, levels
    )


def closing_schedule(tuning: Schedule, updates: int) -> Schedule:
    """The last `updates` of a round: from the rate that the round has reached, down to zero."""
    rate = tuning.rate_after(tuning.max_updates - updates)
    changes = {"max_updates": updates, "learning_rate": float(f"{rate:.3g}"), "schedule": "linear"}
    return tuning.model_copy(update=changes | {"warmup_updates": updates // 10})


def _decide(settings: dict[str, object], levels: tuple[Training, ...]) -> Schedule:
    for level in levels:
        settings = settings | level.given()
    updates = int(str(settings["max_updates"]))
    derived = {
        "warmup_updates": min(updates // 8, 4000),
        "checkpoint_every": min(max(updates // 20, 10), 2000),
    }
    return Schedule.model_validate(derived | settings)
