"""The settings of the co-EM rounds, and of the methods that are compared in them."""

from typing import Any, Literal, NamedTuple

from pydantic import Field

from rsl_fairseq.experiment.config.training import Training
from rsl_fairseq.schema import Count, Names, Section, Share, merged


class Kind(NamedTuple):
    """`teachers` says whose translations a student gets: none, its own, all, or its direction's."""

    teachers: Literal["none", "own", "all", "direction"]
    controls: tuple[str, ...]  # the kinds that it must beat, besides those of its augmentations
    settings: dict[str, Any] = {}  # what defines it


_BT = {"training": {"back_translation": {"enabled": True}}}
_PAPER = {
    "closing_share": 0,
    "real_per_pseudo": 1,
    "length_penalty": 0.6,
    "consensus": False,
    "own_outputs": "reverse_kl",
    "reverse_kl": {"form": "exact"},
}
_USUAL = "continued", "self_training"
KINDS = {
    "rsl": Kind("all", _USUAL),
    "rsl_paper": Kind("all", _USUAL, _PAPER),
    "continued": Kind("none", ()),
    "self_training": Kind("own", ("continued",)),
    "consistency": Kind("none", ("continued",), {"training": {"consistency": {"enabled": True}}}),
    "back_translation": Kind("none", ("continued",), _BT),
    "bt_self_training": Kind("own", ("continued",), _BT),
    "bt_rsl": Kind("all", ("continued",), _BT),
    "ml_nmt": Kind("direction", _USUAL),
}


class ReverseKL(Section):
    form: Literal["robust", "exact"] = "robust"
    """`exact` is Eq. 5 as printed."""
    weight: float | None = Field(None, ge=0)
    """beta. By default 1, or the number of peers if the form is exact."""
    clip: float = Field(1.0, gt=0)
    """c, in nats."""


class Tuning(Section):
    """What `rounds` sets for all methods, and a method may set for itself."""

    training: Training = Training()
    """Over each model's own. Warm-up and `checkpoint_every` are derived anew."""
    from_scratch: bool = False
    """Train students anew, by their base settings and seed, in one phase."""
    closing_share: Share = 0.2
    """The last share of a round's updates, which is on bitext alone."""
    real_per_pseudo: float | None = Field(None, ge=0)
    """Real pairs in an epoch for each synthetic one. By default each real pair comes once."""
    mono_lines: int | None = Field(None, ge=0)
    """Learn from only the first so many lines of `data.mono_source`."""
    pseudo_labels: Literal["beam", "sampling", "diverse_beam"] = "beam"
    """The E-step's search."""
    beam: Count | None = None
    """The E-step's beam. By default `decoding.beam`."""
    top_k: Count = 1
    """So many translations of each source by each teacher."""
    length_penalty: float | None = None
    """The E-step's. By default each teacher's own."""
    consensus: bool = True
    """RSL: learn from the translation that agrees best with the others, not a random teacher's."""
    own_outputs: Literal["reverse_kl", "imitate", "drop"] = "drop"
    """What an RSL student does with its own translations: Eq. 4, cross-entropy, or nothing."""
    reverse_kl: ReverseKL = ReverseKL()
    """The settings of Eq. 4."""
    agent_share: float = Field(0.5, ge=0, le=1)
    """ML-NMT: the share of the loss that is the divergence from the agents."""


class Rounds(Tuning):
    count: int = Field(1, ge=0)
    """0 trains the base models alone."""
    min_gain: float | None = None
    """Stop once a round raises no method's best dev BLEU by more than this."""
    shard_lines: Count = 250_000
    """Sources in one E-step job."""


class Method(Tuning):
    kind: str | None = None
    """By default the method's name."""
    models: Names = []
    """The students. By default all; the others still teach, as they are."""
    teachers: Names = []
    """For RSL and ML-NMT. By default all."""

    def within(self, rounds: Rounds, kind: Kind) -> Tuning:
        """This method's settings, over those that define its kind, over those of `rounds`."""
        shared, own = (
            each.model_dump(exclude_unset=True, include=set(Tuning.model_fields))
            for each in (rounds, self)
        )
        return Tuning.model_validate(merged(shared, kind.settings, own))
