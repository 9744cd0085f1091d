"""The steps that make one model: training, calibration on dev, and translating the test sets."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rsl_fairseq.config.experiment import Experiment
from rsl_fairseq.config.machine import Machine
from rsl_fairseq.config.training import Schedule
from rsl_fairseq.pipeline import fairseq_commands as commands
from rsl_fairseq.pipeline import layout
from rsl_fairseq.pipeline.data_steps import Prepared
from rsl_fairseq.pipeline.step import Step, command, flags, make_key, make_step, tool


@dataclass(frozen=True)
class Trained:
    method: str
    round: int
    name: str
    train: Step
    calibrate: Step

    @property
    def folder(self) -> Path:
        return layout.round_folder(self.method, self.round) / self.name


@dataclass(frozen=True)
class Phase:
    """One run of fairseq-train."""

    schedule: Schedule
    stop: int
    data_flags: list[str] = field(default_factory=list)
    path_flags: list[str] = field(default_factory=list)  # Where data lies is no part of a key.


@dataclass(frozen=True)
class ModelSteps:
    experiment: Experiment
    machine: Machine
    data: Prepared

    def trained(
        self,
        method: str,
        number: int,
        name: str,
        phases: Sequence[Phase],
        start: Trained | None = None,
        needs: Sequence[Step] = (),
    ) -> Trained:
        folder = layout.round_folder(method, number) / name
        stage = f"m_step_{number}" if number else "base"
        needs = [self.data.train, *([start.train] if start else []), *needs]
        weights = start.folder / layout.MODEL if start else None
        key, script = make_key(None, needs), []
        for index, phase in enumerate(phases):
            # Methods share seeds, so that they differ by their data alone.
            seed = self.experiment.model_seed(name) + 1000 * number + index
            schedule = phase.schedule
            settings = phase.data_flags + commands.training_flags(
                self.experiment, name, schedule, seed, phase.stop
            )
            # A changed setting gives a new folder, and so never resumes a stale checkpoint.
            key = make_key([key, settings, schedule.tokens_per_update])
            checkpoints = folder / "checkpoints" / key
            train = command(
                *commands.fairseq("fairseq-train", self.experiment),
                *phase.path_flags,
                *settings,
                *commands.training_hardware(self.machine, schedule.tokens_per_update),
                *flags(save_dir=checkpoints, finetune_from_model=weights),
            )
            # fairseq-train would add an update to a training that is finished.
            script += [
                f"updates=$({tool('resume', checkpoints)})",
                f'[ "$updates" -ge {phase.stop} ] || {train}',
            ]
            weights = checkpoints / "checkpoint_last.pt"
        script.append(tool("average", checkpoints, folder / layout.MODEL, last=schedule.average))
        ranks = commands.training_ranks(self.machine, schedule.tokens_per_update)
        step = make_step(
            f"{folder}/train",
            stage,
            key,
            script,
            [folder / layout.MODEL],
            after=[*needs, self.data.valid],  # The validation loss is only logged.
            gpus=ranks if self.machine.gpus else 0,
            threads=max(ranks, self.machine.threads_per_job),
        )
        return Trained(method, number, name, step, self._calibrate(folder, stage, step))

    def on_one_device(
        self,
        name: str,
        stage: str,
        settings: object,
        script: str,
        outputs: Sequence[Path],
        needs: Sequence[Step],
    ) -> Step:
        key, gpus = make_key(settings, needs), min(self.machine.gpus, 1)
        return make_step(
            name, stage, key, [script], outputs, needs, gpus, self.machine.threads_per_job
        )

    def translate_tests(self, models: Sequence[Trained]) -> Step:
        """One process for all the models of a round, since starting one costs seconds."""
        names = list(self.experiment.data.test)
        sets = [word for name in names for word in ("--set", name)]
        folders = [model.folder for model in models]
        return self.on_one_device(
            f"{folders[0].parent}/test",
            "evaluate",
            [names, folders],
            tool("translate-sets", *folders, *sets, *commands.tool_hardware(self.machine)),
            [layout.translation_file(folder, name) for folder in folders for name in names],
            [*(model.calibrate for model in models), *(self.data.sets[name] for name in names)],
        )

    def _calibrate(self, folder: Path, stage: str, train: Step) -> Step:
        decoding = self.experiment.decoding
        fixed = decoding.length_penalty
        settings = flags(
            beam=decoding.beam,
            length_penalty=None if fixed == "calibrate" else fixed,
            max_length_ratio=decoding.max_length_ratio,
            extra_length=commands.EXTRA_LENGTH,
        )
        files = [folder / layout.DECODING, folder / layout.LENGTH_PENALTY]
        return self.on_one_device(
            f"{folder}/calibrate",
            stage,
            settings,
            tool("calibrate", folder, *settings, *commands.tool_hardware(self.machine)),
            [*files, layout.translation_file(folder, "dev")],
            [train, self.data.sets["dev"]],
        )
