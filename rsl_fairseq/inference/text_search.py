"""Raw text to hypotheses in raw text, with one model or an ensemble."""

from argparse import Namespace
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.inference.loading import load_model, load_task
from rsl_fairseq.inference.model_folder import DecodingSettings
from rsl_fairseq.inference.scoring import pad_lines, score_translations
from rsl_fairseq.text.batches import length_batches
from rsl_fairseq.text.dictionary import PAD
from rsl_fairseq.text.real_text.hypotheses import Hypothesis
from rsl_fairseq.text.real_text.translation import Found, LineTranslator
from rsl_fairseq.text.text_pipeline import TextPipeline


class TextSearch:
    """Translates raw text with the checkpoints that `settings` names, and `folder`'s subwords.

    Models of one direction search together, token by token. If there are both directions, their
    two lists of hypotheses are pooled and scored by every model. A search changes no state, so
    threads can share one instance. `glossary` has pairs of a source term and its target term.
    """

    def __init__(
        self,
        folder: Path,
        settings: DecodingSettings,
        hardware: Hardware,
        glossary: Iterable[Sequence[str]] = (),
        split_sentences: bool = True,
    ) -> None:
        self.settings, self.hardware = settings, hardware
        self.text, self.task = TextPipeline(folder), load_task(folder)
        self.models = [load_model(folder / x, self.task, hardware) for x in settings.checkpoints]
        self._lines = LineTranslator(
            self.text,
            all(model.knows_placeholders for model in self.models),
            min(model.max_positions()[0] - 1 for model in self.models),
            glossary,
            split_sentences,
        )

    def translate(self, lines: Sequence[str]) -> list[str]:
        """Return the best hypothesis of each line."""
        return [row[0].text for row in self.ranked(lines)]

    def ranked(
        self, lines: Sequence[str], top_k: int | None = None, beam: int | None = None
    ) -> list[list[Hypothesis]]:
        """Return the hypotheses of each line, best first, as `LineTranslator` gives them.

        With `top_k` they are samples from that many tokens. `beam` overrides the settings' size.
        """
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
        search = partial(self._hypotheses, options=options)
        return self._lines.ranked(lines, search, self.settings.length_penalty)

    def _hypotheses(self, sources: list[list[int]], options: Namespace) -> list[Found]:
        groups = [[x for x in self.models if x.direction == side] for side in ("l2r", "r2l")]
        found, *others = (self._search(group, sources, options) for group in groups if group)
        if not others:
            return found
        return self._rescored(sources, [a + b for a, b in zip(found, others[0], strict=True)])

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
