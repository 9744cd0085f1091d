"""The flags that a config passes on to fairseq-train."""

import contextlib
import difflib
import io
import re
from typing import Any

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.experiment import Experiment
from rsl_fairseq.experiment.planning import fairseq_commands as commands
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.shell import fairseq_command


def check_flags(experiment: Experiment) -> None:
    """fairseq parses them, and builds each model without its weights."""
    seen = set()
    for place, model, schedule in experiment.trainings():
        if (
            not (model.flags or schedule.flags)
            or (key := (model.arch, model.flags, schedule.flags)) in seen
        ):
            continue
        seen.add(key)
        words = fairseq_command("fairseq-train", layout.DATA, experiment.pair)[1:]
        words += commands.training_flags(model, experiment.text.joint, schedule, 1, 1)
        if problem := _problem(words):
            raise UserError(f"The flags for the {place} do not work: {problem}")


def build_empty_model(args: Any) -> Any:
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
