"""Every default that is not a schema field's own, each beside its reason.

A run folder stores this whole table when it begins, with the fields' defaults, and resolves its
config with that copy from then on. So a change here is for new run folders only.
"""

from typing import Any, Literal

from pydantic import BaseModel

from rsl_fairseq.experiment.config.config_file import Config
from rsl_fairseq.experiment.config.rounds import Method, Tuning
from rsl_fairseq.models.families import architectures
from rsl_fairseq.schema import Section

Settings = dict[str, Any]


class Size(Section):
    tokens_per_update: int
    learning_rate: float
    max_updates: int
    dropout_with_synthetic_text: float | None = None
    """With much more data, a student does better with less dropout."""
    dropout_on_bitext_alone: float | None = None
    """A long training on the bitext alone overfits without more of it."""


def _size(*values: float) -> Size:
    return Size.model_validate(dict(zip(Size.model_fields, values, strict=False)))


_BACK_TRANSLATION = {"training": {"back_translation": {"enabled": True}}}
_PAPER = {"budget_only": True}  # The papers' kinds keep the papers' settings.


def _schema_defaults() -> Settings:
    sections = ("seed", "seeds", "cleaning", "text", "training", "decoding", "rounds", "evaluation")
    found = {name: Config.model_fields[name].default for name in sections}
    found |= {"methods": list(Config.model_fields["methods"].default)}
    found |= {"method": Method().model_dump(exclude=set(Tuning.model_fields), exclude_none=True)}
    for name, value in found.items():
        if isinstance(value, BaseModel):  # `rounds.training` has no defaults of its own.
            found[name] = value.model_dump(mode="json", exclude_none=True, exclude={"training"})
    return found


class Defaults(Section):
    keys: Settings = _schema_defaults()
    """The defaults of the config's keys, as their schemas give them."""
    sizes: dict[str, Size] = {
        "micro": _size(1500, 0.006, 3000, 0.1, 0.3),
        "tiny": _size(4096, 0.005, 12_000, 0.2, 0.3),
        "iwslt": _size(4096, 0.0005, 50_000, 0.2, 0.3),
        "base": _size(32_768, 0.0007, 100_000),
        "big": _size(32_768, 0.0005, 200_000, 0.2, 0.3),
    }
    dropout: dict[str, float] = {each.name: each.preset()["dropout"] for each in architectures()}
    """Each architecture's own. For one that is not listed, fairseq-train is given none."""
    kinds: dict[str, Settings] = {
        "rsl": {},
        "rsl_paper": _PAPER
        | {"closing_share": 0, "real_per_pseudo": 1, "length_penalty": 0.6, "selector": "random"}
        | {"own_outputs": "reverse_kl", "reverse_kl": {"form": "tokens"}},
        "continued": {"teachers": "none"},
        "self_training": {"teachers": "own"},
        "consistency": _PAPER
        | {"teachers": "none", "training": {"consistency": {"enabled": True}}},
        "back_translation": _BACK_TRANSLATION | {"teachers": "none"},
        "bt_self_training": _BACK_TRANSLATION | {"teachers": "own"},
        "bt_rsl": _BACK_TRANSLATION,
        "ml_nmt": _PAPER | {"loss": "distillation"},
    }
    """The keys that each kind stands for. They win over `rounds`, and a method's own over them."""

    # Any training.
    warmup_share: float = 1 / 8
    most_warmup_updates: int = 4000
    checkpoints: int = 20
    checkpoint_interval: tuple[int, int] = (10, 2000)
    """The fewest and the most updates between two checkpoints."""
    span_share: float = 0.1
    """That is enough to learn placeholders, and takes little from plain text. With 0, a new
    vocabulary gets no placeholders either."""
    related_share: float = 0.6
    """Of a base training's updates, those that come first and learn from `data.related` too."""
    tuning_rate: float = 2 / 3
    """Of the base training's learning rate. The full rate is no better on dev."""
    closing_warmup_share: float = 0.1
    teachers_closing_share: float = 0.2
    plain_selector: str = "consensus"
    """Among several teachers, without automatic settings. A random teacher's labels are worse
    than the best student."""
    ensemble_search: Literal["best", "first"] = "best"
    """The member whose length penalty and minimum length an ensemble of teachers searches with."""

    # The automatic settings. docs/method.md gives the rules, and docs/results.md their scores.
    selector: str = "rerank"
    most_ranks: int = 5
    """The largest automatic `top_k`."""
    samples: int = 20
    """For each source under `restricted_sampling`, from all the teachers together."""
    round_length: float = 2 / 3
    """Times the base training's updates, and times the square root of the growth of the data."""
    teacher_length: float = 2 / 3
    """The teachers' updates on back-translations, over the base training's."""
    many_synthetic_pairs: float = 2
    """For each real pair. From there on a round is longer, and needs less against overfitting."""
    synthetic_decay: float = 0.25
    """With that many, Muon's weight decay over the base training's."""
    fewest_real_pairs: float = 0.25
    """For each synthetic pair. The bitext is repeated to make up that many."""
    matched_method: str = "rsl"
    """The name of the method that controls match, if the run has one of that name."""

    decided: Settings = {}
    """In a migrated run folder: the `methods`, `decoding` and `reverse_model` that its release
    had filled in by rules of its own. These stand in for today's rules."""
