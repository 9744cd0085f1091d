"""The checks that need torch or fairseq."""

from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import TypeVar

from rsl_fairseq.cli.checks.fairseq_flags import check_flags
from rsl_fairseq.cli.checks.models import check_outside_models
from rsl_fairseq.experiment.execution.controller import Controller
from rsl_fairseq.experiment.execution.migration.readers import open_run, run_format
from rsl_fairseq.experiment.planning.step import Step

T = TypeVar("T")


def preflight(controller: Controller, pending: Sequence[Step]) -> None:
    """Raise `UserError` if a step has flags or a model from elsewhere that cannot work.

    The flags of a stored plan have been checked, so resuming it need not wait for fairseq's import.
    """
    run, experiment = controller.folder.path, controller.experiment
    checked = {step.script for step in open_run(run).plan()} if run_format(run) else set()
    if new := [step for step in controller.steps if step.phases and step.script not in checked]:
        in_own_process(check_flags, experiment, any(step.gpus for step in new))
    in_own_process(check_outside_models, experiment, pending)


def in_own_process(function: Callable[..., T], *arguments: object) -> T:
    """Call `function` in a child process, so that this one stays small, without torch."""
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()
