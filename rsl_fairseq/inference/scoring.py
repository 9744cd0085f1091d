"""Log-probabilities of given translations, for Eq. 4."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from rsl_fairseq.training.objectives.likelihood import target_log_probs

Line = Sequence[int]
"""Subword ids, ending in EOS."""


@torch.inference_mode()
def score_translations(
    model: Any, sources: Sequence[Line], translations: Sequence[Sequence[Line]], max_tokens: int
) -> np.ndarray:
    """Return log p(translations[i][j] | sources[i]) as [M, k], in nats, with EOS.

    Each source is encoded once, and equal translations of it are scored once.
    """
    distinct = [list(dict.fromkeys(map(tuple, row))) for row in translations]
    scores = np.empty((len(sources), len(translations[0]) if translations else 0))
    for batch in _batches(sources, distinct, max_tokens):
        targets = [target for line in batch for target in distinct[line]]
        totals = _score(model, [sources[line] for line in batch], targets)
        for line, row in zip(batch, totals.view(len(batch), -1).tolist(), strict=True):
            known = dict(zip(distinct[line], row, strict=True))
            scores[line] = [known[tuple(target)] for target in translations[line]]
    return scores


def _batches(
    sources: Sequence[Line], targets: Sequence[Sequence[Line]], max_tokens: int
) -> Iterator[list[int]]:
    """Lines with equally many targets, of similar length."""
    shapes = [(len(row), max(map(len, row))) for row in targets]
    batch: list[int] = []
    for line in sorted(range(len(sources)), key=lambda line: (shapes[line], len(sources[line]))):
        count, length = shapes[line]
        full = (len(batch) + 1) * max(count * length, len(sources[line])) > max_tokens
        if batch and (full or count != shapes[batch[0]][0]):
            yield batch
            batch = []
        batch.append(line)
    if batch:
        yield batch


def _score(model: Any, sources: Sequence[Line], targets: Sequence[Line]) -> torch.Tensor:
    dictionary, device = model.decoder.dictionary, next(model.parameters()).device
    pad = dictionary.pad()
    source, target = (pad_lines(lines, pad) for lines in (sources, targets))
    real = target.flatten().ne(pad).nonzero()[:, 0]  # On the host, where it stalls no GPU.
    source, target, real = (x.to(device) for x in (source, target, real))
    previous = target.roll(1, dims=1).masked_fill_(target == pad, pad)
    previous[:, 0] = dictionary.eos()
    features, extra = model(source, source.ne(pad).sum(1), previous, features_only=True)
    scores = torch.zeros(target.shape, dtype=torch.float64, device=device)
    scores.view(-1)[real] = target_log_probs(
        features.flatten(0, 1)[real], extra["output_weight"], target.flatten()[real]
    ).double()
    return scores.sum(1)


def pad_lines(lines: Sequence[Line], pad: int) -> torch.Tensor:
    """Return `lines` as one tensor [B, T], padded on the right."""
    padded = np.full((len(lines), max(map(len, lines))), pad, dtype=np.int64)
    for row, line in zip(padded, lines, strict=True):
        row[: len(line)] = line
    return torch.from_numpy(padded)
