"""The settings of one training."""

from typing import Any, Literal

from pydantic import Field

from rsl_fairseq.labels.paraphrases.settings import Consistency
from rsl_fairseq.schema import Count, Flags, Section, Share, Switch

# Each is a flag of fairseq-train too, and 0 turns it off.
EDITS = "join_share", "span_share", "copy_share"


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
    """The dropout rate. By default the architecture's, or that of the checkpoint that a model
    comes from."""
    label_smoothing: Share = 0.1
    """The label smoothing of the cross-entropy. The rows of Eq. 4 get none."""
    optimizer: Literal["adam", "muon"] = "adam"
    """AdamW with betas 0.9 and 0.98, or [Muon](fairseq.md#optimizers) for the layers' matrices and
    that for the rest. They take the same learning rate."""
    weight_decay: float = Field(0.0, ge=0, le=10)
    """The decoupled weight decay."""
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
    join_share: float = Field(0.0, ge=0, le=1)
    """The share of the pairs that each epoch [joins with one or two others](fairseq.md#edits). It
    keeps a model that has seen only short lines from stopping early on long ones."""
    span_share: float | None = Field(None, ge=0, le=1)
    """The share of the pairs that each epoch [gives placeholders](fairseq.md#edits), so that the
    model learns where tags, numbers and terms go. By default 0.1, or 0 with a vocabulary from
    elsewhere that lacks their symbols."""
    copy_share: float = Field(0.0, ge=0, le=1)
    """The share of the pairs in which each epoch [replaces a word by a made-up
    name](fairseq.md#edits) on both sides. It teaches a model to copy names that it has not seen."""


class Schedule(Training):
    """A `Training` with everything decided."""

    max_updates: int
    tokens_per_update: int
    learning_rate: float
    warmup_updates: int
    checkpoint_every: int
    span_share: float = 0

    def identity(self) -> dict[str, Any]:
        """Return the settings that name a tuned teacher's folder, without those that are off."""
        off = dict.fromkeys(EDITS, 0) | {"optimizer": "adam"}
        return {x: y for x, y in self.model_dump().items() if (x, y) not in off.items()}

    def rate_after(self, updates: int) -> float:
        """Return the learning rate that this schedule gives once `updates` are done."""
        warmup = self.warmup_updates
        if updates < warmup:
            return self.learning_rate * updates / warmup
        if self.schedule == "inverse_sqrt":
            return float(self.learning_rate * (max(warmup, 1) / updates) ** 0.5)
        return self.learning_rate * (self.max_updates - updates) / (self.max_updates - warmup)
