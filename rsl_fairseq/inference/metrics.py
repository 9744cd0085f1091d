"""Corpus BLEU, chrF and chrF++, by sacreBLEU."""

from collections.abc import Sequence
from functools import cached_property
from itertools import zip_longest
from typing import Any, Literal, NamedTuple

import numpy as np
from sacrebleu.metrics import BLEU, CHRF

from rsl_fairseq.errors import UserError
from rsl_fairseq.inference.bleu_tokenizers import bleu_tokenizer, check_bleu_tokenizer
from rsl_fairseq.text.language.codes import primary
from rsl_fairseq.text.language.forms import composed
from rsl_fairseq.text.language.tokenizers import make_tokenizer

Metric = Literal["bleu", "chrf", "chrf++"]


class Score(NamedTuple):
    """A system's scores on one test set, each with sacreBLEU's signature of its settings."""

    bleu: float
    chrf: float
    length_ratio: float
    signature: str
    chrf_signature: str
    chrf_pp: float
    chrf_pp_signature: str


class Scorer:
    """Scores detokenized translations, with their case, against the references of one test set.

    `references` has a list for each line. `tokenizer` is BLEU's, by default `bleu_tokenizer`'s
    choice. Text is compared in Unicode's composed form, and a line with no reference adds nothing
    to any score.
    """

    def __init__(
        self, references: Sequence[Sequence[str]], language: str, tokenizer: str | None = None
    ) -> None:
        self._rows = [[composed(line) for line in row if line] or [""] for row in references]
        self._language, self._tokenizer = language, tokenizer
        self._metrics: dict[Metric, Any] = {}

    def bleu(self, translations: Sequence[str]) -> float:
        """Return the corpus BLEU, from 0 to 100."""
        return float(self._metric("bleu").corpus_score(self._checked(translations), None).score)

    def score(self, translations: Sequence[str]) -> Score:
        """Return the corpus BLEU, chrF and chrF++."""
        lines = self._checked(translations)
        metrics = self._metric("bleu"), self._metric("chrf"), self._metric("chrf++")
        bleu, chrf, plus = (metric.corpus_score(lines, None) for metric in metrics)
        signed = [str(metric.get_signature()) for metric in metrics]
        return Score(
            bleu.score, chrf.score, bleu.ratio, signed[0], signed[1], plus.score, signed[2]
        )

    def statistics(self, translations: Sequence[str], metric: Metric) -> np.ndarray:
        """Return each sentence's n-gram counts for a metric, as integers of shape [sentences, n].

        Summed over any sample of the sentences, they give its score by `from_statistics`.
        """
        found = self._metric(metric)._extract_corpus_statistics(self._checked(translations), None)
        return np.array(found, dtype=np.int64)

    def from_statistics(self, sums: np.ndarray, metric: Metric) -> float:
        """Return the corpus score for a sum of rows of `statistics`, of shape [n]."""
        return float(self._metric(metric)._compute_score_from_stats(sums.tolist()).score)

    def uncased_tokenized(self, translations: Sequence[str]) -> dict[str, Any]:
        """Return the BLEU of lowercased, tokenized text, with its signature.

        Many papers before sacreBLEU report it. It is higher than `bleu`, and no match for it.
        """
        metric, words = self._uncased
        score = metric.corpus_score(list(map(words, self._checked(translations))), None)
        signature = f"{metric.get_signature()}|pretokenized:{self._words}"
        return {"uncased_tokenized_bleu": score.score, "uncased_tokenized_signature": signature}

    def _metric(self, name: Metric) -> Any:
        """Return sacreBLEU's metric, which counts the references' n-grams on its first use."""
        if name in self._metrics:
            return self._metrics[name]
        references = _streams(self._rows)
        if name == "bleu":
            words = self._tokenizer or bleu_tokenizer(self._language, (x[0] for x in self._rows))
            check_bleu_tokenizer(self._language, words)
            return self._metrics.setdefault(name, BLEU(tokenize=words, references=references))
        order = {"chrf": 0, "chrf++": 2}[name]
        return self._metrics.setdefault(name, CHRF(word_order=order, references=references))

    @property
    def _words(self) -> Any:
        return "jieba" if primary(self._language) == "zh" else "moses"

    @cached_property
    def _uncased(self) -> tuple[BLEU, Any]:
        split = make_tokenizer(self._words, primary(self._language)).split

        def words(line: str) -> str:
            return split(line.lower())

        references = _streams([list(map(words, row)) for row in self._rows])
        return BLEU(True, True, "none", "none", references=references), words

    def _checked(self, translations: Sequence[str]) -> Sequence[str]:
        if len(translations) != len(self._rows):
            raise UserError(
                f"There are {len(translations):,} translations for {len(self._rows):,} references."
            )
        pairs = zip(translations, self._rows, strict=True)
        return [composed(line) if row[0] else "" for line, row in pairs]


def _streams(rows: Sequence[Sequence[str]]) -> list[Any]:
    """sacreBLEU wants one list for each reference, with None where a line has fewer."""
    return list(zip_longest(*rows))
