"""The schema of an experiment file."""

import zlib
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from rsl_fairseq.experiment.config.coherence import problems
from rsl_fairseq.experiment.config.data import Cleaning, Data, Languages, Text
from rsl_fairseq.experiment.config.rounds import KINDS, Kind, Method, Rounds, Tuning
from rsl_fairseq.experiment.config.training import (
    BY_SIZE,
    Schedule,
    Training,
    base_schedule,
    tuning_schedule,
)
from rsl_fairseq.schema import Count, File, Flags, Name, Names, Section, as_list

FAMILIES = ("transformer", "dynamicconv", "hybrid_rnmt", "convs2s")
_PLAIN = Training.model_validate({"consistency": False, "back_translation": False})


class Model(Section):
    arch: str
    """`rsl_FAMILY_SIZE`. With a `checkpoint`, the size gives only the schedule's defaults."""
    direction: Literal["l2r", "r2l"] = "l2r"
    """The order in which the decoder writes."""
    seed: int | None = Field(None, ge=0, lt=2**31)
    """By default from the experiment's seed and the model's name."""
    flags: Flags = ""
    """More flags for `fairseq-train`, such as `--encoder-layers 3`."""
    training: Training = Training()
    """Over the experiment's."""
    checkpoint: File | None = None
    """A stock fairseq Transformer to take as this base model. It needs `text.existing`."""

    @field_validator("arch")
    @classmethod
    def _known(cls, arch: str) -> str:
        if arch not in (f"rsl_{family}_{size}" for family in FAMILIES for size in BY_SIZE):
            raise ValueError(
                f"{arch} is not rsl_FAMILY_SIZE, with FAMILY one of {', '.join(FAMILIES)} and"
                f" SIZE one of {', '.join(BY_SIZE)}"
            )
        return arch

    @property
    def size(self) -> str:
        return self.arch.rpartition("_")[2]


class Decoding(Section):
    beam: Count = 5
    """For dev, test and the model folders."""
    length_penalty: Literal["calibrate"] | float = "calibrate"
    """Chosen on dev for each model and round, or a number."""
    max_length_ratio: float = Field(2.0, gt=0, le=10)
    """A translation has at most this many times its batch's longest source's subwords, plus 10."""


class Evaluation(Section):
    ensembles: dict[Name, Annotated[Names, Field(min_length=2)]] = {}
    """Lists of models, by name. Each is scored before the rounds, and after each that tunes it."""
    last_checkpoint: bool = False
    """Also score each model without averaging, as `MODEL.last`."""
    uncased_tokenized: bool = False
    """Also give the BLEU of lowercased, Moses-tokenized text, as some papers do."""


class Experiment(Section):
    languages: Languages
    """The pair."""
    data: Data
    """The files. Paths are relative to the config."""
    models: Annotated[dict[Name, Model], Field(min_length=1)]
    """The base models, by name."""
    seed: int = Field(1, ge=0)
    """Of all models."""
    cleaning: Cleaning = Cleaning()
    """What is left out of training."""
    text: Text = Text()
    """Words and subwords."""
    training: Training = Training()
    """Of the base models."""
    reverse_model: Model | None = None
    """For back-translation and round trips. By default like the first left-to-right model."""
    decoding: Decoding = Decoding()
    """The search."""
    rounds: Rounds = Rounds()
    """What all methods share."""
    methods: dict[Name, Method] = {name: Method() for name in ("rsl", "continued", "self_training")}
    """A list of kinds, or settings by name."""
    evaluation: Evaluation = Evaluation()
    """What is scored besides each model."""

    @field_validator("methods", mode="before")
    @classmethod
    def _names_alone(cls, methods: Any) -> Any:
        if isinstance(methods, dict):
            return {name: settings or {} for name, settings in methods.items()}
        return {str(name): {} for name in as_list(methods)}

    @model_validator(mode="after")
    def _coherent(self) -> "Experiment":
        if problem := next(problems(self), None):
            raise ValueError(problem)
        return self

    @property
    def pair(self) -> tuple[str, str]:
        return self.languages.source, self.languages.target

    def kind_name(self, method: str) -> str:
        return self.methods[method].kind or method

    def kind(self, method: str) -> Kind:
        return KINDS[self.kind_name(method)]

    def students(self, method: str) -> list[str]:
        chosen = self.methods[method].models
        return [name for name in self.models if name in chosen or not chosen]

    def teachers(self, method: str, student: str) -> list[str]:
        chosen, whose = sorted(set(self.methods[method].teachers or self.models)), self.kind(method)
        direction = self.models[student].direction
        alike = [name for name in chosen if self.models[name].direction == direction]
        return {"none": [], "own": [student], "all": chosen, "direction": alike}[whose.teachers]

    def controls(self, method: str, model: str) -> list[str]:
        """The methods that this one must beat, of those that give `model` as much training."""

        def budget(name: str) -> tuple[int, int, bool]:
            schedule = self.tuning_schedule(name, model)
            return schedule.max_updates, schedule.tokens_per_update, self.tuning(name).from_scratch

        kind, schedule = self.kind(method), self.tuning_schedule(method, model)
        kinds = set(kind.controls)
        if schedule.back_translation.enabled and kind.teachers != "none":
            kinds |= {"back_translation", "bt_self_training"}
        if schedule.consistency.enabled and kind.teachers != "none":
            kinds.add("consistency")
        return [
            other
            for other in self.methods
            if self.kind_name(other) in kinds - {self.kind_name(method)}
            and model in self.students(other)
            and budget(other) == budget(method)
        ]

    def schedule(self, model: str) -> Schedule:
        settings = self.models[model]
        return base_schedule(settings.size, self.training, settings.training)

    def reverse(self) -> tuple[Model, Schedule]:
        first = min(self.models.values(), key=lambda model: model.direction)
        model = self.reverse_model or first.model_copy(update={"checkpoint": None})
        return model, base_schedule(model.size, self.training, model.training, _PLAIN)

    def tuning(self, method: str) -> Tuning:
        return self.methods[method].within(self.rounds, self.kind(method))

    def tuning_schedule(self, method: str, model: str) -> Schedule:
        tuning, settings = self.tuning(method), self.models[model]
        if tuning.from_scratch:
            return base_schedule(settings.size, self.training, settings.training, tuning.training)
        return tuning_schedule(self.schedule(model), tuning.training)

    def trainings(self) -> Iterator[tuple[str, Model, Schedule]]:
        """Each with words for it in a message."""
        for name, model in self.models.items():
            yield f"training of {name}", model, self.schedule(name)
        for method in self.methods if self.rounds.count else ():
            for name in self.students(method):
                schedule = self.tuning_schedule(method, name)
                yield f"{method} rounds of {name}", self.models[name], schedule
        if self.reverse_model:
            yield "training of reverse_model", *self.reverse()

    def model_seed(self, name: str, model: Model) -> int:
        """From the name, so that copies of one architecture differ and the order is no matter."""
        derived = zlib.crc32(f"{self.seed} {name}".encode()) % 10**6
        return derived if model.seed is None else model.seed
