"""The steps that make a model: training or importing it, and calibrating it on dev."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rsl_fairseq.experiment.config.models import Model
from rsl_fairseq.experiment.config.training import Schedule
from rsl_fairseq.experiment.planning import fairseq_commands as commands
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.data_steps import set_files
from rsl_fairseq.experiment.planning.planner import Planner
from rsl_fairseq.experiment.planning.step import KEY
from rsl_fairseq.experiment.planning.work import Work
from rsl_fairseq.inference.model_folder import DECODING
from rsl_fairseq.labels.teachers.model import EXTRA_LENGTH
from rsl_fairseq.shell import command, fairseq_command, flags, late_flags, tool
from rsl_fairseq.text.text_pipeline import text_files


@dataclass(frozen=True)
class Trained:
    """A model folder that the run makes: of a model, of its last checkpoint, or of an ensemble."""

    folder: Path
    files: Sequence[Path]  # all that translating with it reads
    models: Sequence[Model]
    architecture: Path | None = None  # the flags that rebuild a model that was trained elsewhere
    updates: int = 0  # in this run, with those of the models that it was tuned from

    @property
    def checkpoint(self) -> Path:
        return self.folder / layout.MODEL

    @property
    def fault(self) -> Path:
        return self.folder / layout.FAULT


@dataclass(frozen=True)
class ExtraData:
    """What a training learns from besides the bitext, such as pseudo-labels."""

    flags: list[str] = field(default_factory=list)
    paths: list[str] = field(
        default_factory=list
    )  # Flags that say where data is, and so in no key.
    inputs: Sequence[object] = ()  # the files that those paths lead to
    late: str = ""  # shell text for flags that are known only when the training starts
    agents: int = 0  # other models that each batch passes through

    def __add__(self, other: "ExtraData") -> "ExtraData":
        inputs, late = [*self.inputs, *other.inputs], self.late + other.late
        agents = self.agents + other.agents
        return ExtraData(self.flags + other.flags, self.paths + other.paths, inputs, late, agents)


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
    architecture: Path | None = None,
) -> Trained:
    """Add the steps that train a model through `phases`, from `start` or from new weights."""
    experiment, machine = planner.experiment, planner.machine
    pair = experiment.pair[::-1] if folder == layout.REVERSE else experiment.pair
    weights = start.checkpoint if start else None
    dictionaries = [file for file in planner.text_files if file.name.startswith("dict.")]
    inputs = [*planner.split_files("train"), *dictionaries, *filter(None, [weights, architecture])]
    settings, script, folders = flags(languages="-".join(pair)), [], {}
    weighing = ExtraData()
    if experiment.data.is_weighted:
        late, _, files = late_flags(corpus_weights=layout.CORPUS_WEIGHTS)
        weighing = ExtraData(inputs=files, late=late)
    for index, phase in enumerate(phases):
        schedule, extra = phase.schedule, phase.extra + weighing
        tokens = schedule.tokens_per_update
        words = commands.training_flags(
            model, experiment.text.joint, schedule, seed + index, phase.stop, extra.flags
        )
        settings += [*words, *flags(tokens_per_update=tokens)]
        inputs += extra.inputs
        # A new key gives a new folder, and so never resumes a stale checkpoint.
        checkpoints = folder / "checkpoints" / (f"{KEY}.{index + 1}" if index else KEY)
        program = command(
            *fairseq_command("fairseq-train", layout.DATA, pair), *extra.paths, *words
        )
        rest = commands.training_hardware(machine, tokens) + flags(
            save_dir=checkpoints,
            finetune_from_model=weights,
            log_file=checkpoints / layout.TRAINING_LOG,
            log_interval=min(max(phase.stop // 50, 1), 100),
            tensorboard_logdir=layout.LOGS / "tensorboard" / folder / checkpoints.name,
        )
        if architecture:  # The checkpoint's sizes win over the config's, but not its dropout.
            program += f" $({command('cat', architecture)})"
            rest += flags(dropout=schedule.dropout)
        # fairseq-train would add an update to a training that is finished.
        script += [
            f"updates=$({tool('resume', checkpoints)})",
            f'[ "$updates" -ge {phase.stop} ] || {program}{extra.late} {command(*rest)}',
        ]
        weights, folders[str(checkpoints)] = checkpoints / "checkpoint_last.pt", phase.stop
    outputs = [folder / layout.MODEL]
    script.append(tool("average", outputs[0], *folders, last=schedule.average))
    if experiment.evaluation.last_checkpoint and folder != layout.REVERSE:
        outputs.append(Path(f"{folder}.last", layout.MODEL))
        script.append(tool("last-checkpoint", outputs[1], checkpoints))
    planner.add(
        folder / "train",
        stage,
        "\n".join(script).replace(KEY, "${RSL_KEY}"),
        outputs,
        settings,
        inputs,
        also_reads=planner.split_files("valid"),  # The validation loss is only logged.
        uses=commands.training_ranks(machine, tokens),
        phases=folders,
        work=[_training_work(model, phase, phase is phases[-1]) for phase in phases],
    )
    files = calibrate(planner, folder, stage, outputs[:1], [model])
    updates = sum(folders.values()) + (start.updates if start else 0)
    return Trained(folder, files, [model], architecture, updates)


def _training_work(model: Model, phase: Phase, is_last: bool) -> Work:
    """A phase keeps a checkpoint with Adam's two moments. The last also has the average, twice."""
    schedule, term = phase.schedule, phase.schedule.consistency
    passes = 1 + term.paraphrases * (term.enabled and not term.supervised) + phase.extra.agents / 3
    tokens = schedule.tokens_per_update
    return Work("train", "train", phase.stop * tokens * passes, [model], tokens, 3 + 2 * is_last)


