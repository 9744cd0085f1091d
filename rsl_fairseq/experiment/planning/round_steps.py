"""The steps of one round of one method: its E-step, and the M-step of each student."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from rsl_fairseq.experiment.config.experiment import PlannedMethod, PlannedModel
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.augment_steps import augmentation, reverse_model
from rsl_fairseq.experiment.planning.label_steps import (
    Committee,
    Member,
    Scorers,
    model_member,
    outside_member,
)
from rsl_fairseq.experiment.planning.model_steps import Trained, TrainingData, train
from rsl_fairseq.experiment.planning.planner import ON_DEMAND, Planner
from rsl_fairseq.experiment.planning.step import Place, make_key
from rsl_fairseq.labels.selectors import SELECTORS
from rsl_fairseq.shell import flags, tool

# What is added to a model's own seed, so that no two of its trainings share one.
_TEACHER_OFFSET, _ROUND_OFFSET, _SEED_OFFSET = 500, 1000, 1_000_003


def tuned_teacher(planner: Planner, name: str, model: PlannedModel, base: Trained) -> Trained:
    """Add the steps that give a base model a method's `teacher_updates`. Methods share those."""
    key = make_key(model.schedule.identity(), model.phases[0].real_per_pseudo)[:8]
    model = replace(model, seed=(model.seed + _TEACHER_OFFSET) % 2**31)
    data, folder = _mixtures(planner, model, TrainingData()), layout.TEACHERS / f"{name}_{key}"
    return train(planner, folder, ON_DEMAND, Place("teachers", 0, name), model, data, base)


def _mixtures(
    planner: Planner, model: PlannedModel, labels: TrainingData, reverse: Trained | None = None
) -> list[TrainingData]:
    """The data of each of a model's phases."""
    found = []
    for phase in model.phases:
        data, splits = TrainingData(), ["train"]
        if phase.pseudo_labels:
            data, splits = labels, ["train", layout.UNLABELLED]
        if phase.pseudo_labels or phase.schedule.back_translation.enabled:
            data += TrainingData(flags(real_per_pseudo=phase.real_per_pseudo))
        found.append(data + augmentation(planner, phase.schedule, splits, reverse))
    return found


def _usable_models(helper: str, models: Sequence[Trained], prefix: str = "") -> TrainingData:
    """A flag that the tool `helper` completes, once it is known which models are fit to teach."""
    usable = tool(helper, *(model.folder for model in models))
    inputs = [file for model in models for file in (model.checkpoint, model.fault)]
    return TrainingData(inputs=inputs, shell_flags=f' {prefix}"$({usable})"')


