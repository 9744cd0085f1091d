"""Scorers give a number for each candidate. Any model of the run is one, the reverse model too."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rsl_fairseq.errors import UserError
from rsl_fairseq.labels.candidates import Candidate, NBestFile
from rsl_fairseq.labels.jobs import HardwareFlags, Job
from rsl_fairseq.labels.shards import Source
from rsl_fairseq.shell import flags, tool
from rsl_fairseq.text.parallel import chunks

_LINES_AT_ONCE = 20_000


@dataclass(frozen=True)
class ModelScorer:
    """Gives log p(candidate | source) in nats, or if `reverse` log p(source | candidate)."""

    checkpoint: Path
    fault: Path  # a file that is not empty if the model is unfit to teach
    reverse: bool = False

    def job(
        self,
        sources: Path,
        files: Sequence[NBestFile],
        filtered: bool,
        output: Path,
        hardware: HardwareFlags,
    ) -> Job:
        """Return the command that writes a `.npy` of [sources, columns], with NaN for no score."""
        settings = flags(filtered=filtered, reverse=self.reverse)
        words = self.checkpoint, sources, output, *nbest_flags(files), *settings, *hardware.tool
        inputs = [self.checkpoint, self.fault, *(file.path for file in files)]
        ranks = flags(ranks=",".join(str(file.ranks) for file in files))
        return Job(tool("score", *words, fault=self.fault), settings + ranks, inputs, True)


def nbest_flags(files: Sequence[NBestFile]) -> list[str]:
    """Return `--n-best TEACHER:RANKS:PATH` for each of the files."""
    return [word for file in files for word in ("--n-best", ":".join(map(str, file[:3])))]


def score_pools(
    model: Any,
    sources: Sequence[Source],
    pools: Iterable[Sequence[Candidate]],
    scores: np.ndarray,
    reverse: bool,
    batch_tokens: int,
) -> None:
    """Put each candidate's log-probability, in nats, in its columns of `scores`."""
    from rsl_fairseq.inference.scoring import score_translations

    for part in chunks(filter(None, pools), _LINES_AT_ONCE):
        lines = [sources[pool[0].source].ids for pool in part]
        if reverse:
            pairs = [(x.ids, line) for pool, line in zip(part, lines, strict=True) for x in pool]
            found = score_translations(
                model, [x for x, _ in pairs], [[y] for _, y in pairs], batch_tokens
            )[:, 0]
        else:
            rows = [[each.ids for each in pool] for pool in part]
            table = score_translations(model, lines, rows, batch_tokens)
            found = np.concatenate([x[: len(pool)] for x, pool in zip(table, part, strict=True)])
        if not np.isfinite(found).all():
            raise UserError("Some log-probabilities are not finite: the model has diverged.")
        for each, score in zip((x for pool in part for x in pool), found, strict=True):
            scores[each.source, each.columns] = score


def mean_of_peers(scores: Sequence[np.ndarray]) -> np.ndarray:
    """Return Eq. 4's m(y): the mean of the peers' log-probabilities, or NaN where none gave one."""
    return np.asarray(np.ma.masked_invalid(scores).mean(0).filled(np.nan))