def imported(planner: Planner, folder: Path, stage: str, model: Model) -> Trained:
    """Add the steps that take a model's `from` or `checkpoint` in place of a training."""
    outputs = folder / layout.MODEL, folder / layout.ARCHITECTURE
    planner.add(
        folder / "import",
        stage,
        tool("import", model.imported, folder, foreign=bool(model.checkpoint)),
        outputs,
        flags(checkpoint=planner.digest(model.imported)),
        planner.text_files,
        work=[Work("train", "train", 0, [model], copies=1)],
    )
    files = calibrate(planner, folder, stage, outputs[:1], [model])
    return Trained(folder, files, [model], outputs[1])


def calibrate(
    planner: Planner, folder: Path, stage: str, checkpoints: Sequence[Path], models: Sequence[Model]
) -> list[Path]:
    """Add the step that makes `folder` a model folder for `checkpoints`, and scores it on dev.

    Returns the files that translating with it reads.
    """
    decoding, reverse = planner.experiment.decoding, folder == layout.REVERSE
    options, settings, ratio = late_flags(
        beam=decoding.beam,
        length_penalty=None if decoding.length_penalty == "calibrate" else decoding.length_penalty,
        min_length=decoding.chooses_min_length,
        max_length_ratio=planner.length_ratio(reverse),
        extra_length=EXTRA_LENGTH,
        reverse=reverse,
        options=json.dumps(decoding.options) if decoding.options else None,
        **planner.experiment.evaluation.scoring(reverse),
    )
    members = [os.path.relpath(checkpoint, folder) for checkpoint in checkpoints]
    own = [folder / DECODING, *text_files(folder, *planner.experiment.pair)]
    names = [layout.LENGTH_PENALTY, layout.DEV_SCORE, layout.FAULT]
    scores = (folder / x for x in names + [layout.MIN_LENGTH_RATIO] * decoding.chooses_min_length)
    hardware = commands.decoding_hardware(planner.machine).tool
    planner.add(
        folder / "calibrate",
        stage,
        tool("calibrate", folder, *members, *hardware) + options,
        [*own, *scores, layout.translation_file(folder, "dev")],
        members + settings,
        [*checkpoints, *planner.text_files, *set_files(planner, "dev"), *ratio],
        uses="device",
        work=[
            Work("search", "dev", planner.lines("dev"), models, decoding.beam),
            Work("select", "dev", planner.lines("dev"), width=2 * decoding.beam),
        ],
    )
    return [*checkpoints, *own]