@dataclass
class Round:
    """`models` has the newest version of each model before this round, from the first seed."""

    planner: Planner
    method: PlannedMethod
    number: int
    models: dict[str, Trained]
    ranking: Sequence[str]  # the base models from the best on
    previous: "Round | None" = None
    _first_labels: tuple[list[Path], Path | None] | None = None  # a student's columns and logits
    _committees: dict[tuple[str, ...], Committee] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        return layout.round_folder(self.method.name, self.number)

    @cached_property
    def reverse(self) -> Trained | None:
        """The reverse model, once it has learned from the last round's labels, if it does."""
        planner, model, last = self.planner, self.method.reverse_model, self.previous
        if not (model and last and last._first_labels):
            return None
        (columns, logits), folder = last._first_labels, self.folder / layout.REVERSE
        prefix = last.folder / "pseudo" / "@best"
        files = [file for column in columns for file in layout.indexed_files(column)]
        script = tool("best-labels", prefix, *columns, logits=logits)
        planner.add(
            prefix,
            ON_DEMAND,
            script,
            layout.indexed_files(prefix),
            (),
            [*files, *filter(None, [logits])],
        )
        first = model.phases[0]
        labels = TrainingData(
            flags(
                back_translation_tag=True,
                mono_target_subset=layout.UNLABELLED,
                real_per_pseudo=first.real_per_pseudo,
            ),
            flags(back_translations=prefix),
            [*layout.indexed_files(prefix), *planner.split_files(layout.UNLABELLED)],
        )
        data = [labels if phase is first else TrainingData() for phase in model.phases]
        model = replace(model, seed=(model.seed + self.number * _ROUND_OFFSET) % 2**31)
        place = Place(self.method.name, self.number, "reverse")
        before = last.reverse or reverse_model(planner)
        return train(planner, folder, ON_DEMAND, place, model, data, before)

    def tune(self, name: str, seed: int, before: Trained | None) -> Trained:
        """Add the steps that label text for one student, and train it."""
        method, model = self.method, self.method.models[name]
        labels = self._pseudo_pairs(name) if method.teachers else TrainingData()
        # Methods share seeds, so that they differ by their data alone.
        offset = (seed - 1) * _SEED_OFFSET
        if model.start == "previous":
            offset += self.number * _ROUND_OFFSET
        model = replace(model, seed=(model.seed + offset) % 2**31)
        own = layout.model_name(name, seed, method.seeds[0])
        stage, place = f"m_step_{self.number}", Place(method.name, self.number, own)
        data = _mixtures(self.planner, model, labels, self.reverse)
        return train(self.planner, self.folder / own, stage, place, model, data, before)

    def lacks_teachers(self, student: str, unfit: Collection[Path]) -> bool:
        """Return whether all those that a student would learn from are among the unfit models."""
        names = self._imitated(student, self._teachers(student))
        return bool(names) and all(
            x in self.models and self.models[x].folder in unfit for x in names
        )

    def _imitated(self, student: str, teachers: Iterable[str]) -> list[str]:
        """The teachers whose translations are labels for the student."""
        imitates_itself = not self._is_rsl or self.method.own_outputs == "imitate"
        return [name for name in teachers if name != student or imitates_itself]

    def _teachers(self, student: str) -> tuple[str, ...]:
        """A new student has no weights before its first round, so it cannot teach in that one."""
        method, outside = self.method, self.planner.experiment.outside_teachers
        if method.teachers == "own":
            return (student if student in self.models else self.ranking[0],)
        able = {x for x, each in self.models.items() if method.teaches(each.models[0], student)}
        return tuple(name for name in method.teachers if name in able or name in outside)

    def _pseudo_pairs(self, student: str) -> TrainingData:
        method, names, pseudo = self.method, self._teachers(student), self.folder / "pseudo"
        if names not in self._committees:
            members = {name: self._teacher(group) for name, group in self._groups(names).items()}
            self._committees[names] = Committee(self.planner, f"e_step_{self.number}", members)
        committee = self._committees[names]
        sources = self.planner.split_files(layout.UNLABELLED)
        data = TrainingData(
            flags(teachers=",".join(committee.columns), mono_lines=method.mono_lines),
            flags(pseudo_data=pseudo),
            [*sources, *committee.join(layout.UNLABELLED, pseudo)],
            checks=[committee.label_check(pseudo, self._imitated(student, committee.teachers))],
        )
        logits = self._selection(committee, names) if len(committee.columns) > 1 else None
        if logits:
            data += TrainingData([], flags(teacher_logits=logits), [logits])
        self._first_labels = self._first_labels or ([pseudo / x for x in committee.columns], logits)
        if method.loss == "distillation":
            data += self._agents([self.models[name] for name in names])
        elif self._is_rsl and student in committee.teachers:
            data += self._own_outputs(student, committee)
        return data

    @property
    def _is_rsl(self) -> bool:
        """Whether all the students have one committee, among whom they may be themselves."""
        return self.method.has_committee and self.method.loss == "likelihood"

    def _groups(self, names: Sequence[str]) -> dict[str, list[str]]:
        """The members of each teacher. A model that is alone in its direction keeps its name."""
        groups: dict[str, list[str]] = {}
        for name in names:
            together = self.method.ensemble_teachers and name in self.models
            title = f"{self.models[name].direction}_ensemble" if together else name
            groups.setdefault(title, []).append(name)
        return {title if len(group) > 1 else group[0]: group for title, group in groups.items()}

    def _teacher(self, names: Sequence[str]) -> Member:
        if names[0] in self.planner.experiment.outside_teachers:
            return outside_member(self.planner, names[0])
        return model_member(self.planner, [self.models[x] for x in names], self.method.search)

    def _selection(self, committee: Committee, teachers: Sequence[str]) -> Path | None:
        """The file of the selector's logits. Without one, the task draws at random."""
        selector, folder = self.method.selector, self.folder / "scores"
        if not self._is_rsl:
            folder /= f"of_{next(iter(committee.teachers))}"
        scorers = self._scorers(teachers) if SELECTORS[selector].uses_scores else {}
        committee.judge(selector, scorers, folder, Place(self.method.name, self.number))
        return None if selector == "random" else committee.select(selector, scorers, folder)

    def _scorers(self, teachers: Sequence[str]) -> Scorers:
        names = self.method.scorers
        if names == "teachers":
            names = [name for name in teachers if name in self.models]
        elif names == "best_teachers":  # They select as well as all do, at a part of the cost.
            worst_first = [name for name in reversed(self.ranking) if name in teachers]
            names = sorted({self.models[x].direction: x for x in worst_first}.values())
        if self.method.teachers == "own":  # A control has the help of no other forward model.
            names = [*teachers, *(name for name in names if name not in self.models)]
        found: dict[str, Trained | str] = {name: self.models.get(name, name) for name in names}
        if found.get("reverse") == "reverse":
            found["reverse"] = self.reverse or reverse_model(self.planner)
        return found

    def _agents(self, agents: list[Trained]) -> TrainingData:
        loss = flags(criterion="multi_agent", agent_share=self.method.agent_share)
        checkpoints = _usable_models("usable-models", agents, "--agents=")
        return TrainingData(loss, agents=len(agents)) + checkpoints

    def _own_outputs(self, student: str, committee: Committee) -> TrainingData:
        own, settings = self.method.own_outputs, self.method.reverse_kl
        data = TrainingData(flags(student=student, own_outputs=own))
        if own != "reverse_kl":
            return data
        peers = [name for name in committee.teachers if name != student]
        if settings.form == "tokens":
            direction = self.models[student].direction
            alike = [self.models[x] for x in peers if self.models[x].direction == direction]
            if not alike:
                return TrainingData(flags(student=student, own_outputs="drop"))
            data += TrainingData(flags(reverse_kl_weight=settings.weight))
            return data + _usable_models("peers-flag", alike)
        by_peer = (committee.score(layout.UNLABELLED, self.models[x], without=x) for x in peers)
        tables = [table for shard in zip(*by_peer, strict=True) for table in shard]
        columns = ([x for x in committee.columns if x != peer].index(student) for peer in peers)
        step = self.folder / "scores" / student
        output, options = f"{step}.npy", flags(columns=",".join(map(str, columns)))
        script = tool("peer-scores", output, *tables, *options)
        self.planner.add(step, committee.stage, script, [output], options, tables)
        loss = flags(
            reverse_kl_form=settings.form,
            reverse_kl_weight=settings.weight,
            reverse_kl_clip=settings.clip,
        )
        return data + TrainingData(loss, flags(peer_scores=output), [output])
