"""The steps of one round of one method: its E-step, and the M-step of each student."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rsl_fairseq.experiment.config.training import (
    Schedule,
    Training,
    closing_schedule,
    tuning_schedule,
)
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.augment_steps import augmentation, reverse_model
from rsl_fairseq.experiment.planning.label_steps import Committee, Member, model_teacher
from rsl_fairseq.experiment.planning.model_steps import ExtraData, Phase, Trained, train
from rsl_fairseq.experiment.planning.planner import ON_DEMAND, Planner
from rsl_fairseq.experiment.planning.step import make_key
from rsl_fairseq.labels.selectors import SELECTORS
from rsl_fairseq.shell import flags, tool

_SEED_STRIDE = 1_000_003  # Above any model's own seed, so that no two trainings share one.
_TEACHERS_CLOSING = 0.2  # of their updates


def with_back_translation(planner: Planner, method: str, name: str, base: Trained) -> Trained:
    """Add the steps that give a base model a method's `teacher_updates`. Methods share those."""
    experiment, tuning = planner.experiment, planner.experiment.tuning(method)
    given = tuning.training.model_dump(
        exclude_unset=True, exclude={"warmup_updates", "checkpoint_every"}
    )
    settings = Training.model_validate(given | {"max_updates": tuning.teacher_updates})
    schedule, model = tuning_schedule(experiment.schedule(name), settings), experiment.models[name]
    phases = _phases(planner, schedule, tuning.real_per_pseudo, _TEACHERS_CLOSING, ExtraData())
    key = make_key(schedule.model_dump(), tuning.real_per_pseudo)[:8]
    seed = (experiment.model_seed(name, model) + 500) % 2**31  # Rounds add multiples of 1,000.
    folder = layout.TEACHERS / f"{name}_{key}"
    return train(planner, folder, ON_DEMAND, model, seed, phases, base, base.architecture)


def _phases(
    planner: Planner,
    schedule: Schedule,
    real_per_pseudo: float | None,
    closing_share: float,
    pseudo_pairs: ExtraData,
) -> list[Phase]:
    """A tuning on all its data, and then its closing share on the bitext alone."""
    extra, splits = pseudo_pairs, ["train", *[layout.UNLABELLED] * bool(pseudo_pairs.inputs)]
    if extra.inputs or schedule.back_translation.enabled:
        extra += ExtraData(flags(real_per_pseudo=real_per_pseudo))
    extra += augmentation(planner, schedule, splits)
    closing = int(schedule.max_updates * closing_share)
    phases = [Phase(schedule, schedule.max_updates - closing, extra)]
    if closing:
        last = closing_schedule(schedule, closing)
        phases.append(Phase(last, closing, augmentation(planner, last, ["train"])))
    return phases


def _sound_models(helper: str, models: Sequence[Trained], prefix: str = "") -> ExtraData:
    """A flag that the tool `helper` completes, once it is known which models are fit to teach."""
    sound = tool(helper, *(model.folder for model in models))
    inputs = [file for model in models for file in (model.checkpoint, model.fault)]
    return ExtraData(inputs=inputs, late=f' {prefix}"$({sound})"')


