"""Beam search and sampling as in fairseq's generator, with less waste and without loops."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rsl_fairseq.models.search.candidates import Candidates, best_candidates, sampled_candidates
from rsl_fairseq.models.search.state import DecoderState
from rsl_fairseq.models.search.trace import Trace
from rsl_fairseq.text.lengths import minimum_length
from rsl_fairseq.text.loops import LoopGuard, LoopRule

# Learning which sentences are done stalls a GPU, so there it is asked less often.
STEPS_BETWEEN_CHECKS = {"cpu": 1, "cuda": 4}


@dataclass(frozen=True)
class SearchOptions:
    """The settings of a search, with the names and defaults of fairseq's generation flags.

    `min_length_ratio` is ours.
    """

    beam: int = 5
    lenpen: float = 1.0
    unnormalized: bool = False
    unkpen: float = 0.0
    temperature: float = 1.0
    min_len: int = 1
    min_length_ratio: float = 0.0
    max_len_a: float = 0.0
    max_len_b: int = 200
    sampling: bool = False
    sampling_topk: int = -1
    sampling_topp: float = -1.0


class Search:
    """Decodes with one model or an ensemble, in the order in which the decoders write.

    As in fairseq, a step ranks 2K candidates, an EOS ends a hypothesis only among the best K,
    and a sentence is done when K have ended. The length penalty only ranks those K. Without a
    `loop_rule`, the hypotheses are fairseq's.
    """

    def __init__(
        self,
        models: Sequence[Any],
        dictionary: Any,
        options: SearchOptions,
        loop_rule: LoopRule | None,
    ) -> None:
        self.models, self.options, self.loop_rule = models, options, loop_rule
        self.pad, self.unk, self.eos = dictionary.pad(), dictionary.unk(), dictionary.eos()
        self.beams = min(options.beam, len(dictionary) - 1)
        self.longest = min(model.max_decoder_positions() for model in models) - 1

    @torch.no_grad()
    def generate(self, source: Tensor, lengths: Sequence[int]) -> list[list[dict[str, Any]]]:
        """Return up to K hypotheses for each row of `source` [B, S], best first.

        Those of row i have at most `int(max_len_a * lengths[i] + max_len_b)` subwords before EOS,
        and at least their `minimum_length`.
        """
        options = self.options
        limits = [
            min(int(options.max_len_a * length + options.max_len_b), self.longest)
            for length in lengths
        ]
        if options.min_len > (limit := min(limits)):
            raise ValueError(f"--min-len {options.min_len} is above the length limit of {limit}.")
        minimums = [
            minimum_length(length, options.min_length_ratio, options.min_len, limit)
            for length, limit in zip(lengths, limits, strict=True)
        ]
        penalty = 0.0 if options.unnormalized else options.lenpen
        results: list[list[dict[str, Any]]] = []
        size = len(source)
        while len(results) < len(source):
            rows = slice(len(results), len(results) + size)
            try:
                with torch.inference_mode():
                    guard = self._loop_guard(source[rows])
                    trace = self._search(source[rows], minimums[rows], limits[rows], guard)
            except torch.cuda.OutOfMemoryError:
                # The state grows with the translations, whose lengths no batch size can foresee.
                if size == 1:
                    raise
                size = (size + 1) // 2
            else:
                results += trace.hypotheses(self.eos, penalty)
        return results

    def _loop_guard(self, source: Tensor) -> LoopGuard | None:
        if self.loop_rule is None:
            return None
        tables = self.loop_rule.lengths, self.loop_rule.repeats(source.tolist())
        lengths, repeats = (torch.from_numpy(np.asarray(x, np.float32)) for x in tables)
        return LoopGuard(torch, lengths.to(source.device), repeats.to(source.device))

    def _search(
        self, source: Tensor, minimums: list[int], limits: list[int], guard: LoopGuard | None
    ) -> Trace:
        first_steps, last_steps = torch.tensor([minimums, limits], device=source.device)
        all_may_end = max(minimums)
        states = [model.decoder.start(model.encoder(source), self.beams) for model in self.models]
        trace = Trace(len(source), self.beams, source.device)
        sentences = torch.arange(len(source), device=source.device)
        tokens = source.new_full((len(source), 1), self.eos)
        scores = torch.zeros(tokens.shape, device=source.device)
        looping = None  # [B * K, steps]: the ids that would make each beam loop
        check_every = STEPS_BETWEEN_CHECKS.get(source.device.type, 1)
        for step in range(max(limits) + 1):
            log_probs = self._log_probs(tokens, states)
            if looping is not None:
                log_probs.view(len(looping), -1).scatter_(1, looping, -math.inf)
            if step < all_may_end:
                too_early = (first_steps[sentences] > step)[:, None]
                log_probs[..., self.eos].masked_fill_(too_early, -math.inf)
            if step in limits:
                must_end = (last_steps[sentences] == step)[:, None, None]
                log_probs[..., : self.eos].masked_fill_(must_end, -math.inf)
                log_probs[..., self.eos + 1 :].masked_fill_(must_end, -math.inf)
            candidates = self._candidates(log_probs, scores)
            is_eos = candidates.tokens == self.eos
            top = Candidates(*(x[:, : self.beams] for x in candidates))
            done = trace.finish(sentences, top, is_eos[:, : self.beams] & (top.scores > -math.inf))
            beams = candidates._replace(scores=candidates.scores.masked_fill(is_eos, -math.inf))
            if is_eos.size(1) > self.beams:
                scores, kept = beams.scores.topk(self.beams)
                beams = Candidates(scores, *(x.gather(1, kept) for x in beams[1:]))
            order = torch.arange(len(done), device=source.device)
            if (step + 1) % check_every == 0 and (finished := int(done.sum())):
                if finished == len(done):
                    break
                order = _drop_done(done, len(done) - finished, states)
                sentences, beams = sentences[order], Candidates(*(x[order] for x in beams))
            trace.extend(sentences, beams)
            for state in states:
                state.select_beams(beams.parents)
            if guard is not None:
                rows = order[:, None] * tokens.size(1) + beams.parents
                looping = guard.advance(rows.flatten(), beams.tokens.flatten())
            tokens, scores = beams.tokens, beams.scores
        return trace

    def _log_probs(self, tokens: Tensor, states: list[DecoderState]) -> Tensor:
        """[B, K, V] in float32 or better, with forbidden tokens masked after the softmax."""
        each = []
        for model, state in zip(self.models, states, strict=True):
            logits, _ = model.decoder.step(tokens, state)
            logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
            if self.options.temperature != 1:
                logits /= self.options.temperature
            each.append(logits)
        log_probs = _log_of_mean_softmax(each)
        log_probs[..., self.pad] = -math.inf
        if self.options.unkpen:
            log_probs[..., self.unk] -= self.options.unkpen
        return log_probs

    def _candidates(self, log_probs: Tensor, scores: Tensor) -> Candidates:
        options = self.options
        if options.sampling:
            return sampled_candidates(
                log_probs, scores, self.beams, options.sampling_topk, options.sampling_topp
            )
        return best_candidates(log_probs, scores, 2 * self.beams)


def _log_of_mean_softmax(logits: list[Tensor]) -> Tensor:
    """Overwrites the models' logits. An ensemble's result is at least -87 in float32."""
    first, *others = logits
    if not others:
        return torch.log_softmax(first, -1, out=first)
    total = torch.softmax(first, -1, out=first)
    for each in others:
        total += torch.softmax(each, -1, out=each)
    return total.div_(len(logits)).clamp_(min=torch.finfo(total.dtype).tiny).log_()


def _drop_done(done: Tensor, remaining: int, states: list[DecoderState]) -> Tensor:
    """Fill the places of finished sentences from the end, so that few move. Returns the order.

    Only the device knows how many such places there are. So the greatest possible number of
    sentences is moved, and the spare ones onto themselves.
    """
    moves = min(remaining, len(done) - remaining)
    holes = done[:remaining].logical_not().byte().argsort(stable=True)[:moves]
    fillers = done[remaining:].byte().argsort(stable=True)[:moves] + remaining
    fillers = torch.where(done[holes], fillers, holes)
    for state in states:
        state.drop_sentences(holes, fillers, remaining)
    return torch.arange(remaining, device=done.device).index_copy_(0, holes, fillers)
