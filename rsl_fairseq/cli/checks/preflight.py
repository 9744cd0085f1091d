"""The checks that need torch or fairseq."""

from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from rsl_fairseq.cli.checks.fairseq_flags import check_flags
from rsl_fairseq.cli.checks.models import check_outside_models
from rsl_fairseq.experiment.config.experiment import Experiment
from rsl_fairseq.experiment.planning.step import Step


def preflight(experiment: Experiment, pending: Sequence[Step]) -> None:
    """Make these checks in a process of their own, so that the controller stays small."""
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        pool.submit(_check, experiment, pending).result()


def _check(experiment: Experiment, pending: Sequence[Step]) -> None:
    if any(step.phases for step in pending):
        check_flags(experiment, on_gpu=any(step.gpus for step in pending))
    check_outside_models(experiment, pending)
