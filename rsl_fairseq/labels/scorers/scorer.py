"""The interface of scorers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.labels.candidates import Candidate
from rsl_fairseq.labels.shards import Source

Pairs = Sequence[tuple[Source, Candidate]]
"""Candidates, each with its source. The candidates of one source follow each other."""


@dataclass
class Scorer:
    """A subclass defines `score`. If it runs a model, it loads that once, on `hardware`."""

    device: ClassVar[bool] = False  # whether it runs a model, and so gets a GPU if there is one

    languages: tuple[str, str]
    hardware: Hardware

    def score(self, pairs: Pairs) -> Iterable[float]:
        """Return a finite number for each pair. A selector fits its sign and its scale on dev."""
        raise NotImplementedError

    def __str__(self) -> str:
        return type(self).__name__
