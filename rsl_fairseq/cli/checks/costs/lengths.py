"""How many subwords a run's lines will have, and how long plain work on one takes."""

import tempfile
import time
from collections.abc import Callable
from itertools import chain, islice
from pathlib import Path

from rsl_fairseq.experiment.config.experiment import Experiment
from rsl_fairseq.experiment.planning.fixed_vocabulary import pipeline_folder
from rsl_fairseq.experiment.planning.inputs import Content, Inputs
from rsl_fairseq.inference.metrics import Scorer
from rsl_fairseq.text.subwords import SentencePiece
from rsl_fairseq.text.text_pipeline import TextPipeline

_LEARNED_FROM, _MEASURED_ON = 10_000, 200  # lines


class Lengths:
    """Estimates lengths from the subwords per character in the first lines of each corpus."""

    def __init__(self, experiment: Experiment, inputs: Inputs, vocabulary: int) -> None:
        self._inputs, bitext = inputs, inputs.training["train"]
        self._split = _splitters(experiment, _first(bitext, _LEARNED_FROM), vocabulary)
        self._known: dict[str, tuple[float, float]] = {}
        sources, targets = zip(*_first(bitext, _MEASURED_ON), strict=True)
        start = time.thread_time()
        source_subwords = sum(len(self._split[0](line)) for line in sources)
        target_subwords = sum(len(self._split[1](line)) for line in targets)
        middle, self._target_over_source = time.thread_time(), target_subwords / source_subwords
        Scorer([[line] for line in targets], experiment.pair[1]).statistics(targets, "chrf")
        # Both are per subword. Comparing is by chrF.
        self.seconds_to_encode = (middle - start) / (source_subwords + target_subwords)
        self.seconds_to_compare = (time.thread_time() - middle) / (target_subwords + len(targets))

    def of(self, split: str) -> tuple[float, float]:
        """Return the mean subwords of a split's lines and of their translations, with EOS."""
        if split not in self._known:
            side, contents = 1 if split == "mono_target" else 0, self._inputs.contents(split)
            total = sum(
                x.characters / x.counts["kept"] * x.rows * self._per_character(x, side)
                for x in contents
                if x.rows
            )
            mean = total / max(sum(x.rows for x in contents), 1)
            ratio = 1 / self._target_over_source if side else self._target_over_source
            self._known[split] = mean + 1, mean * ratio + 1
        return self._known[split]

    def _per_character(self, content: Content, side: int) -> float:
        lines = [row[0] for row in _first(content, _MEASURED_ON)]
        return sum(len(self._split[side](line)) for line in lines) / max(sum(map(len, lines)), 1)


def _first(content: Content, count: int) -> list[tuple[str, ...]]:
    rows = (islice(filter(all, (x[:2] for x in each.rows())), count) for each in content.corpora)
    return list(chain.from_iterable(rows))


def _splitters(
    experiment: Experiment, pairs: list[tuple[str, ...]], vocabulary: int
) -> list[Callable[[str], list[str]]]:
    if experiment.text_folder or experiment.text.existing:
        with pipeline_folder(experiment) as folder:
            text = TextPipeline(folder)
        return [text.source.pieces, text.target.pieces]
    lines = list(chain.from_iterable(pairs[:: len(pairs) // _LEARNED_FROM or 1]))
    size = max(vocabulary * (1 if experiment.text.joint else 2), len(set("".join(lines))) + 260)
    with tempfile.TemporaryDirectory() as name:  # It stands in for BPE too, which learns slowly.
        SentencePiece.learn(lines, size - 256, Path(name, "model"))
        return [SentencePiece(Path(name, "model")).split] * 2
