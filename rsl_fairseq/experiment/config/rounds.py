"""The settings of the co-EM rounds, and of the methods that are compared in them."""

from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from rsl_fairseq.experiment.config.kinds import Kind
from rsl_fairseq.experiment.config.training import Training
from rsl_fairseq.labels.selectors import SELECTORS
from rsl_fairseq.schema import Count, Names, Section, Seeds, Share, merged


class ReverseKL(Section):
    form: Literal["tokens", "robust", "exact"] = "robust"
    """[The estimate](method.md#eq-4). `tokens`, which `rsl_paper` has, compares each next-token
    distribution with the peers'. `robust` weights the sentence, with clipping. `exact` is Eq. 5 as
    printed, and does harm."""
    weight: float | None = Field(None, ge=0, le=1000)
    """The weight of this term, beta. By default 1, or the number of peers if the form is exact."""
    clip: float = Field(1.0, gt=0, le=1000)
    """In the robust form, the largest weight of one token, in nats."""

    @model_validator(mode="after")
    def _clip_acts(self) -> "ReverseKL":
        if self.form == "tokens" and self.clip != 1:
            raise ValueError("`clip` needs `form: robust`")
        return self


class Tuning(Section):
    """What `rounds` sets for all methods, and a method may set for itself."""

    auto_settings: bool = True
    """[Fill in the keys that are left out](method.md#automatic-settings) to suit the data. With
    `false`, they have the plain defaults of this table."""
    training: Training = Training()
    """How students are tuned. A key that is left out has the value of the model's base training,
    but warm-up and `checkpoint_every` are derived anew."""
    from_scratch: bool = False
    """Train students from new weights, with their base settings and seed, and no closing phase."""
    closing_share: Share = 0.2
    """The share of a round's updates that comes last, and is on the bitext alone."""
    real_per_pseudo: float | None = Field(None, ge=0, le=100)
    """Real pairs in an epoch for each synthetic pair. By default each real pair comes once."""
    mono_lines: int | None = Field(None, ge=0, le=10**10)
    """Learn from only the first so many lines of `data.mono_source`."""
    teacher_updates: int = Field(0, ge=0, le=10**9)
    """In a method with back-translation and teachers: tune each model with it for so many updates
    before the first round. Students start from those models too."""
    ensemble_teachers: bool = False
    """In RSL, the models of each direction search together, as one teacher."""
    pseudo_labels: Literal["beam", "sampling", "diverse_beam"] = "beam"
    """The search by which teachers translate in the E-step."""
    beam: int | None = Field(None, gt=0, le=100)
    """The teachers' beam size in the E-step. By default `decoding.beam`."""
    top_k: int = Field(1, gt=0, le=100)
    """The number of translations that each teacher gives for each source."""
    length_penalty: float | None = Field(None, ge=-10, le=10)
    """The teachers' length penalty in the E-step. By default each teacher's own."""
    selector: str | None = None
    """How a source's pseudo-label is chosen from the teachers' translations. By default the
    [kind's](method.md#choosing-methods)."""
    consensus: bool | None = None
    """`true` is short for `selector: consensus`, and `false` for `selector: random`."""
    scorers: Names = []
    """The models whose log-probabilities the selector gets, if it uses any. `reverse` is the
    reverse model. By default the teachers, or with `students: best` the best of each direction."""
    own_outputs: Literal["reverse_kl", "imitate", "drop"] = "drop"
    """What an RSL student does with its own translations: Eq. 4, cross-entropy, or nothing."""
    reverse_kl: ReverseKL = ReverseKL()
    """The settings of Eq. 4."""
    agent_share: float = Field(0.5, ge=0, le=1)
    """ML-NMT: the share of the loss that is the divergence from the agents."""

    @field_validator("selector")
    @classmethod
    def _known(cls, name: str) -> str:
        if name not in SELECTORS:
            raise ValueError(f"{name} is none of {', '.join(SELECTORS)}")
        return name

    @model_validator(mode="after")
    def _one_selector(self) -> "Tuning":
        if self.selector and self.consensus is not None:
            raise ValueError("give `selector` or `consensus`, not both")
        return self

    def level(self) -> dict[str, Any]:
        """Return the given keys of `Tuning`, with `consensus` spelled as a selector."""
        given = self.model_dump(exclude_unset=True, include=set(Tuning.model_fields))
        if (consensus := given.pop("consensus", None)) is not None:
            given["selector"] = "consensus" if consensus else "random"
        return given


class Rounds(Tuning):
    count: int = Field(1, ge=0, le=100)
    """The number of rounds. 0 trains the base models alone."""
    students: Literal["all", "best"] = "all"
    """Which models a method tunes, unless it names its `models`. `best` is the base model that is
    best on dev; the others are then tuned only where they will teach it in a later round."""
    min_gain: float | None = Field(None, ge=-100, le=100)
    """Stop once a round raises no method's best dev score by more than this."""
    shard_lines: Count = 250_000
    """The number of sources in one job of the E-step."""


class Method(Tuning):
    kind: str | None = None
    """Which method this is. By default its name says so."""
    models: Names = []
    """The students; the other models still teach, as they are. By default `rounds.students`."""
    teachers: Names = []
    """The models and `outside_teachers` that teach, in RSL and ML-NMT. By default all."""
    seeds: Seeds | None = None
    """In place of the experiment's `seeds`, such as fewer for a control."""

    def within(self, rounds: Rounds, kind: Kind) -> Tuning:
        """Return this method's settings, over those of its kind, over those of `rounds`."""
        levels = {"selector": kind.selector}, rounds.level(), kind.settings, self.level()
        return Tuning.model_validate(merged(*levels))
