"""The schema of an experiment file, as the user writes it. `resolve` makes a plan of it."""

from typing import Annotated, Any

from pydantic import Field, ValidationInfo, field_validator, model_validator

from rsl_fairseq.experiment.config.data import Cleaning, Data, Languages, Text
from rsl_fairseq.experiment.config.data_bin import with_data_bin
from rsl_fairseq.experiment.config.evaluation import Decoding, Evaluation
from rsl_fairseq.experiment.config.models import Model
from rsl_fairseq.experiment.config.rounds import Method, Rounds
from rsl_fairseq.experiment.config.training import Training
from rsl_fairseq.labels.teachers import AnyOutsideTeacher
from rsl_fairseq.schema import Name, Section, Seeds, as_list


class Config(Section):
    languages: Languages
    """The source and target languages."""
    data: Data
    """The input files. Paths are relative to the config."""
    models: Annotated[dict[Name, Model], Field(min_length=1, max_length=100)]
    """The base models, by name."""
    outside_teachers: Annotated[dict[Name, AnyOutsideTeacher], Field(max_length=100)] = {}
    """[Teachers that are no model of the run](method.md#outside-teachers), by name."""
    seed: int = Field(1, ge=0, lt=2**63)
    """The seed from which each model's own is derived."""
    seeds: Seeds = [1]
    """Tune each student once for each of these, on the same teachers and pseudo-labels."""
    cleaning: Cleaning = Cleaning()
    """Which lines are left out of training."""
    text: Text = Text()
    """How text is split into words and subwords."""
    training: Training = Training()
    """How the base models are trained."""
    reverse_model: Model | None = None
    """The target-to-source model, for back-translation and round trips. By default it is like the
    first left-to-right model."""
    decoding: Decoding = Decoding()
    """The beam search."""
    rounds: Rounds = Rounds()
    """The number of rounds, and the settings that all methods share."""
    methods: dict[Name, Method] = {name: Method() for name in ("rsl", "continued", "self_training")}
    """The methods to compare: a list of kinds, or settings by name."""
    evaluation: Evaluation = Evaluation()
    """How translations are scored, and what is scored besides each model."""

    @property
    def pair(self) -> tuple[str, str]:
        return self.languages.source, self.languages.target

    @model_validator(mode="before")
    @classmethod
    def _data_bin(cls, content: Any, info: ValidationInfo) -> Any:
        return with_data_bin(content, info.context)

    @field_validator("methods", mode="before")
    @classmethod
    def _names_alone(cls, methods: Any) -> Any:
        if isinstance(methods, dict):
            return {name: settings or {} for name, settings in methods.items()}
        return {str(name): {} for name in as_list(methods)}
