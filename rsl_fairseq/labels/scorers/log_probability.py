"""Scoring candidates by a translation model of ours."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from rsl_fairseq.inference.loading import dictionary_task, load_model
from rsl_fairseq.labels.scorers.scorer import Pairs, Scorer
from rsl_fairseq.text.text_pipeline import language_files


@dataclass
class LogProbability(Scorer):
    """Gives log p(candidate | source) in nats, or with `reverse` log p(source | candidate)."""

    device: ClassVar[bool] = True

    checkpoint: Path
    dictionaries: Path  # the folder that has `dict.LANGUAGE.txt` for both languages
    reverse: bool = False

    def score(self, pairs: Pairs) -> Iterable[float]:
        from rsl_fairseq.inference.scoring import score_translations  # It loads torch.

        if self.reverse:
            inputs = [candidate.ids for _, candidate in pairs]
            outputs = [[source.ids] for source, _ in pairs]
        else:  # The candidates of a source share one pass of the encoder.
            groups = [list(group) for _, group in groupby(pairs, lambda pair: pair[1].source)]
            inputs = [group[0][0].ids for group in groups]
            outputs = [[candidate.ids for _, candidate in group] for group in groups]
        table = score_translations(self.model, inputs, outputs, self.hardware.batch_tokens)
        return np.concatenate([row[: len(x)] for row, x in zip(table, outputs, strict=True)])

    def __str__(self) -> str:
        return str(self.checkpoint)

    @cached_property
    def model(self) -> Any:
        """The model, which is loaded when it is first needed."""
        languages = reversed(self.languages) if self.reverse else self.languages
        files = (language_files(self.dictionaries, language)[0] for language in languages)
        return load_model(self.checkpoint, dictionary_task(*files), self.hardware)
