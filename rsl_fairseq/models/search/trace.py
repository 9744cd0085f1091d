"""The record of a search, from which its hypotheses are read at the end."""

from typing import Any

import torch
from torch import Tensor

from rsl_fairseq.models.search.candidates import Candidates


class Trace:
    """Back-pointers for B sentences, and where up to K hypotheses of each ended.

    Recording needs no value on the host, so it does not stall a GPU.
    """

    def __init__(self, sentences: int, beams: int, device: torch.device) -> None:
        self._beams = beams
        self._steps: list[tuple[Tensor, Candidates]] = []
        # Column K takes the writes of candidates that do not finish.
        self._scores = torch.full((sentences, beams + 1), -torch.inf, device=device)
        self._parents = torch.zeros((sentences, beams + 1), dtype=torch.long, device=device)
        self._lengths = torch.zeros_like(self._parents)
        self._counts = torch.zeros(sentences, dtype=torch.long, device=device)

    def finish(self, sentences: Tensor, top: Candidates, ending: Tensor) -> Tensor:
        """Record the `ending` candidates of `sentences` as hypotheses, while there is room.

        Returns whether each sentence now has all its hypotheses.
        """
        counts = self._counts[sentences, None] + ending.cumsum(1)
        places = (
            sentences[:, None],
            torch.where(ending, counts - 1, self._beams).clamp_(0, self._beams),
        )
        self._scores[places] = top.scores.float()
        self._parents[places] = top.parents
        self._lengths[places] = torch.full_like(top.parents, len(self._steps) + 1)
        self._counts[sentences] = counts[:, -1]
        return counts[:, -1] >= self._beams

    def extend(self, sentences: Tensor, beams: Candidates) -> None:
        """Record the beams with which `sentences` go on after this step."""
        self._steps.append((sentences, beams))

    def hypotheses(self, eos: int, length_penalty: float) -> list[list[dict[str, Any]]]:
        """Return each sentence's hypotheses, best first, in the form of fairseq's generator."""
        lengths = self._lengths[:, :-1]
        ranked, order = (self._scores[:, :-1] / lengths.clamp(min=1) ** length_penalty).sort(
            dim=1, descending=True, stable=True
        )
        lengths = lengths.gather(1, order)
        tokens, totals = self._follow(lengths, order, eos)
        token_scores = totals.diff(dim=2, prepend=torch.zeros_like(totals[..., :1]))
        real = torch.arange(tokens.size(2), device=tokens.device) < lengths[..., None]
        sizes = lengths.flatten().tolist()
        nothing = torch.empty(0)
        flat = [
            {
                "tokens": words,
                "score": score,
                "positional_scores": scores,
                "attention": nothing,
                "alignment": nothing,
            }
            for words, scores, score in zip(
                tokens[real].cpu().split(sizes),
                token_scores[real].cpu().split(sizes),
                ranked.flatten().cpu().unbind(),
                strict=True,
            )
        ]
        counts = self._counts.clamp(max=self._beams).tolist()
        if 0 in counts:
            raise ValueError("The model gives no translation a finite score. Has it diverged?")
        starts = range(0, len(flat), self._beams)
        return [flat[start : start + count] for start, count in zip(starts, counts, strict=True)]

    def _follow(self, lengths: Tensor, order: Tensor, eos: int) -> tuple[Tensor, Tensor]:
        """Tokens and running scores, both [B, K, steps + 1], from the last step to the first."""
        size = len(self._steps) + 1
        tokens = lengths.new_full((*lengths.shape, size), eos)
        totals = self._scores.gather(1, order)[..., None].repeat(1, 1, size)
        pointers = self._parents.gather(1, order)
        for step, (sentences, beams) in reversed(list(enumerate(self._steps))):
            reached = lengths[sentences] > step + 1
            waiting = pointers[sentences]
            at = waiting * reached
            tokens[sentences, :, step] = torch.where(reached, beams.tokens.gather(1, at), eos)
            totals[sentences, :, step] = torch.where(
                reached, beams.scores.gather(1, at).float(), totals[sentences, :, step]
            )
            pointers[sentences] = torch.where(reached, beams.parents.gather(1, at), waiting)
        return tokens, totals
