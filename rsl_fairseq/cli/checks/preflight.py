"""The checks that need torch or fairseq."""

from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import TypeVar

from rsl_fairseq.cli.checks.fairseq_flags import check_flags
from rsl_fairseq.cli.checks.models import check_outside_models
from rsl_fairseq.experiment.config.experiment import Experiment
from rsl_fairseq.experiment.planning.step import Step

T = TypeVar("T")


def preflight(experiment: Experiment, pending: Sequence[Step]) -> None:
    """Raise `UserError` if a pending step has flags or a model from elsewhere that cannot work."""
    in_own_process(_check, experiment, pending)


def in_own_process(function: Callable[..., T], *arguments: object) -> T:
    """Call `function` in a child process, so that this one stays small, without torch."""
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


def _check(experiment: Experiment, pending: Sequence[Step]) -> None:
    if any(step.phases for step in pending):
        check_flags(experiment, on_gpu=any(step.gpus for step in pending))
    check_outside_models(experiment, pending)
