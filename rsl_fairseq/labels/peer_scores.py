"""One model's scores of its peers' translations, and their mean m(y) over the scorers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rsl_fairseq.errors import UserError
from rsl_fairseq.storage import published

_LINES_AT_ONCE = 20_000


def score_shard(
    model: Any, sources: Path, translations: Sequence[Path], shard: str, batch_tokens: int
) -> np.ndarray:
    """[lines of the shard, len(translations)], in nats. The paths are prefixes of `.bin` files."""
    from fairseq.data.indexed_dataset import MMapIndexedDataset

    from rsl_fairseq.inference.scoring import score_translations
    from rsl_fairseq.training.data.shard import Shard

    lines, *columns = (MMapIndexedDataset(str(path)) for path in (sources, *translations))
    for path, column in zip(translations, columns, strict=True):
        if len(column) != len(lines):
            raise UserError(f"{path} has {len(column):,} lines but {sources} has {len(lines):,}.")
    numbers = Shard.parse(lines, shard).numbers
    scores = np.empty((len(numbers), len(columns)))
    for start in range(0, len(numbers), _LINES_AT_ONCE):
        part = numbers[start : start + _LINES_AT_ONCE]
        scores[start : start + len(part)] = score_translations(
            model,
            [lines[number].tolist() for number in part],
            [[column[number].tolist() for column in columns] for number in part],
            batch_tokens,
        )
    return scores


def mean_of_peers(parts: Sequence[Sequence[Path]], student: int) -> np.ndarray:
    """m(y) of teacher number `student`. `parts[j]` are scorer j's shards, which lack column j."""
    total: np.ndarray | None = None
    for scorer, shards in enumerate(parts):
        if scorer != student:
            column = student - (student > scorer)
            scores = np.concatenate([np.load(path, mmap_mode="r")[:, column] for path in shards])
            if total is not None and len(scores) != len(total):
                raise UserError(
                    f"{shards[0].parent} has {len(scores):,} scores, not {len(total):,}."
                )
            total = scores if total is None else total + scores
    assert total is not None
    return total / (len(parts) - 1)


def save_scores(path: Path, scores: np.ndarray) -> None:
    if not np.isfinite(scores).all():
        raise UserError(f"Some scores for {path} are not finite. Has a model diverged?")
    with published(path) as draft, draft.open("wb") as file:
        np.save(file, scores)
