"""The explicit plan of an experiment: what `resolve` makes of a config. Nothing in it is open.

Steps, estimates and the report are made from this, and never from the config.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from rsl_fairseq.experiment.config.data import Cleaning, Data, Text
from rsl_fairseq.experiment.config.evaluation import Decoding, Evaluation
from rsl_fairseq.experiment.config.rounds import ReverseKL
from rsl_fairseq.experiment.config.training import Schedule
from rsl_fairseq.inference.model_folder import MODEL
from rsl_fairseq.labels.teachers.outside import OutsideTeacher
from rsl_fairseq.models.families import Architecture


class Phase(NamedTuple):
    """One run of fairseq-train. Its mixture is the bitext, and what these fields add to it."""

    schedule: Schedule  # which also says whether it has back-translations and paraphrases
    updates: int  # fewer than the schedule's, if a closing phase takes over
    pseudo_labels: bool = False
    real_per_pseudo: float | None = None  # None has each real pair once an epoch
    other_pairs: Sequence[tuple[str, str]] = ()  # each with its source and target language


@dataclass(frozen=True)
class PlannedModel:
    """A base model, the reverse model, a teacher that is tuned first, or a student."""

    architecture: Architecture
    direction: str
    languages: tuple[str, str]
    flags: str
    seed: int
    start: Literal["new", "imported", "previous"]  # previous: its newest weights in the run, if any
    phases: Sequence[Phase]  # An imported model trains none, but its rounds inherit their settings.
    folder: Path | None = None  # the model folder that its first weights came from
    checkpoint: Path | None = None  # or the checkpoint
    parent: Path | None = None  # a model folder of another pair, from which its training starts

    @property
    def schedule(self) -> Schedule:
        return self.phases[0].schedule

    @property
    def imported(self) -> Path | None:
        """The checkpoint that stands in for its base training, if there is one."""
        return self.folder / MODEL if self.folder else self.checkpoint

    @property
    def sized_by(self) -> Path | None:
        """The checkpoint from elsewhere that decides its sizes, if there is one."""
        return self.parent / MODEL if self.parent else self.imported


class Search(NamedTuple):
    """How teachers translate."""

    kind: str
    beam: int
    top_k: int = 1
    length_penalty: float | None = None  # None is each teacher's own


@dataclass(frozen=True)
class PlannedMethod:
    name: str
    seeds: Sequence[int]
    models: Mapping[str, PlannedModel]  # how a round trains each model that it may train
    students: Sequence[str] | Literal["best"]  # `best` is known once the base models are scored
    tunes_teachers: bool  # whether a round also trains the teachers of the next one
    teachers: Sequence[str] | Literal["own"]
    tuned_teachers: Mapping[str, PlannedModel]  # what `teacher_updates` makes of the base models
    reverse_model: PlannedModel | None  # how it is tuned between rounds, if it is
    ensemble_teachers: bool
    search: Search
    mono_lines: int | None  # None is all
    selector: str
    scorers: Sequence[str] | Literal["teachers", "best_teachers"]
    loss: Literal["likelihood", "distillation"]
    own_outputs: str
    reverse_kl: ReverseKL
    agent_share: float
    matches: str | None

    def teaches(self, teacher: PlannedModel, student: str) -> bool:
        """Return whether one of its teachers can teach a student: ML-NMT needs one direction."""
        return self.loss != "distillation" or teacher.direction == self.models[student].direction

    @property
    def follows_ranking(self) -> bool:
        """Whether its steps depend on which base models are the best on dev."""
        return self.students == "best" or self.scorers == "best_teachers"

    @property
    def has_committee(self) -> bool:
        """Whether students learn from others, and not from nobody or from themselves alone."""
        return bool(self.teachers) and self.teachers != "own"


@dataclass(frozen=True)
class Experiment:
    pair: tuple[str, str]
    data: Data
    cleaning: Cleaning
    text: Text
    placeholders: bool  # whether the dictionaries have those symbols
    decoding: Decoding
    evaluation: Evaluation
    seed: int
    models: Mapping[str, PlannedModel]
    reverse_model: PlannedModel
    outside_teachers: Mapping[str, OutsideTeacher]
    methods: Mapping[str, PlannedMethod]  # none, if there are no rounds
    rounds: int
    min_gain: float
    shard_lines: int
    ensemble_search: Literal["best", "first"]
    written_out: Mapping[str, Any]  # the content of RUN/config.yaml, which resolves to this plan

    @property
    def scored_sets(self) -> list[str]:
        """Dev, and the test sets that have references."""
        return ["dev", *(name for name, each in self.data.test.items() if not each.sources_only)]

    @property
    def text_folder(self) -> Path | None:
        """The model folder whose text pipeline the run takes over, if a model has `from`."""
        return next((model.folder for model in self.models.values() if model.folder), None)

    def trainings(self) -> Iterator[tuple[str, PlannedModel]]:
        """Yield every training that the run may do, after a phrase that names it in a message."""
        for name, model in self.models.items():
            yield f"training of {name}", model
        for method in self.methods.values():
            for name, model in method.models.items():
                yield f"{method.name} rounds of {name}", model
            for name, model in method.tuned_teachers.items():
                yield f"{method.name} teacher_updates of {name}", model
        yield "training of reverse_model", self.reverse_model

    def paraphrase_files(self) -> list[Path]:
        """Return the user's files of paraphrases that some training learns from."""
        terms = (model.schedule.consistency for _, model in self.trainings())
        return sorted({term.file for term in terms if term.enabled and term.file})
