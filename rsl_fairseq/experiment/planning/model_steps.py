"""The steps that make a model: training or importing it, and calibrating it on dev."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rsl_fairseq.experiment.config.experiment import Model
from rsl_fairseq.experiment.config.training import Schedule
from rsl_fairseq.experiment.planning import fairseq_commands as commands
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.inputs import digest_of
from rsl_fairseq.experiment.planning.planner import Planner
from rsl_fairseq.experiment.planning.step import Step, make_key
from rsl_fairseq.shell import command, flags, tool
from rsl_fairseq.text.text_pipeline import text_files


@dataclass(frozen=True)
class Trained:
    """Something that translates: a model, one of its checkpoints, or an ensemble."""

    folder: Path
    weights: Step
    calibrate: Step

    @property
    def checkpoint(self) -> Path:
        return self.folder / layout.MODEL


@dataclass(frozen=True)
class ExtraData:
    """What a training is given besides the bitext."""

    flags: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)  # Where data lies is no part of a key.
    needs: list[Step] = field(default_factory=list)

    def __add__(self, other: "ExtraData") -> "ExtraData":
        return ExtraData(
            self.flags + other.flags, self.paths + other.paths, self.needs + other.needs
        )


@dataclass(frozen=True)
class Phase:
    """One run of fairseq-train."""

    schedule: Schedule
    stop: int
    extra: ExtraData = field(default_factory=ExtraData)


def train(
    planner: Planner,
    folder: Path,
    stage: str,
    model: Model,
    seed: int,
    phases: Sequence[Phase],
    start: Trained | None = None,
) -> Trained:
    experiment, machine = planner.experiment, planner.machine
    pair = experiment.pair[::-1] if folder == layout.REVERSE else experiment.pair
    needs = [planner.data("train"), *([start.weights] if start else [])]
    needs += [step for phase in phases for step in phase.extra.needs]
    architecture = ""
    if model.checkpoint:  # Its sizes are known only once it has been opened.
        base = layout.round_folder("base", 0) / folder.name
        architecture = f" $({command('cat', base / layout.ARCHITECTURE)})"
        needs.append(planner.steps[f"{base}/import"])
    weights = start.checkpoint if start else None
    settings, script, folders = flags(languages="-".join(pair)), [], {}
    for index, phase in enumerate(phases):
        schedule, tokens = phase.schedule, phase.schedule.tokens_per_update
        words = commands.training_flags(
            model, experiment.text.joint, schedule, seed + index, phase.stop, phase.extra.flags
        )
        settings += [*words, *flags(tokens_per_update=tokens)]
        # A changed setting gives a new folder, and so never resumes a stale checkpoint.
        checkpoints = folder / "checkpoints" / make_key(settings, [step.key for step in needs])
        program = command(*commands.fairseq("fairseq-train", pair), *phase.extra.paths, *words)
        rest = commands.training_hardware(machine, tokens) + flags(
            save_dir=checkpoints,
            finetune_from_model=weights,
            log_file=checkpoints / layout.TRAINING_LOG,
            log_interval=min(max(phase.stop // 50, 1), 100),
            tensorboard_logdir=layout.LOGS / "tensorboard" / folder / checkpoints.name,
        )
        # fairseq-train would add an update to a training that is finished.
        script += [
            f"updates=$({tool('resume', checkpoints)})",
            f'[ "$updates" -ge {phase.stop} ] || {program}{architecture} {command(*rest)}',
        ]
        weights, folders[str(checkpoints)] = checkpoints / "checkpoint_last.pt", phase.stop
    script.append(tool("average", folder / layout.MODEL, *folders, last=schedule.average))
    step = planner.add(
        folder / "train",
        stage,
        "\n".join(script),
        [folder / layout.MODEL],
        settings,
        needs,
        after=[planner.data("valid")],  # The validation loss is only logged.
        uses=commands.training_ranks(machine, tokens),
        phases=folders,
    )
    return calibrated(planner, folder, stage, [folder / layout.MODEL], [step])


def imported(planner: Planner, folder: Path, checkpoint: Path) -> Trained:
    step = planner.add(
        folder / "import",
        "base",
        tool("import", checkpoint, folder),
        [folder / layout.MODEL, folder / layout.ARCHITECTURE],
        flags(checkpoint=digest_of(checkpoint)),
        [planner.data("vocabulary")],
    )
    return calibrated(planner, folder, "base", [folder / layout.MODEL], [step])


def calibrated(
    planner: Planner, folder: Path, stage: str, checkpoints: Sequence[Path], makers: Sequence[Step]
) -> Trained:
    """Make `folder` a model folder that decodes with `checkpoints`."""
    decoding = planner.experiment.decoding
    settings = flags(
        beam=decoding.beam,
        length_penalty=None if decoding.length_penalty == "calibrate" else decoding.length_penalty,
        max_length_ratio=decoding.max_length_ratio,
        extra_length=commands.EXTRA_LENGTH,
        reverse=folder == layout.REVERSE,
    )
    members = (os.path.relpath(checkpoint, folder) for checkpoint in checkpoints)
    outputs = [folder / name for name in ("decoding.json", layout.LENGTH_PENALTY, layout.DEV_SCORE)]
    outputs += [
        layout.translation_file(folder, "dev"),
        *text_files(folder, *planner.experiment.pair),
    ]
    step = planner.add(
        folder / "calibrate",
        stage,
        tool("calibrate", folder, *members, *settings, *commands.tool_hardware(planner.machine)),
        outputs,
        settings,
        [*makers, planner.data("sets/dev")],
        uses="device",
    )
    return Trained(folder, makers[0], step)
