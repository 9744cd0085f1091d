"""The pool of candidate translations that several teachers give for each source of a shard."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rsl_fairseq.labels.filters import may_teach
from rsl_fairseq.labels.shards import read_hypotheses


@dataclass
class Candidate:
    """One teacher's translation of one source."""

    source: int  # the source's line in its shard, from 0
    text: str
    ids: list[int]  # in the run's vocabulary, ending in EOS
    teacher: str
    columns: list[int]  # its places among all the teachers' n-best lists; see `column_names`
    scores: dict[str, float] = field(default_factory=dict)  # by scorer: log-probability, in nats
    outside: bool = False  # whether its teacher is no model of the run

    @property
    def count(self) -> int:
        """How often its teacher gave it, which is more than once only when sampling."""
        return len(self.columns)


Pool = Sequence[Candidate]
"""All the candidates of one source."""


class NBestFile(NamedTuple):
    """A teacher's shard, with at most `ranks` translations of each source."""

    teacher: str
    ranks: int
    path: Path
    outside: bool = False


def column_names(teacher: str, ranks: int) -> list[str]:
    """Return the names of a teacher's best translations, its second best, and so on.

    Pseudo-labels are stored with one file for each of these, and scores and logits with one column.
    """
    return [teacher, *(f"{teacher}@{rank}" for rank in range(2, ranks + 1))]  # No name has an @.


def read_pools(
    files: Sequence[NBestFile], filtered: bool, scores: Mapping[str, Path] = {}
) -> Iterator[list[Candidate]]:
    """Yield each source's candidates, less the flawed ones. `scores` are the scorers' `.npy` files.

    A scorer that gave no number, being unfit to teach, is missing from a candidate's scores.
    """
    tables = {name: np.load(path) for name, path in scores.items()}
    for line, lists in enumerate(zip(*(read_hypotheses(x.path) for x in files), strict=True)):
        pool: dict[tuple[str, tuple[int, ...]], Candidate] = {}
        first = 0
        for file, hypotheses in zip(files, lists, strict=True):
            for column, (text, ids, flaw) in enumerate(hypotheses[: file.ranks], first):
                if may_teach(flaw, filtered):
                    given = {name: float(table[line, column]) for name, table in tables.items()}
                    given = {name: x for name, x in given.items() if not np.isnan(x)}
                    new = Candidate(line, text, ids, file.teacher, [], given, file.outside)
                    pool.setdefault((file.teacher, tuple(ids)), new).columns.append(column)
            first += file.ranks
        yield list(pool.values())
