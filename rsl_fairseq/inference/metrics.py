"""Corpus BLEU and chrF, and the significance of a difference, by sacreBLEU."""

from collections.abc import Sequence
from functools import cached_property
from itertools import zip_longest
from typing import Any, NamedTuple

from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import PairedTest

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.language.codes import primary
from rsl_fairseq.text.language.tokenizers import make_tokenizer


class Score(NamedTuple):
    bleu: float
    chrf: float
    length_ratio: float
    signature: str
    chrf_signature: str


def bleu_tokenizer(language: str) -> str:
    """sacreBLEU's own choices for Japanese and Korean need MeCab."""
    code = primary(language)
    return "zh" if code == "zh" else "char" if code in ("ja", "ko", "th") else "13a"


class Scorer:
    """Cased scores of detokenized text against one test set, with each line's references."""

    def __init__(self, references: Sequence[Sequence[str]], language: str) -> None:
        self._rows = [list(filter(None, row)) or [""] for row in references]
        self._language = language
        self._bleu = BLEU(tokenize=bleu_tokenizer(language), references=_streams(self._rows))

    def bleu(self, translations: Sequence[str]) -> float:
        return float(self._bleu.corpus_score(self._checked(translations), None).score)

    def score(self, translations: Sequence[str]) -> Score:
        metrics = self._bleu, self._chrf
        bleu, chrf = (metric.corpus_score(self._checked(translations), None) for metric in metrics)
        signatures = (str(metric.get_signature()) for metric in metrics)
        return Score(bleu.score, chrf.score, bleu.ratio, *signatures)

    def uncased_tokenized(self, translations: Sequence[str]) -> dict[str, Any]:
        """The BLEU of many papers before sacreBLEU. It is higher, and no match for the other."""
        metric, words = self._uncased
        score = metric.corpus_score(list(map(words, self._checked(translations))), None)
        signature = f"{metric.get_signature()}|pretokenized:{self._words}"
        return {"uncased_tokenized_bleu": score.score, "uncased_tokenized_signature": signature}

    def p_values(self, control: Sequence[str], systems: Sequence[Sequence[str]]) -> list[float]:
        """Of each system's difference in BLEU from `control`: paired bootstrap, 1,000 samples."""
        named = [(str(at), self._checked(lines)) for at, lines in enumerate([control, *systems])]
        results: Any = PairedTest(named, {"BLEU": self._bleu}, None, test_type="bs")()[1]
        first, *others = results["BLEU"]
        # sacreBLEU would call the difference between equal outputs significant.
        return [1.0 if each.score == first.score else each.p_value for each in others]

    @cached_property
    def _chrf(self) -> CHRF:
        return CHRF(references=_streams(self._rows))

    @property
    def _words(self) -> Any:
        return "jieba" if primary(self._language) == "zh" else "moses"

    @cached_property
    def _uncased(self) -> tuple[BLEU, Any]:
        split = make_tokenizer(self._words, self._language).split

        def words(line: str) -> str:
            return split(line.lower())

        references = _streams([list(map(words, row)) for row in self._rows])
        return BLEU(True, True, "none", "none", references=references), words

    def _checked(self, translations: Sequence[str]) -> Sequence[str]:
        if len(translations) != len(self._rows):
            raise UserError(
                f"There are {len(translations):,} translations for {len(self._rows):,} references."
            )
        return translations


def _streams(rows: Sequence[Sequence[str]]) -> list[Any]:
    """sacreBLEU wants one list for each reference, with None where a line has fewer."""
    return list(zip_longest(*rows))
