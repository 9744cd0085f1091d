"""The pool of candidate translations that several teachers give for each source of a shard."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rsl_fairseq.labels.filters import is_usable
from rsl_fairseq.labels.shards import read_hypotheses
from rsl_fairseq.shell import flags


@dataclass
class Candidate:
    """One teacher's translation of one source."""

    source: int  # the source's line in its shard, from 0
    text: str
    ids: list[int]  # in the run's vocabulary, ending in EOS
    teacher: str
    columns: list[int]  # its places among all the teachers' n-best lists; see `column_names`
    scores: dict[str, float] = field(default_factory=dict)  # by scorer; a model's are in nats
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
    outside: bool = False  # whether the teacher is no model of the run


def column_names(teacher: str, ranks: int) -> list[str]:
    """Return the names of a teacher's best translations, its second best, and so on.

    Pseudo-labels are stored with one file for each of these, and scores and logits with one column.
    """
    return [teacher, *(f"{teacher}@{rank}" for rank in range(2, ranks + 1))]  # No name has an @.


def count_columns(files: Sequence[NBestFile]) -> int:
    """Return the number of columns that these teachers have together."""
    return sum(file.ranks for file in files)


def nbest_flags(files: Sequence[NBestFile]) -> list[str]:
    """Return the flags that give `files` to a tool, which reads them with `parse_nbest`."""
    words = []
    for file in files:
        words += flags(n_best=f"{file.teacher}:{file.ranks}:{file.path}")
        if file.outside:
            words += flags(outside=file.teacher)
    return words


def parse_nbest(values: Sequence[str], outside: Sequence[str]) -> list[NBestFile]:
    """Return the files that the values of `--n-best` and `--outside` describe."""
    parts = (value.split(":", 2) for value in values)
    return [NBestFile(name, int(ranks), Path(path), name in outside) for name, ranks, path in parts]


def read_pools(
    files: Sequence[NBestFile], filtered: bool, scores: Mapping[str, Path] = {}
) -> Iterator[list[Candidate]]:
    """Yield each source's usable candidates. `scores` are the scorers' `.npy` files.

    A model that has diverged or collapsed gives no numbers, and is missing from the scores.
    """
    tables = {name: np.load(path) for name, path in scores.items()}
    for line, lists in enumerate(zip(*(read_hypotheses(x.path) for x in files), strict=True)):
        pool: dict[tuple[str, tuple[int, ...]], Candidate] = {}
        first = 0
        for file, hypotheses in zip(files, lists, strict=True):
            for column, (text, ids, rejection) in enumerate(hypotheses[: file.ranks], first):
                if is_usable(rejection, filtered):
                    given = {name: float(table[line, column]) for name, table in tables.items()}
                    given = {name: x for name, x in given.items() if not np.isnan(x)}
                    new = Candidate(line, text, ids, file.teacher, [], given, file.outside)
                    pool.setdefault((file.teacher, tuple(ids)), new).columns.append(column)
            first += file.ranks
        yield list(pool.values())
