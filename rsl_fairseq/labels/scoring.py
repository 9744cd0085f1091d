"""Scoring a shard's candidates, and joining the peers' scores for Eq. 4."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from rsl_fairseq.errors import UserError
from rsl_fairseq.labels.candidates import NBestFile, count_columns, read_pools
from rsl_fairseq.labels.pseudo_corpus import join_tables, save_table
from rsl_fairseq.labels.scorers.scorer import Scorer
from rsl_fairseq.labels.shards import Source
from rsl_fairseq.text.parallel import chunks

_SOURCES_AT_ONCE = 20_000


def score_shard(
    scorer: Scorer | None,
    sources: Sequence[Source],
    files: Sequence[NBestFile],
    filtered: bool,
    output: Path,
) -> None:
    """Write the scores [sources, columns] of the teachers' `files`, with NaN for no candidate.

    `None` stands for a model that has diverged or collapsed, which gives NaN throughout.
    """
    table = np.full((len(sources), count_columns(files)), np.nan)
    if scorer is not None:
        for pools in chunks(filter(None, read_pools(files, filtered)), _SOURCES_AT_ONCE):
            pairs = [(sources[each.source], each) for pool in pools for each in pool]
            scores = np.fromiter(scorer.score(pairs), float)
            if not np.isfinite(scores).all():
                raise UserError(
                    f"Some scores by {scorer} are not finite, as those of a diverged model are."
                    " Leave it out of the scorers."
                )
            for (_, candidate), score in zip(pairs, scores, strict=True):
                table[candidate.source, candidate.columns] = score
    save_table(output, table)


def join_peer_scores(
    shards: Iterable[Sequence[Path]], columns: Sequence[int], output: Path, lines: int
) -> None:
    """Write the file for `--peer-scores`, from each peer's table of each shard.

    `columns` has the student's column in each peer's tables.
    """

    def means(tables: Sequence[Path]) -> np.ndarray:
        places = zip(tables, columns, strict=True)
        return mean_of_peers([np.load(table)[:, column] for table, column in places])

    join_tables(map(means, shards), output, lines)


def mean_of_peers(scores: Sequence[np.ndarray]) -> np.ndarray:
    """Return Eq. 4's m(y): the mean of the peers' log-probabilities, or NaN where none gave one."""
    return np.asarray(np.ma.masked_invalid(scores).mean(0).filled(np.nan))
