"""Log-probabilities of given translations, for reranking and for Eq. 4."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rsl_fairseq.models.prefixes import Prefixes, number_prefixes
from rsl_fairseq.models.stepwise import StepwiseDecoder
from rsl_fairseq.training.objectives.chunking import chunk_rows, log_probabilities

Line = Sequence[int]
"""Subword ids, ending in EOS."""
Rows = Sequence[Sequence[Line]]


@torch.inference_mode()
def score_translations(
    model: Any, sources: Sequence[Line], translations: Rows, max_tokens: int
) -> np.ndarray:
    """Return log p(translations[i][j] | sources[i]) as [M, k], in nats, with EOS.

    A source with fewer than k has NaN for the rest. It is encoded once, and a prefix that its
    translations share is read once.
    """
    distinct = [list(dict.fromkeys(map(tuple, row))) for row in translations]
    written = distinct
    if model.direction == "r2l":
        written = [[(*x[-2::-1], x[-1]) for x in row] for row in distinct]
    paths = list(map(number_prefixes, written))
    scores = np.full((len(sources), max(map(len, translations), default=0)), np.nan)
    for batch in _batches(sources, paths, max_tokens):
        targets, numbers = [written[at] for at in batch], [paths[at] for at in batch]
        totals = iter(_score(model, [sources[at] for at in batch], targets, numbers))
        for line in batch:
            known = dict(zip(distinct[line], totals, strict=False))
            scores[line, : len(translations[line])] = [known[tuple(x)] for x in translations[line]]
    return scores


def _batches(sources: Sequence[Line], paths: Rows, max_tokens: int) -> Iterator[list[int]]:
    """Lines whose targets have a similar length and number of prefixes, to pad little."""
    lengths = [max(map(len, row)) for row in paths]
    shapes = [(x // 4, max(map(max, row))) for x, row in zip(lengths, paths, strict=True)]
    batch, tokens = list[int](), 0
    for line in sorted(range(len(sources)), key=lambda line: (shapes[line], len(sources[line]))):
        own = max(len(paths[line]) * lengths[line], len(sources[line]))
        if batch and max(tokens + own, (len(batch) + 1) * len(sources[line])) > max_tokens:
            yield batch
            batch, tokens = [], 0
        batch.append(line)
        tokens += own
    if batch:
        yield batch


def _score(model: Any, sources: Sequence[Line], rows: Rows, paths: Rows) -> list[float]:
    """The log-probability of each target of each source. They are in the order of writing."""
    decoder, weight = model.decoder, model.decoder.output_projection.weight
    pad, device = decoder.dictionary.pad(), weight.device
    source = pad_lines(sources, pad).to(device)
    target = pad_lines([line for row in rows for line in row], pad).to(device)
    previous = target.roll(1, dims=1).masked_fill_(target == pad, pad)
    previous[:, 0] = decoder.dictionary.eos()
    prefixes = Prefixes.of(paths, device)
    if isinstance(decoder, StepwiseDecoder):
        memories = decoder.memorize(model.encoder(source))
        features, _ = decoder.decode(prefixes.distinct(previous), memories, prefixes)
    else:
        source = source[prefixes.paths[:, 0] // prefixes.places.size(1)]
        encoded = model.encoder(source, src_lengths=source.ne(pad).sum(1))
        features = prefixes.distinct(decoder.extract_features(previous, encoded)[0])
    scores = _token_scores(features.flatten(0, 1), weight, prefixes.paths, target)
    return scores.masked_fill_(target == pad, 0).sum(1, dtype=torch.float64).tolist()


def _token_scores(features: Tensor, weight: Tensor, paths: Tensor, target: Tensor) -> Tensor:
    """The log-probability [R, T] of each token, after the prefix whose features `paths` picks.

    A token's logit and its normalizer come from one product, so rounding lifts no score above 0.
    """
    scores, size = features.new_zeros(target.shape), chunk_rows(features)
    for start in range(0, len(features), size):
        log_probs = log_probabilities(features[start : start + size], weight)
        rows = (paths - start).clamp_(0, len(log_probs) - 1)
        scores = torch.where(paths >= start, log_probs[rows, target], scores)
    return scores


def pad_lines(lines: Sequence[Line], pad: int) -> torch.Tensor:
    """Return `lines` as one tensor [B, T], padded on the right."""
    padded = np.full((len(lines), max(map(len, lines))), pad, dtype=np.int64)
    for row, line in zip(padded, lines, strict=True):
        row[: len(line)] = line
    return torch.from_numpy(padded)
