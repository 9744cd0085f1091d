"""The time of each step, from timed updates and searches. Its factors are rough guesses."""

import ctypes
import time
from collections.abc import Sequence

from rsl_fairseq.cli.checks.costs.lengths import Lengths
from rsl_fairseq.cli.checks.costs.sizes import shape, vocabulary_size
from rsl_fairseq.cli.checks.fairseq_flags import check_flags
from rsl_fairseq.experiment.config.experiment import Experiment, PlannedModel
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.execution.job import KEEP_MEMORY
from rsl_fairseq.experiment.planning.inputs import Inputs
from rsl_fairseq.experiment.planning.step import Step
from rsl_fairseq.experiment.planning.work import Work

_TRAINING_OVERHEAD = 1.1  # for the optimizer, the batches, and the loss on dev
_SEARCH_OVERHEAD = 1.25  # for the steps after the best translation's end, and for the output
_SCORING_OVER_TRAINING = 0.17  # Scoring has no backward pass, and candidates share prefixes.
_STORING_OVER_CHRF = 0.04  # the time to store a line, over that to compare it by chrF
_TOOL_START_OVER_IMPORT = 0.25  # the time to start a tool, over that to import fairseq
_MALLOPT_NUMBERS = {"MALLOC_TRIM_THRESHOLD_": -1, "MALLOC_MMAP_THRESHOLD_": -3}  # from malloc.h


def step_seconds(
    experiment: Experiment, inputs: Inputs, machine: Machine, steps: Sequence[Step]
) -> dict[str, float]:
    """Return each step's wall time on its own devices, or nothing if those are not here."""
    timer = StepTimer(experiment, inputs, machine)
    return timer.seconds(steps) if timer.has_devices else {}


class StepTimer:
    """Times each kind of work once, on this machine. Making one checks the config's flags.

    With `least_seconds` for each timing, it evens out a shared machine's changes of speed.
    """

    def __init__(
        self, experiment: Experiment, inputs: Inputs, machine: Machine, least_seconds: float = 0
    ) -> None:
        self._least_seconds = least_seconds
        start = time.thread_time()
        import torch

        import rsl_fairseq.plugin  # noqa: F401

        self._importing, self._machine = time.thread_time() - start, machine
        check_flags(experiment, on_gpu=bool(machine.gpus))  # The models are built with them.
        self.has_devices = not machine.gpus or torch.cuda.is_available()
        torch.set_num_threads(machine.threads_per_job)
        for name, value in KEEP_MEMORY.items():  # A run's jobs have these, and are faster for it.
            ctypes.CDLL(None).mallopt(_MALLOPT_NUMBERS[name], int(value))
        self._vocabulary = vocabulary_size(experiment, inputs)
        self._lengths = Lengths(experiment, inputs, self._vocabulary)
        self._rates: dict[tuple[str, str, int], float] = {}

    def seconds(self, steps: Sequence[Step]) -> dict[str, float]:
        """Return each step's wall time on its own devices."""
        found = {}
        for step in steps:
            if step.phases:  # Each phase imports fairseq twice: to resume, and to train.
                imports, workers = 2 * len(step.phases), max(step.gpus, 1)
            else:
                imports = 1 if any(work.models for work in step.work) else 0
                workers = step.threads if step.stage == "prepare" else 1
            working = sum(map(self._work_seconds, step.work)) / workers
            found[step.name] = self._importing * (_TOOL_START_OVER_IMPORT + imports) + working
        return found

    def _work_seconds(self, work: Work) -> float:
        lengths = self._lengths
        if not work.amount or work.kind == "outside":
            return 0
        if work.kind == "train":
            return (
                work.amount
                * self._rate("training", work.models[0], work.batch_tokens)
                * _TRAINING_OVERHEAD
            )
        source, target = lengths.of(work.split)
        if work.kind == "search":
            step = sum(self._rate("searching", model, work.candidates) for model in work.models)
            return work.amount * target * step * _SEARCH_OVERHEAD
        if work.kind == "score":
            token = self._rate("training", work.models[0], self._machine.decode_batch_tokens)
            return work.amount * work.candidates * target * token * _SCORING_OVER_TRAINING
        if work.kind == "encode":
            return work.amount * source * lengths.seconds_to_encode
        share = _STORING_OVER_CHRF if work.kind == "store" else 1
        return work.amount * work.candidates * target * lengths.seconds_to_compare * share

    def _rate(self, what: str, model: PlannedModel, size: int) -> float:
        from rsl_fairseq.cli.checks.costs.timing import Stopwatch

        found = shape(model)
        if (key := (what, repr(sorted(vars(found).items())), size)) not in self._rates:
            lengths = self._lengths.of("train")
            watch = Stopwatch(found, self._vocabulary, self._machine, lengths, self._least_seconds)
            self._rates[key] = getattr(watch, what)(size)
        return self._rates[key]
