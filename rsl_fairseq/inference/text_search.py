"""Raw text to hypotheses in raw text, with one model or an ensemble."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rsl_fairseq.inference.calibration import Hypothesis, rank
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.inference.loading import load_model, load_task
from rsl_fairseq.inference.long_lines import rows_by_line, split_line
from rsl_fairseq.inference.model_folder import DecodingSettings
from rsl_fairseq.inference.scoring import pad_lines, score_translations
from rsl_fairseq.inference.verbatim import is_kept, translatable_rest, verbatim_spans, with_spans
from rsl_fairseq.text.batches import length_batches
from rsl_fairseq.text.dictionary import PAD
from rsl_fairseq.text.segmented import Segmented
from rsl_fairseq.text.text_pipeline import TextPipeline

# A longer line is translated in parts, since models are not trained on such lengths.
LONGEST_PART = 250
Found = list[tuple[list[int], float]]  # ids and log-probability


class TextSearch:
    """Translates raw text with the checkpoints that `settings` names, and `folder`'s subwords.

    Models of one direction search together, token by token. If there are both directions, their
    two lists of hypotheses are pooled and scored by every model. A search changes no state, so
    threads can share one instance.
    """

    def __init__(self, folder: Path, settings: DecodingSettings, hardware: Hardware) -> None:
        self.settings, self.hardware = settings, hardware
        self.text, self.task = TextPipeline(folder), load_task(folder)
        self.models = [load_model(folder / x, self.task, hardware) for x in settings.checkpoints]

    def translate(self, lines: Sequence[str]) -> list[str]:
        """Return the best hypothesis of each line."""
        return [row[0].text for row in self.ranked(lines)]

    def ranked(
        self, lines: Sequence[str], top_k: int | None = None, beam: int | None = None
    ) -> list[list[Hypothesis]]:
        """Return the hypotheses of each line, best first. A blank line, or a split one, has one.

        With `top_k` they are samples from that many tokens. `beam` overrides the settings' size.
        All have the line's URLs, tags and placeholders. Where the model copies those itself, it
        knows best where they go. Elsewhere it translates the rest, and they are put in afterwards.
        """
        rows, again = self._as_searched(lines, top_k, beam), []
        for at, line in enumerate(lines):
            if verbatim_spans(line) and not isinstance(line, Segmented):
                rows[at] = [each for each in rows[at] if is_kept(line, each.text)]
                again += [] if rows[at] else [at]
        if again:
            rests = [translatable_rest(lines[at]) for at in again]
            for at, row in zip(again, self._as_searched(rests, top_k, beam), strict=True):
                rows[at] = [each._replace(text=with_spans(lines[at], each.text)) for each in row]
        return rows

    def _as_searched(
        self, lines: Sequence[str], top_k: int | None, beam: int | None
    ) -> list[list[Hypothesis]]:
        longest = min(LONGEST_PART, *(model.max_positions()[0] - 1 for model in self.models))
        parts = [self._parts(line, longest) for line in lines]
        options = Namespace(
            beam=beam or self.settings.beam,
            max_len_a=self.settings.max_length_ratio,
            max_len_b=self.settings.extra_length,
            per_sentence_length_limit=True,
            unnormalized=True,
            sampling=top_k is not None,
            sampling_topk=top_k or -1,
            **self.settings.options,
        )
        found = self._hypotheses([part for line in parts for part in line], options)
        return list(rows_by_line(parts, (rank(row, self.settings.length_penalty) for row in found)))

    def _parts(self, line: str, longest: int) -> list[list[int]]:
        codec = self.text.source
        if isinstance(line, Segmented):  # It is cut between its own subwords.
            subwords = " ".join(line.pieces)
            return split_line(subwords, lambda part: codec.dictionary.ids(part.split()), longest)
        return split_line(line, codec.encode, longest)

    def _hypotheses(self, sources: list[list[int]], options: Namespace) -> list[list[Hypothesis]]:
        groups = [[x for x in self.models if x.direction == side] for side in ("l2r", "r2l")]
        found, *others = (self._search(group, sources, options) for group in groups if group)
        if others and sources:
            found = self._rescored(sources, [a + b for a, b in zip(found, others[0], strict=True)])
        decode = self.text.target.decode
        return [[Hypothesis(decode(ids), score, len(ids)) for ids, score in row] for row in found]

    def _search(
        self, models: list[Any], sources: list[list[int]], options: Namespace
    ) -> list[Found]:
        generator = self.task.build_generator(models, options)
        results: list[Found] = [[] for _ in sources]
        for batch in length_batches(sources, range(len(sources)), self.hardware.batch_tokens):
            tokens = pad_lines([sources[index] for index in batch], PAD).to(self.hardware.device)
            sample = {"net_input": {"src_tokens": tokens, "src_lengths": tokens.ne(PAD).sum(1)}}
            for index, row in zip(batch, generator.generate(models, sample), strict=True):
                results[index] = [(x["tokens"].tolist(), float(x["score"])) for x in row]
        return results

    def _rescored(self, sources: list[list[int]], pools: list[Found]) -> list[Found]:
        """Each distinct hypothesis, with the mean of all models' log-probabilities."""
        distinct = [list(dict.fromkeys(tuple(ids) for ids, _ in pool)) for pool in pools]
        tokens = self.hardware.batch_tokens
        scores = np.mean([score_translations(x, sources, distinct, tokens) for x in self.models], 0)
        return [
            [(list(ids), score) for ids, score in zip(row, totals, strict=False)]
            for row, totals in zip(distinct, scores.tolist(), strict=True)
        ]
