"""Timing an untrained model on this machine: an update, and a few steps of a search."""

import statistics
import time
from argparse import Namespace
from collections.abc import Callable
from typing import Any

import torch
from fairseq.data import Dictionary
from fairseq.tasks.translation import TranslationConfig, TranslationTask

from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.models.config import ModelConfig
from rsl_fairseq.models.families import model_class
from rsl_fairseq.text.dictionary import EOS, SPECIALS
from rsl_fairseq.training.objectives.likelihood import Labels, likelihood_loss

# A large model's time on a CPU is linear in the batch, so it is timed on a small one.
_MAX_WEIGHTS_TIMES_TOKENS, _MIN_TOKENS = 4 * 10**9, 300
_STEPS = 8
_WARM_UP, _MOST_TRIES, _ENOUGH_SECONDS = 2, 7, 0.4


class Stopwatch:
    """Times a model of one shape, on sources and targets with `lengths` subwords.

    Each timing takes at least `least_seconds`.
    """

    def __init__(
        self,
        shape: Namespace,
        vocabulary: int,
        machine: Machine,
        lengths: tuple[float, float],
        least_seconds: float,
    ) -> None:
        self._least_seconds = least_seconds
        dictionary, settings = Dictionary(), dict(vars(shape))
        for index in range(vocabulary - len(dictionary)):
            dictionary.add_symbol(str(index))
        self._task = TranslationTask(TranslationConfig(), dictionary, dictionary)
        self._machine, self._device = machine, "cuda" if machine.gpus else "cpu"
        model = model_class(settings.pop("family")).build_model(ModelConfig(**settings), self._task)
        self._model: Any = model.to(self._device, Hardware(precision=machine.precision).dtype)
        self._source, self._target = (max(round(each), 2) for each in lengths)

    def training(self, tokens_per_update: int) -> float:
        """Return the seconds for each token of a batch, as `--max-tokens` counts them."""
        longer = max(self._source, self._target)
        rows = self._rows(min(tokens_per_update, self._machine.train_batch_tokens), longer)
        source, target = self._lines(rows, self._source), self._lines(rows, self._target)
        ones = torch.ones(target.numel(), device=target.device)

        def update() -> None:
            lengths = source.new_full([rows], self._source)
            features, extra = self._model.train()(source, lengths, target, features_only=True)
            labels = Labels(target.flatten(), ones, ones / 10)
            losses = likelihood_loss(features.flatten(0, 1)[None], extra["output_weight"], labels)
            losses[0].backward()

        return self._seconds(update) / (rows * longer)

    def searching(self, beam: int) -> float:
        """Return the seconds for each step of each sentence, with a share of its encoding."""
        rows = self._rows(self._machine.decode_batch_tokens, self._source)
        source = self._lines(rows, self._source)
        options = Namespace(beam=beam, min_len=_STEPS, max_len_b=_STEPS)
        generator = self._task.build_generator([self._model.eval()], options)
        lengths = source.new_full([len(source)], self._source)
        batch = {"net_input": {"src_tokens": source, "src_lengths": lengths}}
        with torch.no_grad():
            encoding = self._seconds(lambda: self._model.encoder(**batch["net_input"]))
        steps = self._seconds(lambda: generator.generate([self._model], batch)) - encoding
        return (max(steps, 0) / _STEPS + encoding / self._target) / len(source)

    def _rows(self, tokens: int, length: int) -> int:
        if not self._machine.gpus:
            count = sum(each.numel() for each in self._model.parameters())
            tokens = min(tokens, max(_MAX_WEIGHTS_TIMES_TOKENS // count, _MIN_TOKENS))
        return max(tokens // length, 1)

    def _lines(self, rows: int, length: int) -> torch.Tensor:
        lines = torch.randint(len(SPECIALS), len(self._task.tgt_dict), (rows, length))
        lines[:, -1] = EOS
        return lines.to(self._device)

    def _seconds(self, work: Callable[[], object]) -> float:
        on_gpu = bool(self._machine.gpus)
        clock = time.perf_counter if on_gpu else time.thread_time

        def once() -> float:
            start = clock()
            work()
            if on_gpu:
                torch.cuda.synchronize()
            return clock() - start

        return steady_seconds(once, self._least_seconds)


def steady_seconds(once: Callable[[], float], least_seconds: float) -> float:
    """Return the mean of several timings, without the shortest and the longest.

    The first are left out too, since they allocate memory.
    """
    for _ in range(_WARM_UP):
        once()
    found, spent = list[float](), 0.0
    while spent < least_seconds or (len(found) < _MOST_TRIES and spent < _ENOUGH_SECONDS):
        found.append(once())
        spent += found[-1]
    return statistics.mean(sorted(found)[1:-1] or found)
