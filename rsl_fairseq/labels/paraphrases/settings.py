"""The settings of consistency regularization."""

from typing import Any, Literal

from pydantic import Field, model_validator

from rsl_fairseq.schema import Count, File, Pretrained, Section, Share, Switch

Augmentation = Literal["none", "word_dropout", "swap", "round_trip", "masked_lm", "file"]


class Filters(Section):
    length_ratio: tuple[float, float] = (0.7, 1.4)
    """The lowest and the highest ratio of the source's words to the paraphrase's."""
    similarity: Share = 0.5
    """The lowest cosine of their sentence embeddings. With 0, no model is needed."""
    encoder: Pretrained = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    """A SentenceBERT model, by name or folder."""

    @model_validator(mode="after")
    def _in_order(self) -> "Filters":
        if not 0 <= self.length_ratio[0] <= self.length_ratio[1]:
            raise ValueError("length_ratio needs the lower ratio first")
        return self


class Consistency(Switch):
    augmentation: Augmentation = "none"
    """Where paraphrases come from. With `none` a source is its own, which is R-Drop, and
    [gains most](results.md#consistency-regularization)."""
    file: File | None = None
    """[Your own paraphrases](data.md#a-file-of-paraphrases): on each line a source and its
    paraphrases, with tabs between them. It implies `augmentation: file`."""
    ce_weight: float = Field(0.5, gt=0, le=1)
    """l1, the weight of the cross-entropy."""
    kl_weight: float | None = Field(None, ge=0)
    """l2, the weight of the divergence. By default 1 - l1."""
    symmetric: bool | None = None
    """Both branches get the divergence's gradient and share the cross-entropy, as in R-Drop. By
    default only with `augmentation: none`."""
    paraphrases: Count = 1
    """mu, the number for each pair."""
    supervised: bool = False
    """No divergence: paraphrases stand in for their sources, as plain pairs."""
    rate: Share = 0.2
    """The share of words that `word_dropout` drops, or `masked_lm` replaces."""
    fresh: bool = True
    """Draw `word_dropout` and `swap` anew each epoch, unfiltered. Otherwise they are stored."""
    search: Literal["beam", "sampling"] = "beam"
    """Of the round trip's way back. Samples are from the ten likeliest tokens."""
    forward: Pretrained | None = None
    """The round trip's way out: a model folder or a Hugging Face model. By default a base model."""
    backward: Pretrained | None = None
    """Its way back. By default the run's reverse model."""
    masked_lm: Pretrained = "FacebookAI/roberta-base"
    """By name or folder. This one knows English only."""
    filters: Filters = Filters()
    """Of stored paraphrases. Duplicates always go."""

    @model_validator(mode="before")
    @classmethod
    def _implied(cls, content: Any) -> Any:
        given = isinstance(content, dict) and content.get("file")
        return {"augmentation": "file"} | content if given else content

    @model_validator(mode="after")
    def _file_or_not(self) -> "Consistency":
        if (self.augmentation == "file") != bool(self.file):
            raise ValueError("`file` and `augmentation: file` go together, and with no other")
        if "augmentation" in self.model_fields_set:  # It then replaces the file of a level above.
            self.model_fields_set.add("file")
        return self

    @property
    def paraphrase_keys(self) -> list[str]:
        """The keys that are about paraphrases, and do not have their defaults."""
        changed = self.model_dump(exclude_defaults=True)
        return sorted(changed.keys() - {"enabled", "ce_weight", "kl_weight", "symmetric"})

    @property
    def needs_base_model(self) -> bool:
        """Whether the paraphrases are a round trip through one of the run's base models."""
        return self.enabled and self.augmentation == "round_trip" and not self.forward

    @property
    def is_symmetric(self) -> bool:
        return self.augmentation == "none" if self.symmetric is None else self.symmetric

    @property
    def stored(self) -> bool:
        """Whether paraphrases are made, and filtered, before the training."""
        cheap = self.augmentation in ("word_dropout", "swap")
        return self.enabled and self.augmentation != "none" and not (cheap and self.fresh)
