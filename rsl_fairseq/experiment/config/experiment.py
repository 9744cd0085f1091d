"""The schema of an experiment file."""

import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationInfo, field_validator, model_validator

from rsl_fairseq.experiment.config.coherence import problems
from rsl_fairseq.experiment.config.data import Cleaning, Data, Languages, Text
from rsl_fairseq.experiment.config.data_bin import with_data_bin
from rsl_fairseq.experiment.config.evaluation import Decoding, Evaluation
from rsl_fairseq.experiment.config.kinds import KINDS, Kind
from rsl_fairseq.experiment.config.models import Model
from rsl_fairseq.experiment.config.rounds import Method, Rounds, Tuning
from rsl_fairseq.experiment.config.stored_text import text_of_folders
from rsl_fairseq.experiment.config.training import (
    Schedule,
    Training,
    base_schedule,
    tuning_schedule,
)
from rsl_fairseq.labels.teachers import AnyOutsideTeacher
from rsl_fairseq.schema import Name, Section, Seeds, as_list

_PLAIN = Training.model_validate({"consistency": False, "back_translation": False})


class Experiment(Section):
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

    @model_validator(mode="after")
    def _coherent(self) -> "Experiment":
        if self.text_folder:
            folders = {
                f"models.{name}.from": (model.folder, self.pair)
                for name, model in self.models.items()
                if model.folder
            }
            if self.reverse_model and self.reverse_model.folder:
                folders["reverse_model.from"] = self.reverse_model.folder, self.pair[::-1]
            vars(self)["text"] = text_of_folders(self.text, folders)  # The section is frozen.
        if problem := next(problems(self), None):
            raise ValueError(problem)
        return self

    @property
    def pair(self) -> tuple[str, str]:
        return self.languages.source, self.languages.target

    @property
    def scored_sets(self) -> list[str]:
        """Dev, and the test sets that have references."""
        return ["dev", *(name for name, each in self.data.test.items() if not each.sources_only)]

    @property
    def text_folder(self) -> Path | None:
        """The model folder whose text pipeline the run takes over, if a model has `from`."""
        return next((model.folder for model in self.models.values() if model.folder), None)

    def kind_name(self, method: str) -> str:
        return self.methods[method].kind or method

    def kind(self, method: str) -> Kind:
        return KINDS[self.kind_name(method)]

    def students(self, method: str) -> list[str]:
        """Return the models that a method may tune. `rounds.students` can narrow them."""
        chosen = self.methods[method].models
        return [name for name in self.models if name in chosen or not chosen]

    def seeds_of(self, method: str) -> list[int]:
        return self.methods[method].seeds or self.seeds

    def teacher_updates(self, method: str) -> int:
        """Return the updates of back-translation that a method's models get before round 1."""
        uses = any(
            self.tuning_schedule(method, name).back_translation.enabled
            for name in self.students(method)
        )
        return self.tuning(method).teacher_updates * (uses and self.kind(method).teachers != "none")

    def teachers(self, method: str, student: str) -> list[str]:
        """Return the names of those who translate the unlabelled text for one student."""
        whose = self.kind(method).teachers
        if whose in ("none", "own"):
            return [student] * (whose == "own")
        chosen = sorted(
            set(self.methods[method].teachers or [*self.models, *self.outside_teachers])
        )
        direction = self.models[student].direction
        return [x for x in chosen if whose == "all" or self.models[x].direction == direction]

    def controls(self, method: str, model: str) -> list[str]:
        """Return the methods that this one must beat, of those that tune `model` too."""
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
        ]

    def schedule(self, model: str) -> Schedule:
        """Return how a base model is trained."""
        settings = self.models[model]
        return base_schedule(settings.size, self.training, settings.training)

    def reverse(self) -> tuple[Model, Schedule]:
        """Return the target-to-source model, and how it is trained."""
        first = min(self.models.values(), key=lambda model: model.direction)
        model = self.reverse_model or first.model_copy(update={"checkpoint": None, "folder": None})
        return model, base_schedule(model.size, self.training, model.training, _PLAIN)

    def tuning(self, method: str) -> Tuning:
        """Return a method's settings, with those of `rounds` and of its kind filled in."""
        return self.methods[method].within(self.rounds, self.kind(method))

    def tuning_schedule(self, method: str, model: str) -> Schedule:
        """Return how a method trains one of its students in a round."""
        tuning, settings = self.tuning(method), self.models[model]
        if tuning.from_scratch:
            return base_schedule(settings.size, self.training, settings.training, tuning.training)
        return tuning_schedule(self.schedule(model), tuning.training)

    def trainings(self) -> Iterator[tuple[str, Model, Schedule]]:
        """Yield every training that the run may do, after a phrase that names it in a message."""
        for name, model in self.models.items():
            yield f"training of {name}", model, self.schedule(name)
        for method in self.methods if self.rounds.count else ():
            for name in self.students(method):
                schedule = self.tuning_schedule(method, name)
                yield f"{method} rounds of {name}", self.models[name], schedule
        if self.reverse_model:
            yield "training of reverse_model", *self.reverse()

    def paraphrase_files(self) -> list[Path]:
        """Return the user's files of paraphrases that some training learns from."""
        terms = (schedule.consistency for _, _, schedule in self.trainings())
        return sorted({term.file for term in terms if term.enabled and term.file})

    def model_seed(self, name: str, model: Model) -> int:
        """Return a model's seed. It follows its name, so that copies of one architecture differ."""
        derived = zlib.crc32(f"{self.seed} {name}".encode()) % 10**6
        return derived if model.seed is None else model.seed
