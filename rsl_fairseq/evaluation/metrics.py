"""Corpus BLEU and chrF, by sacreBLEU."""

from collections.abc import Sequence
from typing import NamedTuple

from sacrebleu.metrics import BLEU, CHRF

from rsl_fairseq.config.experiment import is_chinese
from rsl_fairseq.errors import UserError


class Score(NamedTuple):
    bleu: float
    chrf: float
    length_ratio: float
    signature: str
    chrf_signature: str


class Scorer:
    """Cased scores of detokenized text against one test set."""

    def __init__(self, references: Sequence[str], language: str) -> None:
        self._lines = len(references)
        # sacreBLEU's own choices for Japanese and Korean need MeCab.
        unspaced = language.lower()[:2] in ("ja", "jp", "ko", "th")
        tokenize = "zh" if is_chinese(language) else "char" if unspaced else "13a"
        self._bleu = BLEU(tokenize=tokenize, references=[references])
        self._references = references

    def bleu(self, translations: Sequence[str]) -> float:
        self._check(translations)
        return float(self._bleu.corpus_score(translations, None).score)

    def score(self, translations: Sequence[str]) -> Score:
        self._check(translations)
        bleu, chrf = self._bleu.corpus_score(translations, None), CHRF()
        characters = chrf.corpus_score(translations, [self._references]).score
        signatures = (str(metric.get_signature()) for metric in (self._bleu, chrf))
        return Score(bleu.score, characters, bleu.ratio, *signatures)

    def _check(self, translations: Sequence[str]) -> None:
        if len(translations) != self._lines:
            raise UserError(
                f"There are {len(translations):,} translations for {self._lines:,} references."
            )
