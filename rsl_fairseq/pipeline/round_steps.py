"""The steps of one co-EM round of one method."""

import math
from dataclasses import dataclass

from rsl_fairseq.config.training import closing_schedule
from rsl_fairseq.pipeline import fairseq_commands as commands
from rsl_fairseq.pipeline import layout
from rsl_fairseq.pipeline.data_steps import indexed_files
from rsl_fairseq.pipeline.inputs import Inputs
from rsl_fairseq.pipeline.model_steps import ModelSteps, Phase, Trained
from rsl_fairseq.pipeline.step import Step, command, flags, make_key, make_step, tool


@dataclass
class Round:
    """`models` is the newest version of each model, before this round."""

    builder: ModelSteps
    inputs: Inputs
    method: str
    number: int
    models: dict[str, Trained]

    def __post_init__(self) -> None:
        self.experiment = experiment = self.builder.experiment
        self.tuning = experiment.tuning(self.method)
        self.folder = layout.round_folder(self.method, self.number)
        self.stage = f"e_step_{self.number}"
        self.sources = self.inputs.train.rows + self.inputs.mono_source.rows
        self.shards = math.ceil(self.sources / experiment.rounds.shard_lines)
        self.steps: list[Step] = []

    def build(self) -> dict[str, Trained]:
        """Fill `steps` with the E-step, and return the students of the M-step."""
        kind, students = self.experiment.kind(self.method), self.experiment.students(self.method)
        if kind == "continued":
            return {name: self._tune(name, [], []) for name in students}
        if kind == "self_training":
            return {
                name: self._tune(name, self._mixture([name]), [self._pseudo(name)])
                for name in students
            }
        teachers = sorted(self.models)
        needs = [self._pseudo(name) for name in teachers]
        if self.tuning.own_outputs == "reverse_kl":
            needs.append(self._peer_scores(teachers, list(needs)))
        return {
            name: self._tune(name, self._mixture(teachers) + self._own_outputs(name), needs)
            for name in students
        }

    def _tune(self, name: str, data_flags: list[str], needs: list[Step]) -> Trained:
        schedule = self.experiment.tuning_schedule(self.method, name)
        closing = int(schedule.max_updates * self.tuning.closing_share)
        paths = flags(
            pseudo_data=self.folder / "pseudo" if data_flags else None,
            peer_scores=self.folder / "scores" / f"{name}.npy"
            if "reverse_kl" in data_flags
            else None,
        )
        phases = [Phase(schedule, schedule.max_updates - closing, data_flags, paths)]
        if closing:
            phases.append(Phase(closing_schedule(schedule, closing), closing))
        return self.builder.trained(
            self.method, self.number, name, phases, self.models[name], needs
        )

    def _mixture(self, teachers: list[str]) -> list[str]:
        ratio = self.tuning.real_per_pseudo
        return flags(
            teachers=",".join(teachers),
            real_per_pseudo=round(self.inputs.train.rows / self.sources, 6)
            if ratio is None
            else ratio,
        )

    def _own_outputs(self, name: str) -> list[str]:
        words = flags(student=name, own_outputs=self.tuning.own_outputs)
        if self.tuning.own_outputs == "reverse_kl":
            settings = self.tuning.reverse_kl
            words += flags(
                reverse_kl_form=settings.form,
                reverse_kl_weight=settings.weight,
                reverse_kl_clip=settings.clip,
            )
        return words

    def _pseudo(self, name: str) -> Step:
        shards = [self._translate(self.models[name], index) for index in range(self.shards)]
        prefix = self.folder / "pseudo" / name
        script = [tool("join-pseudo", prefix, *(shard.outputs[0] for shard in shards))]
        key, outputs = make_key("pseudo", shards), [*indexed_files(prefix), f"{prefix}.txt"]
        step = make_step(str(prefix), self.stage, key, script, outputs, shards)
        self.steps += [*shards, step]
        return step

    def _translate(self, teacher: Trained, index: int) -> Step:
        """A shard's translations lie with the teacher, so all methods that use it share them."""
        decoding, folder = self.experiment.decoding, teacher.folder / "e_step" / f"shard_{index}"
        settings = flags(
            shard=f"{index}/{self.shards}",
            max_len_a=decoding.max_length_ratio,
            max_len_b=commands.EXTRA_LENGTH,
        )
        if self.experiment.rounds.pseudo_labels == "sampling":
            seed = self.experiment.model_seed(teacher.name) + 1000 * teacher.round + index
            settings += flags(sampling=True, beam=1, seed=seed)
        else:
            settings += flags(beam=self.experiment.rounds.beam or decoding.beam)
        generate = command(
            *commands.fairseq("fairseq-generate", self.experiment),
            *flags(path=teacher.folder / layout.MODEL, gen_subset=layout.UNLABELLED),
            *settings,
            *commands.decoding_hardware(self.builder.machine),
            *flags(results_path=folder),
        )
        penalty = command("cat", teacher.folder / layout.LENGTH_PENALTY)
        return self.builder.on_one_device(
            str(folder),
            f"e_step_{teacher.round + 1}",
            settings,
            f'{generate} --lenpen="$({penalty})"',
            [folder / f"generate-{layout.UNLABELLED}.txt"],
            [teacher.calibrate, self.builder.data.unlabelled],
        )

    def _peer_scores(self, teachers: list[str], pseudo: list[Step]) -> Step:
        folder, names = self.folder / "scores", ",".join(teachers)
        hardware = commands.tool_hardware(self.builder.machine)
        parts = []
        for scorer in teachers:
            model = self.models[scorer]
            for index in range(self.shards):
                output, shard = layout.score_part(folder, scorer, index), f"{index}/{self.shards}"
                settings = flags(scorer=scorer, teachers=names, shard=shard)
                files = model.folder / layout.MODEL, self.folder / "pseudo", output
                script = tool("score", *files, *settings, *hardware)
                name = str(output.with_suffix(""))
                parts.append(
                    self.builder.on_one_device(
                        name, self.stage, settings, script, [output], [model.train, *pseudo]
                    )
                )
        script = tool("join-scores", folder, teachers=names, shards=self.shards)
        outputs = [folder / f"{name}.npy" for name in teachers]
        step = make_step(str(folder), self.stage, make_key(names, parts), [script], outputs, parts)
        self.steps += [*parts, step]
        return step
