"""Several pairs as one (Nguyen et al. 2021), so that a model does not learn to stop early."""

from collections.abc import Sequence

import torch
from torch import Tensor

from rsl_fairseq.training.data.collater import Row


def join_rows(rows: Sequence[Row]) -> Row:
    """Return one row, with the first's id, that has the text of all `rows` and no separator.

    In a joined paraphrase, a source stands in for its own rejected paraphrase.
    """
    if len(rows) == 1:
        return rows[0]
    paraphrases: list[Tensor | None] = []
    for lines in zip(*(row.paraphrases for row in rows), strict=True):
        filled = [row.source if x is None else x for row, x in zip(rows, lines, strict=True)]
        paraphrases.append(None if all(x is None for x in lines) else _join_lines(filled))
    return rows[0]._replace(
        source=_join_lines([row.source for row in rows]),
        target=_join_lines([row.target for row in rows]),
        paraphrases=tuple(paraphrases),
    )


def _join_lines(lines: Sequence[Tensor]) -> Tensor:
    return torch.cat([*(line[:-1] for line in lines[:-1]), lines[-1]])
