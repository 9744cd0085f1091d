"""The steps of one co-EM round of one method."""

from dataclasses import dataclass

from rsl_fairseq.experiment.config.training import closing_schedule
from rsl_fairseq.experiment.planning import fairseq_commands as commands
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.augment_steps import augmentation
from rsl_fairseq.experiment.planning.label_steps import shard_count, translations
from rsl_fairseq.experiment.planning.model_steps import ExtraData, Phase, Trained, train
from rsl_fairseq.experiment.planning.planner import Planner
from rsl_fairseq.experiment.planning.step import Step
from rsl_fairseq.shell import flags, tool


@dataclass
class Round:
    """`models` is the newest version of each model, before this round."""

    planner: Planner
    method: str
    number: int
    models: dict[str, Trained]

    def __post_init__(self) -> None:
        self.experiment = self.planner.experiment
        self.tuning, self.kind = (
            self.experiment.tuning(self.method),
            self.experiment.kind(self.method),
        )
        self.folder = layout.round_folder(self.method, self.number)
        self.stage = f"e_step_{self.number}"

    def students(self) -> dict[str, Trained]:
        extras = {name: self._pseudo_pairs(name) for name in self.experiment.students(self.method)}
        return {name: self._tune(name, extra) for name, extra in extras.items()}

    def _tune(self, name: str, extra: ExtraData) -> Trained:
        experiment, tuning, model = self.experiment, self.tuning, self.experiment.models[name]
        schedule = experiment.tuning_schedule(self.method, name)
        splits = ["train", *[layout.UNLABELLED] * bool(extra.needs)]
        if extra.needs or schedule.back_translation.enabled:
            extra += ExtraData(flags(real_per_pseudo=tuning.real_per_pseudo))
        extra += augmentation(self.planner, schedule, splits)
        closing = 0 if tuning.from_scratch else int(schedule.max_updates * tuning.closing_share)
        phases = [Phase(schedule, schedule.max_updates - closing, extra)]
        if closing:
            last = closing_schedule(schedule, closing)
            phases.append(Phase(last, closing, augmentation(self.planner, last, ["train"])))
        # Methods share seeds, so that they differ by their data alone.
        seed = experiment.model_seed(name, model) + (
            0 if tuning.from_scratch else 1000 * self.number
        )
        start = None if tuning.from_scratch else self.models[name]
        stage = f"m_step_{self.number}"
        return train(self.planner, self.folder / name, stage, model, seed, phases, start)

    def _pseudo_pairs(self, student: str) -> ExtraData:
        if not (teachers := self.experiment.teachers(self.method, student)):
            return ExtraData()
        tuning, needs, names = self.tuning, [], []
        for teacher in teachers:
            # No model's name has an @.
            ranked = [teacher, *(f"{teacher}@{rank}" for rank in range(2, tuning.top_k + 1))]
            prefixes = [self.folder / "pseudo" / name for name in ranked]
            search = tuning.pseudo_labels, tuning.beam, tuning.length_penalty
            needs += translations(self.planner, self.models[teacher], self.stage, prefixes, *search)
            names += ranked
        extra = ExtraData(
            flags(teachers=",".join(names), mono_lines=tuning.mono_lines),
            flags(pseudo_data=self.folder / "pseudo"),
            needs,
        )
        if self.kind.teachers == "direction":
            agents = [self.models[name] for name in teachers]
            return extra + ExtraData(
                flags(criterion="multi_agent", agent_share=tuning.agent_share),
                flags(agents=":".join(str(agent.checkpoint) for agent in agents)),
                [agent.weights for agent in agents],
            )
        if self.kind.teachers == "all" and tuning.consensus and len(names) > 1:
            extra += self._consensus(names, needs)
        if self.kind.teachers == "all" and student in teachers:
            extra += self._own_outputs(student, teachers, needs)
        return extra

    def _consensus(self, names: list[str], pseudo: list[Step]) -> ExtraData:
        # It sits among files that are named for models.
        output, settings = self.folder / "scores/@consensus.npy", flags(teachers=",".join(names))
        script = tool("consensus", self.folder / "pseudo", output, *settings)
        name = output.with_suffix("")
        step = self.planner.add(name, self.stage, script, [output], settings, pseudo)
        return ExtraData([], flags(teacher_logits=output), [step])

    def _own_outputs(self, student: str, teachers: list[str], pseudo: list[Step]) -> ExtraData:
        extra = ExtraData(flags(student=student, own_outputs=self.tuning.own_outputs))
        if self.tuning.own_outputs != "reverse_kl":
            return extra
        settings = self.tuning.reverse_kl
        return extra + ExtraData(
            flags(
                reverse_kl_form=settings.form,
                reverse_kl_weight=settings.weight,
                reverse_kl_clip=settings.clip,
            ),
            flags(peer_scores=self.folder / "scores" / f"{student}.npy"),
            [self._peer_scores(teachers, pseudo)],
        )

    def _peer_scores(self, teachers: list[str], pseudo: list[Step]) -> Step:
        planner, folder, names = self.planner, self.folder / "scores", ",".join(teachers)
        shards, parts = shard_count(planner, layout.UNLABELLED), []
        for scorer in teachers:
            model = self.models[scorer]
            for index in range(shards):
                output = layout.score_part(folder, scorer, index)
                settings = flags(scorer=scorer, teachers=names, shard=f"{index}/{shards}")
                files = model.checkpoint, self.folder / "pseudo", output
                script = tool("score", *files, *settings, *commands.tool_hardware(planner.machine))
                name, needs = output.with_suffix(""), [model.weights, *pseudo]
                parts.append(
                    planner.add(name, self.stage, script, [output], settings, needs, uses="device")
                )
        script = tool("join-scores", folder, teachers=names, shards=shards)
        outputs = [folder / f"{name}.npy" for name in teachers]
        return planner.add(folder, self.stage, script, outputs, flags(teachers=names), parts)
