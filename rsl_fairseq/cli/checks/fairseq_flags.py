"""The flags that a config passes on to fairseq-train."""

import contextlib
import difflib
import io
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import fields
from functools import cache
from typing import Any

from rsl_fairseq.cli.checks.reserved_flags import reserved_flags
from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.experiment import Experiment, PlannedModel
from rsl_fairseq.experiment.planning import fairseq_commands as commands
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.shell import fairseq_command, flags


def check_flags(experiment: Experiment, on_gpu: bool = False) -> None:
    """Refuse a flag that the run sets itself, or with which fairseq cannot build the model."""
    seen = set()
    for place, model in experiment.trainings():
        key = model.architecture, model.sized_by, model.flags, model.schedule.flags
        if not (model.flags or model.schedule.flags) or key in seen:
            continue
        seen.add(key)
        words = fairseq_command("fairseq-train", layout.DATA, experiment.pair)[1:]
        words += commands.training_flags(model, model.phases[0], experiment.text.joint, 1)
        if problem := _overruled(model, on_gpu) or _problem(words):
            raise UserError(f"The flags for the {place} do not work: {problem}")


def _overruled(model: PlannedModel, on_gpu: bool) -> str:
    from rsl_fairseq.models.config import ModelConfig

    reserved = reserved_flags(on_gpu)
    for where, text in {
        "the model's `flags`": model.flags,
        "`training.flags`": model.schedule.flags,
    }.items():
        for given, names in _spellings(text):
            if name := next((name for name in names if name in reserved), None):
                return f"{where} has {given}, which the run sets itself. {reserved[name]}"
    # `training.flags` may hold sizes, since it also serves the models that are trained here.
    stored = {
        f"--{x.name.replace('_', '-')}" for x in fields(ModelConfig) if "search" not in x.name
    }
    for given, names in _spellings(model.flags) if model.sized_by else ():
        if stored.intersection(names):
            return f"the model's `flags` has {given}, which {model.sized_by} decides. Leave it out."
    return ""


def _spellings(text: str) -> Iterator[tuple[str, Sequence[str]]]:
    """Each flag as it is written, and all the names by which fairseq knows it."""
    for word in shlex.split(text):
        if word.startswith("-"):
            given = word.partition("=")[0] if word.startswith("--") else word[:2]
            yield given, _aliases().get(given, [given])


@cache
def _aliases() -> dict[str, Sequence[str]]:
    from fairseq import options

    import rsl_fairseq.plugin  # noqa: F401

    parser = options.get_training_parser()
    # Parsing adds the flags of the task, the model and the optimizer.
    words = flags(task="rsl_translation", arch="rsl_transformer_micro", optimizer="rsl_adam")
    options.parse_args_and_arch(parser, [str(layout.DATA), *words])
    return {name: x.option_strings for x in parser._actions for name in x.option_strings}


def build_empty_model(args: Any) -> Any:
    """Return the model of fairseq-train's parsed `args`, with no memory for its weights."""
    import torch
    from fairseq.data import Dictionary
    from fairseq.dataclass.utils import convert_namespace_to_omegaconf
    from fairseq.tasks.translation import TranslationConfig, TranslationTask

    task = TranslationTask(TranslationConfig(), *[Dictionary()] * 2)
    cfg = convert_namespace_to_omegaconf(args)
    with torch.device("meta"):
        return task.build_model(cfg.model)


def _problem(words: list[str]) -> str:
    from fairseq import options

    import rsl_fairseq.plugin  # noqa: F401

    parser = options.get_training_parser()
    try:
        with contextlib.redirect_stderr(complaint := io.StringIO()):
            build_empty_model(options.parse_args_and_arch(parser, words))
    except SystemExit:
        message = complaint.getvalue().rpartition("error: ")[2].strip()
        if unknown := re.match(r"unrecognized arguments: (--[\w-]+)", message):
            known = re.findall(r"--[\w-]+", parser.format_usage())
            near = difflib.get_close_matches(unknown[1], known)
            message += f"; did you mean {near[0]}?" if near else ""
        return message or "fairseq-train would stop at once."
    except (AssertionError, ValueError) as error:
        return str(error)
    return ""
