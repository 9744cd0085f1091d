"""The time of each step, from timed updates and searches. Its factors are rough guesses."""

import time
from collections.abc import Sequence

from rsl_fairseq.cli.checks.costs.lengths import Lengths
from rsl_fairseq.cli.checks.costs.sizes import shape, vocabulary_size
from rsl_fairseq.cli.checks.fairseq_flags import check_flags
from rsl_fairseq.experiment.config.experiment import Experiment
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.config.models import Model
from rsl_fairseq.experiment.planning.inputs import Inputs
from rsl_fairseq.experiment.planning.step import Step
from rsl_fairseq.experiment.planning.work import Work

_TRAINER = 1.1  # for the optimizer, the batches, and the loss on dev
_SEARCH = 1.25  # for the steps after the best translation's end, and for the output
_SCORING = 0.17  # of training on a token: no backward pass, and shared prefixes
_STORING = 0.04  # of comparing a line by chrF
_STARTING_A_TOOL = 0.25  # of importing fairseq


def step_seconds(
    experiment: Experiment, inputs: Inputs, machine: Machine, steps: Sequence[Step]
) -> dict[str, float] | None:
    """Return each step's wall time on its own devices. None if those cannot be timed here."""
    start = time.thread_time()
    import torch

    import rsl_fairseq.plugin  # noqa: F401

    importing = time.thread_time() - start
    check_flags(experiment, on_gpu=bool(machine.gpus))  # The models are built with some of them.
    if machine.gpus and not torch.cuda.is_available():
        return None
    torch.set_num_threads(machine.threads_per_job)
    rates, found = _Rates(experiment, inputs, machine), {}
    for step in steps:
        starts = 2 * len(step.phases) or any(work.models for work in step.work)
        helpers = step.gpus if step.phases else step.threads * (step.stage == "prepare")
        working = sum(map(rates.seconds, step.work)) / max(helpers, 1)
        found[step.name] = importing * (_STARTING_A_TOOL + starts) + working
    return found


class _Rates:
    def __init__(self, experiment: Experiment, inputs: Inputs, machine: Machine) -> None:
        self._experiment, self._machine = experiment, machine
        self._vocabulary = vocabulary_size(experiment, inputs)
        self._lengths = Lengths(experiment, inputs, self._vocabulary)
        self._rates: dict[tuple[str, str, int], float] = {}

    def seconds(self, work: Work) -> float:
        lengths = self._lengths
        if not work.amount or work.kind == "outside":
            return 0
        if work.kind == "train":
            return work.amount * self._rate("training", work.models[0], work.width) * _TRAINER
        source, target = lengths.of(work.split)
        if work.kind == "search":
            step = sum(self._rate("searching", model, work.width) for model in work.models)
            return work.amount * target * step * _SEARCH
        if work.kind == "score":
            token = self._rate("training", work.models[0], self._machine.decode_batch_tokens)
            return work.amount * work.width * target * token * _SCORING
        if work.kind == "encode":
            return work.amount * source * lengths.seconds_to_encode
        share = _STORING if work.kind == "store" else 1
        return work.amount * work.width * target * lengths.seconds_to_compare * share

    def _rate(self, what: str, model: Model, width: int) -> float:
        from rsl_fairseq.cli.checks.costs.timing import Stopwatch

        found = shape(model, self._experiment.training.flags)
        if (key := (what, repr(sorted(vars(found).items())), width)) not in self._rates:
            watch = Stopwatch(found, self._vocabulary, self._machine, self._lengths.of("train"))
            self._rates[key] = getattr(watch, what)(width)
        return self._rates[key]
