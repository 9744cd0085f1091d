"""The settings of the co-EM rounds, and of the methods that are compared in them."""

from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from rsl_fairseq.experiment.config.models import Model
from rsl_fairseq.experiment.config.training import Training
from rsl_fairseq.labels.selectors import SELECTORS
from rsl_fairseq.schema import Count, Name, Names, Section, Seeds, Share


class ReverseKL(Section):
    form: Literal["tokens", "robust", "exact"] = "tokens"
    """[The estimate](method.md#eq-4). `tokens` compares each next-token distribution with the
    peers'. `robust` weights the sentence, with clipping. `exact` is Eq. 5 as printed, and does
    harm."""
    weight: float | None = Field(None, ge=0, le=1000)
    """The weight of this term, beta. By default 1, or the number of peers if the form is exact."""
    clip: float = Field(1.0, gt=0, le=1000)
    """In the robust form, the largest weight of one token, in nats."""


class Tuning(Section):
    """What `rounds` sets for all methods, and a method may set for itself."""

    auto_settings: bool = True
    """[Fill in the keys that are left out](method.md#automatic-settings) to suit the data. With
    `false`, they have the plain defaults of this table."""
    students: Literal["all", "best"] | Model = "all"
    """Whom a method teaches, unless it names its `models`. `best` is the base model that is best
    on dev. An architecture, such as `rsl_transformer_tiny`, or a model's section makes a new
    student, which has no base training. With those two, the base models are tuned only where they
    will teach in a later round."""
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
    reverse_updates: int = Field(0, ge=0, le=10**9)
    """In such a method, before each round but the first: tune the reverse model for so many
    updates on the last round's pseudo-labels, and back-translate anew."""
    ensemble_teachers: bool = False
    """In RSL, the models of each direction search together, as one teacher."""
    pseudo_labels: Literal["beam", "sampling", "restricted_sampling", "diverse_beam"] = "beam"
    """The search by which teachers translate in the E-step. `restricted_sampling` draws from the
    ten likeliest subwords, at a temperature of 0.8, and [suits weak
    teachers](method.md#weak-teachers)."""
    beam: int | None = Field(None, gt=0, le=100)
    """The teachers' beam size in the E-step. By default `decoding.beam`."""
    top_k: int = Field(1, gt=0, le=100)
    """The number of translations that each teacher gives for each source."""
    length_penalty: float | None = Field(None, ge=-10, le=10)
    """The teachers' length penalty in the E-step. By default each teacher's own."""
    selector: str | None = None
    """How a source's pseudo-label is chosen from the teachers' translations. By default
    [automatic](method.md#automatic-settings)."""
    scorers: Names = []
    """The [scorers](method.md#selectors) of a selector that uses any: models, `reverse` for the
    reverse model, or built-in scorers. By default the teachers if `students` is `all`, and
    otherwise the best teacher of each direction."""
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

    @field_validator("students", mode="wrap")
    @classmethod
    def _new_student(cls, value: Any, _: Any, info: ValidationInfo) -> Any:
        if value in ("all", "best"):
            return value
        if isinstance(value, str) and not value.startswith("rsl_"):
            raise ValueError(
                "give `all`, `best` or an architecture. A method names base models under `models`"
            )
        section = {"arch": value} if isinstance(value, str) else value
        model = Model.model_validate(section, context=info.context)
        if model.folder or model.checkpoint:
            raise ValueError("a new student starts from new weights; give this one under `models`")
        return model


class Rounds(Tuning):
    count: int = Field(1, ge=0, le=100)
    """The largest number of rounds. 0 trains the base models alone."""
    min_gain: float = Field(0.1, ge=-100, le=100)
    """A method stops after a round that raises its best dev score by no more than this, so -100
    does every round. A control goes on for as long as the method that it `matches`."""
    shard_lines: Count = 250_000
    """The number of sources in one job of the E-step."""


class Method(Tuning):
    kind: str | None = None
    """A [named set of keys](method.md#choosing-methods). By default the method's own name."""
    models: Names = []
    """The base models to tune; the others still teach, as they are. By default `students`."""
    teachers: Literal["all", "own", "none"] | Names = "all"
    """Who translates the unlabelled text for a student: all models and `outside_teachers`, only
    the student, nobody, or those that a list names."""
    loss: Literal["likelihood", "distillation"] = "likelihood"
    """The loss on pseudo-labels. `distillation` is [ML-NMT's](method.md#ml-nmt), for which only
    the teachers of the student's direction teach."""
    matches: Name | None = None
    """For a control: the method whose updates and rounds it gets. A method without teachers has
    one [automatically](method.md#automatic-settings)."""
    budget_only: bool = False
    """Of the automatic settings, take only the number of updates, as the papers' kinds do."""
    seeds: Seeds | None = None
    """In place of the experiment's `seeds`, such as fewer for a control."""
