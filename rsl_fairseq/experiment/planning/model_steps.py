"""The steps that make a model: training or importing it, and calibrating it on dev."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rsl_fairseq.experiment.config.experiment import Phase, PlannedModel
from rsl_fairseq.experiment.planning import fairseq_commands as commands
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.data_steps import set_files
from rsl_fairseq.experiment.planning.planner import Planner
from rsl_fairseq.experiment.planning.step import KEY, Place
from rsl_fairseq.experiment.planning.work import Work
from rsl_fairseq.inference.model_folder import DECODING
from rsl_fairseq.labels.teachers.model import EXTRA_LENGTH
from rsl_fairseq.shell import command, fairseq_command, flags, late_flags, tool
from rsl_fairseq.text.text_pipeline import TextSettings, language_files, text_files


@dataclass(frozen=True)
class Trained:
    """A model folder that the run makes: of a model, of its last checkpoint, or of an ensemble."""

    folder: Path
    files: Sequence[Path]  # all that translating with it reads
    models: Sequence[PlannedModel]
    architecture: Path | None = None  # the flags that rebuild a model that was trained elsewhere
    updates: int = 0  # in this run, with those of the models that it was tuned from

    @property
    def checkpoint(self) -> Path:
        return self.folder / layout.MODEL

    @property
    def direction(self) -> str:
        return self.models[0].direction

    @property
    def fault(self) -> Path:
        return self.folder / layout.FAULT


@dataclass(frozen=True)
class TrainingData:
    """What a phase learns from besides the bitext, such as pseudo-labels. Parts can be added."""

    flags: list[str] = field(default_factory=list)
    path_flags: list[str] = field(default_factory=list)  # They are in no key, but `inputs` are.
    inputs: Sequence[object] = ()  # the files that those paths lead to
    shell_flags: str = ""  # shell text for flags that are known only when the training starts
    checks: Sequence[str] = ()  # commands that fail if there is nothing to learn from
    agents: int = 0  # other models that each batch passes through

    def __add__(self, other: "TrainingData") -> "TrainingData":
        return TrainingData(
            self.flags + other.flags,
            self.path_flags + other.path_flags,
            [*self.inputs, *other.inputs],
            self.shell_flags + other.shell_flags,
            [*self.checks, *other.checks],
            self.agents + other.agents,
        )


def train(
    planner: Planner,
    folder: Path,
    stage: str,
    place: Place,
    model: PlannedModel,
    data: Sequence[TrainingData],
    before: Trained | None,
) -> Trained:
    """Add the steps that train a model, with `data` for each of its phases.

    `before` is the model's newest version in the run, if it has one.
    """
    experiment, machine = planner.experiment, planner.machine
    start = before if model.start == "previous" else None
    weights, updates_before = (start.checkpoint, start.updates) if start else (None, 0)
    architecture = before.architecture if before else None
    dictionaries = [file for file in planner.text_files if file.name.startswith("dict.")]
    inputs = [*planner.split_files("train"), *dictionaries, *filter(None, [weights, architecture])]
    settings, folders, work = flags(languages="-".join(model.languages)), {}, []
    script = [check for each in data for check in each.checks]
    weighing = TrainingData()
    if experiment.data.is_weighted:
        shell_flags, _, files = late_flags(corpus_weights=layout.CORPUS_WEIGHTS)
        weighing = TrainingData(inputs=files, shell_flags=shell_flags)
    for index, (phase, extra) in enumerate(zip(model.phases, data, strict=True)):
        extra, tokens = extra + weighing, phase.schedule.tokens_per_update
        words = commands.training_flags(
            model, phase, experiment.text.joint, model.seed + index, extra.flags
        )
        settings += [*words, *flags(tokens_per_update=tokens)]
        inputs += [*extra.inputs, *planner.other_pairs_files(phase.other_pairs)]
        # A new key gives a new folder, and so never resumes a stale checkpoint.
        checkpoints = folder / "checkpoints" / (f"{KEY}.{index + 1}" if index else KEY)
        first_words = fairseq_command("fairseq-train", layout.DATA, model.languages)
        program = command(*first_words, *extra.path_flags, *words)
        rest = commands.training_hardware(machine, tokens) + flags(
            save_dir=checkpoints,
            finetune_from_model=weights,
            log_file=checkpoints / layout.TRAINING_LOG,
            log_interval=min(max(phase.updates // 50, 1), 100),
            tensorboard_logdir=layout.LOGS / "tensorboard" / folder / checkpoints.name,
        )
        if architecture:  # The checkpoint's sizes win over the config's, but not its dropout.
            program += f" $({command('cat', architecture)})"
            rest += flags(dropout=phase.schedule.dropout)
        # fairseq-train would add an update to a training that is finished.
        script += [
            f"updates=$({tool('resume', checkpoints)})",
            f'[ "$updates" -ge {phase.updates} ] || {program}{extra.shell_flags} {command(*rest)}',
        ]
        weights, folders[str(checkpoints)] = checkpoints / "checkpoint_last.pt", phase.updates
        work.append(_training_work(model, phase, extra.agents))
    outputs = [folder / layout.MODEL]
    script.append(tool("average", outputs[0], *folders, last=phase.schedule.average))
    if experiment.evaluation.last_checkpoint and not planner.is_reverse(model):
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
        work=work,
        place=place,
        updates_before=updates_before,
        tools=["fairseq-train", "average"],
    )
    files = calibrate(planner, folder, stage, outputs[:1], [model])
    return Trained(folder, files, [model], architecture, updates_before + sum(folders.values()))


def _training_work(model: PlannedModel, phase: Phase, agents: int) -> Work:
    term, tokens = phase.schedule.consistency, phase.schedule.tokens_per_update
    passes = 1 + agents / 3  # An agent has no backward pass.
    if term.enabled and not term.supervised:
        passes += term.paraphrases
    # A phase keeps a checkpoint with Adam's two moments. The last also has the average, twice.
    copies = 5 if phase is model.phases[-1] else 3
    amount = phase.updates * tokens * passes
    return Work("train", "train", amount, [model], copies=copies, batch_tokens=tokens)


def imported(planner: Planner, folder: Path, stage: str, model: PlannedModel) -> Trained:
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


def transferred(planner: Planner, folder: Path, stage: str, model: PlannedModel) -> Trained:
    """Add the step that gives a model's parent the run's vocabulary. The result is only a start."""
    assert model.parent
    home, text = folder / "parent", TextSettings.load(model.parent)
    outputs = home / layout.MODEL, home / layout.ARCHITECTURE
    theirs = [language_files(model.parent, x)[0] for x in (text.source, text.target)]
    ours = [language_files(layout.DATA, language)[0] for language in model.languages]
    planner.add(
        home / "transfer",
        stage,
        tool("transfer", model.parent, home, *ours),
        outputs,
        flags(parent=planner.digest(model.sized_by, *theirs)),
        ours,
        work=[Work("train", "train", 0, [model], copies=1)],
    )
    return Trained(home, [], [model], outputs[1])


def calibrate(
    planner: Planner,
    folder: Path,
    stage: str,
    checkpoints: Sequence[Path],
    models: Sequence[PlannedModel],
) -> list[Path]:
    """Add the step that makes `folder` a model folder for `checkpoints`, and scores it on dev.

    Returns the files that translating with it reads.
    """
    decoding, reverse = planner.experiment.decoding, planner.is_reverse(models[0])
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
    scores = [folder / name for name in (layout.LENGTH_PENALTY, layout.DEV_SCORE, layout.FAULT)]
    if decoding.chooses_min_length:
        scores.append(folder / layout.MIN_LENGTH_RATIO)
    hardware = commands.decoding_hardware(planner.machine).tool
    planner.add(
        folder / "calibrate",
        stage,
        tool("calibrate", folder, *members, *hardware) + options,
        [*own, *scores, layout.translation_file(folder, "dev")],
        members + settings,
        [*checkpoints, *planner.text_files, *set_files(planner, "dev"), *ratio],
        uses="device",
        tools=["calibrate"],
        work=[
            Work("search", "dev", planner.lines("dev"), models, decoding.beam),
            Work("select", "dev", planner.lines("dev"), candidates=2 * decoding.beam),
        ],
    )
    return [*checkpoints, *own]
