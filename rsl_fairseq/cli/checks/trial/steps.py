"""The trial's data, and its checks as steps. A check that passes writes what it has seen."""

import random
from itertools import cycle
from pathlib import Path

from rsl_fairseq.experiment.config.defaults import Defaults
from rsl_fairseq.experiment.config.experiment import Phase, PlannedModel
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.config.schedules import schedule_of
from rsl_fairseq.experiment.planning import fairseq_commands as commands
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.step import Step
from rsl_fairseq.inference.checkpoints import LAST
from rsl_fairseq.models.families import FAMILIES, Architecture
from rsl_fairseq.shell import command, fairseq_command, flags, tool
from rsl_fairseq.text.dictionary import EOS, SPECIALS, write_dictionary
from rsl_fairseq.text.indexed import indexed_writer

UPDATES = 90
DEV_LINES = 64
_SYMBOLS = 32
FLOCK = "flock"
_PAIR = "x", "y"
_TOKENS_PER_RANK = 512
_LINES_PER_RANK = 4000  # So a training resumes inside an epoch, and enters another.
_STOCK_SEARCH = "rsl_convs2s"


def trial_model(family: str, direction: str, flags: str = "") -> PlannedModel:
    """Return a small model of that family, with the trial's short training."""
    settings = {"max_updates": UPDATES, "checkpoint_every": UPDATES // 3, "learning_rate": 0.002}
    phase = Phase(
        schedule_of(Defaults(), settings, {"tokens_per_update": _TOKENS_PER_RANK}), UPDATES
    )
    return PlannedModel(Architecture(family, "micro"), direction, _PAIR, flags, 1, "new", [phase])


MODELS = list(map(trial_model, FAMILIES, cycle(["l2r", "r2l"])))


def write_data(folder: Path, ranks: int) -> None:
    """Write a data-bin of lines to copy. They count upwards, which a few updates can teach."""
    ids, draw = range(len(SPECIALS), _SYMBOLS), random.Random(1)
    for language in _PAIR:
        write_dictionary(folder / layout.DATA / f"dict.{language}.txt", (f"w{x}" for x in ids))
    for split, count in {"train": _LINES_PER_RANK * ranks, "valid": DEV_LINES}.items():
        lines = [
            [*ids[draw.randrange(len(ids)) :][: draw.randint(2, 9)], EOS] for _ in range(count)
        ]
        for language in _PAIR:
            prefix = folder / layout.split_prefix(split, _PAIR, language)
            with indexed_writer(prefix, _SYMBOLS) as append:
                for line in lines:
                    append(line)


def trial_steps(machine: Machine) -> list[Step]:
    """Return a step for each check, with the commands and the GPUs that a run would give it."""

    def check(name: str, lines: list[str], devices: int = 1, after: Step | None = None) -> Step:
        output = f"{name}.txt"
        script = [command("mkdir", "-p", Path(name).parent), *lines[:-1], f"{lines[-1]} >{output}"]
        return Step(
            name,
            "trial",
            "\n".join(script),
            [output],
            after=[after.name] if after else [],
            gpus=devices if machine.gpus else 0,
            threads=max(devices, machine.threads_per_job),
        )

    ranks = machine.gpus_per_training
    steps = [
        check("installation", [tool("trial-node")], ranks if machine.slurm else machine.gpus),
        check(FLOCK, [tool("trial-flock")]),
    ]
    for model in MODELS:
        name = f"{model.architecture.family.removeprefix('rsl_')}_{model.direction}"
        whole, broken = Path(name, "unbroken"), Path(name, "killed")
        training = [*_training(machine, model, whole), tool("trial-learned", whole)]
        trained = check(f"{name}/train", training, ranks)
        resuming = [
            *_training(machine, model, broken, kill_after=UPDATES // 3),
            f"updates=$({tool('resume', broken)})",
            *_training(machine, model, broken),
            tool("trial-resumed", broken, whole, exact=not machine.gpus) + ' --updates "$updates"',
        ]
        steps += [
            trained,
            check(f"{name}/resume", resuming, ranks, trained),
            check(f"{name}/search", _searches(machine, model, whole), 1, trained),
        ]
    return steps


def _training(
    machine: Machine, model: PlannedModel, folder: Path, kill_after: int | None = None
) -> list[str]:
    tokens = _TOKENS_PER_RANK * machine.gpus_per_training
    program = command(
        *fairseq_command("fairseq-train", layout.DATA, _PAIR),
        *commands.training_flags(model, model.phases[0], True, model.seed),
        *commands.training_hardware(machine, tokens),
        *flags(save_dir=folder, log_file=folder / layout.TRAINING_LOG, log_interval=1),
    )
    return [
        command("mkdir", "-p", folder),
        f"{program} &",
        tool("trial-watch", folder, kill_after=kill_after) + " --process $!",
        "wait $! || [ $? = 137 ]" if kill_after else "wait $!",
    ]


def _searches(machine: Machine, model: PlannedModel, folder: Path) -> list[str]:
    searches = {"ours": None, "fairseq": "{'search': 'fairseq'}"}
    if model.architecture.family == _STOCK_SEARCH:
        del searches["ours"]
    lines = [
        command(
            *fairseq_command("fairseq-generate", layout.DATA, _PAIR),
            *flags(path=folder / LAST, gen_subset="valid", max_len_b=20, allow_loops=True),
            *commands.decoding_hardware(machine).generate,
            *flags(model_overrides=overrides, results_path=folder / name),
        )
        for name, overrides in searches.items()
    ]
    outputs = (folder / name / "generate-valid.txt" for name in searches)
    return [*lines, tool("trial-searched", *outputs, exact=machine.precision == "fp32")]
