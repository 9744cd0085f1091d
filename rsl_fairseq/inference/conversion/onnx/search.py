"""Beam search with an ONNX export, by the rules of fairseq's generator, in numpy alone."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime

from rsl_fairseq.inference.model_folder import DecodingSettings
from rsl_fairseq.storage import read_json
from rsl_fairseq.text.batches import length_batches
from rsl_fairseq.text.dictionary import EOS, PAD, UNK
from rsl_fairseq.text.lengths import minimum_length
from rsl_fairseq.text.loops import LoopGuard, LoopRule
from rsl_fairseq.text.real_text.translation import Found

ENCODER, DECODER, GRAPHS = "encoder.onnx", "decoder.onnx", "onnx.json"
FORMAT = 2  # of `onnx.json`
_BATCH_TOKENS = 1000
Lines = Sequence[Sequence[int]]


class OnnxSearch:
    """Translates subword ids. With `threads` 0, onnxruntime chooses their number.

    `graphs` is the content of `onnx.json`.
    """

    def __init__(
        self, folder: Path, settings: DecodingSettings, loops: LoopRule, threads: int = 0
    ) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.enable_mem_pattern = False  # No two steps have the same shapes.
        self._encoder, self._decoder = (
            onnxruntime.InferenceSession(str(folder / name), options, ["CPUExecutionProvider"])
            for name in (ENCODER, DECODER)
        )
        self.graphs = graphs = read_json(folder / GRAPHS, FORMAT)
        self._right_to_left, symbols = graphs["direction"] == "r2l", graphs["target_symbols"]
        self._settings, self._beams = settings, min(settings.beam, symbols - 1)
        self._symbols, self._loops = symbols, None if settings.options.get("allow_loops") else loops

    def search(self, sources: Lines) -> list[Found]:
        """Return each source's finished hypotheses, with EOS, and their log-probabilities."""
        results: list[Found] = [[] for _ in sources]
        for batch in length_batches(sources, range(len(sources)), _BATCH_TOKENS):
            for at, row in zip(batch, self._search([sources[at] for at in batch]), strict=True):
                results[at] = sorted(row, key=lambda hypothesis: -hypothesis[1])
        return results

    def _search(self, sources: Lines) -> list[Found]:
        beams, settings = self._beams, self._settings
        limits = [
            min(
                int(settings.max_length_ratio * len(x) + settings.extra_length),
                self.graphs["longest_translation"],
            )
            for x in sources
        ]
        memory, states = self._encoded(sources), self._first_states()
        ended: list[Found] = [[] for _ in sources]
        sentences, last_steps = np.arange(len(sources)), np.array(limits)
        ratio, min_len = (
            settings.options.get("min_length_ratio", 0),
            int(settings.options.get("min_len", 1)),
        )
        first_steps = np.array(
            [
                minimum_length(len(x), ratio, min_len, limit)
                for x, limit in zip(sources, limits, strict=True)
            ]
        )
        written = np.full((len(sources), 1, 1), EOS)  # [B, K, steps]
        totals, rows = np.zeros((len(sources), 1), np.float32), np.zeros(len(sources), np.int64)
        guard = self._loop_guard(sources)
        looping = np.full((len(sources), 1), PAD)  # [B * K, steps]: ids that would make a beam loop
        for step in range(max(limits) + 1):
            inputs = {"tokens": written[..., -1], "position": np.array([[step]]), "rows": rows}
            wanted = ["scores", "candidates", "ending", *(f"next_{name}" for name in states)]
            # Besides those that would loop, three candidates may be forbidden.
            count = min(2 * beams + 3 + (looping != PAD).sum(1).max(), self._symbols)
            inputs |= memory | states | {"count": np.array([count])}
            scores, tokens, ending, *new = self._decoder.run(wanted, inputs)
            states, must_end = dict(zip(states, new, strict=True)), last_steps[sentences] == step
            self._forbid(scores, tokens, looping, first_steps[sentences] > step)
            scores[must_end] = -np.inf
            scores[must_end, :, 0], tokens[must_end, :, 0] = ending[must_end], EOS
            totals, parents, tokens = _best(scores + totals[..., None], tokens, 2 * beams)
            ends = (tokens == EOS) & (totals > -np.inf)
            for row, rank in np.argwhere(ends[:, :beams]).tolist():
                if len(own := ended[sentences[row]]) < beams:
                    words = written[row, parents[row, rank], 1:].tolist()
                    words = words[::-1] if self._right_to_left else words
                    own.append(([*words, EOS], float(totals[row, rank])))
            live = np.flatnonzero(~must_end & [len(ended[at]) < beams for at in sentences])
            if not len(live):
                break
            if len(live) < len(sentences):
                sentences, memory = sentences[live], {name: x[live] for name, x in memory.items()}
            totals[ends] = -np.inf
            kept = live[:, None], np.argsort(-totals[live], 1, kind="stable")[:, :beams]
            totals, parents = totals[kept], parents[kept]
            rows = (live[:, None] * written.shape[1] + parents).ravel()
            written = np.concatenate([written[live[:, None], parents], tokens[kept][..., None]], 2)
            if guard is not None:
                looping = guard.advance(rows, tokens[kept].ravel())
            else:
                looping = np.full((len(rows), 1), PAD)
        return ended

    def _loop_guard(self, sources: Lines) -> LoopGuard | None:
        if self._loops is None:
            return None
        tables = self._loops.lengths, self._loops.repeats(sources)
        return LoopGuard(np, *(np.asarray(table, np.float32) for table in tables))

    def _encoded(self, sources: Lines) -> dict[str, np.ndarray]:
        tokens = np.full((len(sources), max(map(len, sources))), PAD)
        positions = np.tile(np.arange(tokens.shape[1]), (len(sources), 1))
        for row, source in enumerate(sources):
            tokens[row, : len(source)] = source
            if self._right_to_left:  # It counts from the last word. EOS keeps its place.
                positions[row, : len(source) - 1] = np.arange(len(source) - 1)[::-1]
        found = self._encoder.run(None, {"tokens": tokens, "positions": positions})
        return {x.name: value for x, value in zip(self._encoder.get_outputs(), found, strict=True)}

    def _first_states(self) -> dict[str, np.ndarray]:
        """One row of zeros, which all beams continue."""
        sizes = {"rows": 1, "steps": 0}
        states = (x for x in self._decoder.get_inputs() if x.name.startswith("state_"))
        return {x.name: np.zeros([sizes.get(y, y) for y in x.shape], np.float32) for x in states}

    def _forbid(
        self, scores: np.ndarray, tokens: np.ndarray, looping: np.ndarray, too_early: np.ndarray
    ) -> None:
        if len(rows := np.flatnonzero((looping != PAD).any(1))):
            places = np.unravel_index(rows, tokens.shape[:2])
            loops = (tokens[places][..., None] == looping[rows, None]).any(2)
            scores[places] = np.where(loops, -np.inf, scores[places])
        scores[tokens == UNK] -= self._settings.options.get("unkpen", 0)
        scores[(tokens == PAD) | ((tokens == EOS) & too_early[:, None, None])] = -np.inf


def _best(scores: np.ndarray, tokens: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
    """The best scores [B, count] among [B, K, C], best first, with their beams and tokens."""
    flat = scores.reshape(len(scores), -1)
    order = np.argsort(-flat, 1)[:, :count]
    places = np.arange(len(flat))[:, None], order
    return flat[places], order // scores.shape[2], tokens.reshape(flat.shape)[places]