@dataclass
class Round:
    """`models` has the newest version of each model before this round, from the first seed."""

    planner: Planner
    method: str
    number: int
    models: dict[str, Trained]
    ranking: Sequence[str]  # the base models from the best on, if `rounds.students` is `best`
    label_scores: dict[Path, None] = field(default_factory=dict)  # what `judge-labels` writes
    _committees: dict[tuple[str, ...], Committee] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.experiment = experiment = self.planner.experiment
        self.tuning, self.kind = experiment.tuning(self.method), experiment.kind(self.method)
        self.folder = layout.round_folder(self.method, self.number)

    def tune(self, name: str, seed: int, start: Trained) -> Trained:
        """Add the steps that label text for one student, and tune it from `start`."""
        experiment, tuning, model = self.experiment, self.tuning, self.experiment.models[name]
        schedule, extra = experiment.tuning_schedule(self.method, name), self._pseudo_pairs(name)
        closing_share = 0 if tuning.from_scratch else tuning.closing_share
        phases = _phases(self.planner, schedule, tuning.real_per_pseudo, closing_share, extra)
        # Methods share seeds, so that they differ by their data alone.
        offset = (0 if tuning.from_scratch else 1000 * self.number) + (seed - 1) * _SEED_STRIDE
        return train(
            self.planner,
            self.folder / layout.model_name(name, seed, experiment.seeds_of(self.method)[0]),
            f"m_step_{self.number}",
            model,
            (experiment.model_seed(name, model) + offset) % 2**31,
            phases,
            None if tuning.from_scratch else start,
            start.architecture,
        )

    def _pseudo_pairs(self, student: str) -> ExtraData:
        if not (names := tuple(self.experiment.teachers(self.method, student))):
            return ExtraData()
        if names not in self._committees:
            members = {name: self._teacher(group) for name, group in self._groups(names).items()}
            self._committees[names] = Committee(self.planner, f"e_step_{self.number}", members)
        committee, pseudo = self._committees[names], self.folder / "pseudo"
        extra = ExtraData(
            flags(teachers=",".join(committee.columns), mono_lines=self.tuning.mono_lines),
            flags(pseudo_data=pseudo),
            [
                *self.planner.split_files(layout.UNLABELLED),
                *committee.join(layout.UNLABELLED, pseudo),
            ],
        )
        if len(committee.columns) > 1:
            extra += self._selection(committee, names)
        if self.kind.loss == "distillation":
            return extra + self._agents([self.models[name] for name in names])
        if self.kind.teachers == "all" and student in committee.teachers:
            extra += self._own_outputs(student, committee)
        return extra

    def _groups(self, names: Sequence[str]) -> dict[str, list[str]]:
        """The members of each teacher. A model that is alone in its direction keeps its name."""
        if not (self.tuning.ensemble_teachers and self.kind.teachers == "all"):
            return {name: [name] for name in names}
        groups, models = dict[str, list[str]](), self.experiment.models
        for name in names:
            title = f"{models[name].direction}_ensemble" if name in models else name
            groups.setdefault(title, []).append(name)
        return {title if len(group) > 1 else group[0]: group for title, group in groups.items()}

    def _teacher(self, names: Sequence[str]) -> Member:
        if (name := names[0]) in self.experiment.outside_teachers:
            return Member(self.experiment.outside_teachers[name], layout.OUTSIDE_TEACHERS / name)
        tuning = self.tuning
        search = tuning.pseudo_labels, tuning.beam, tuning.top_k, tuning.length_penalty
        return model_teacher(self.planner, [self.models[name] for name in names], *search)

    def _selection(self, committee: Committee, teachers: Sequence[str]) -> ExtraData:
        selector, folder = str(self.tuning.selector), self.folder / "scores"
        if self.kind.teachers != "all":  # Then students may have committees of their own.
            folder /= f"of_{next(iter(committee.teachers))}"
        scorers = {}
        if SELECTORS[selector].uses_scores:
            names = self.tuning.scorers or self._usual_scorers(teachers)
            if self.kind.teachers == "own":  # A control has the help of no other forward model.
                names = [*committee.teachers, *(x for x in names if x not in self.models)]
            scorers = {x: self.models.get(x) or reverse_model(self.planner) for x in names}
        stage = "labels" if self.number == 1 else committee.stage
        self.label_scores[committee.judge(selector, scorers, folder, stage)] = None
        if selector == "random":  # That is what the task does without logits.
            return ExtraData()
        logits = committee.select(selector, scorers, folder)
        return ExtraData([], flags(teacher_logits=logits), [logits])

    def _usual_scorers(self, teachers: Sequence[str]) -> list[str]:
        """The best of each direction choose as well as all, but only a known best can be named."""
        if self.experiment.rounds.students != "best":
            return [name for name in teachers if name in self.models]
        worst_first = (name for name in reversed(self.ranking) if name in teachers)
        return sorted({self.experiment.models[x].direction: x for x in worst_first}.values())

    def _agents(self, agents: list[Trained]) -> ExtraData:
        loss = flags(criterion="multi_agent", agent_share=self.tuning.agent_share)
        return ExtraData(loss, agents=len(agents)) + _sound_models(
            "sound-models", agents, "--agents="
        )

    def _own_outputs(self, student: str, committee: Committee) -> ExtraData:
        own, settings = self.tuning.own_outputs, self.tuning.reverse_kl
        extra = ExtraData(flags(student=student, own_outputs=own))
        if own != "reverse_kl":
            return extra
        peers = [name for name in committee.teachers if name != student]
        if settings.form == "tokens":
            models = self.experiment.models
            alike = [x for x in peers if models[x].direction == models[student].direction]
            if not alike:
                return ExtraData(flags(student=student, own_outputs="drop"))
            extra += ExtraData(flags(reverse_kl_weight=settings.weight))
            return extra + _sound_models("peers-flag", [self.models[name] for name in alike])
        by_peer = (committee.score(layout.UNLABELLED, self.models[x], without=x) for x in peers)
        tables = [table for shard in zip(*by_peer, strict=True) for table in shard]
        columns = ([x for x in committee.columns if x != peer].index(student) for peer in peers)
        output, options = (
            self.folder / "scores" / student,
            flags(columns=",".join(map(str, columns))),
        )
        script = tool("peer-scores", f"{output}.npy", *tables, *options)
        self.planner.add(output, committee.stage, script, [f"{output}.npy"], options, tables)
        loss = flags(
            reverse_kl_form=settings.form,
            reverse_kl_weight=settings.weight,
            reverse_kl_clip=settings.clip,
        )
        return extra + ExtraData(loss, flags(peer_scores=f"{output}.npy"), [f"{output}.npy"])
