"""Splitting text into words, and joining them again."""

import logging
import re
from collections.abc import Callable, Iterator
from typing import Literal

from rsl_fairseq.text.language.codes import primary

TokenizerName = Literal["none", "moses", "jieba"]
Diacritics = Literal["keep", "comma", "cedilla"]
_ROMANIAN = {"comma": str.maketrans("şţŞŢ", "șțȘȚ"), "cedilla": str.maketrans("șțȘȚ", "şţŞŢ")}
SPACE = "␣"  # Stands for a space of the text where spaces separate its words.
# jieba's time is quadratic in a run of these characters, so it gets at most 500 at once.
_JIEBA_RUN = re.compile(r"[\u4e00-\u9fd5a-zA-Z0-9+#&._%-]{500}")
_CJK = "\u2e80-\u9fff\uf900-\ufaff\ufe30-\ufe4f\uff00-\uff9f\U00020000-\U0003ffff"
_SPACE_BESIDE_CJK = re.compile(f"(?<=[{_CJK}]) | (?=[{_CJK}])")


class Tokenizer:
    """Splits text into words with spaces between them. This base class changes nothing."""

    letters: dict[int, int] | None = None

    def split(self, text: str) -> str:
        """Return the words of a sentence, separated by spaces."""
        return self._split(text.translate(self.letters) if self.letters else text)

    def join(self, words: str) -> str:
        """Return the sentence that `split` would turn into `words`."""
        return words

    def _split(self, text: str) -> str:
        return text


class Moses(Tokenizer):
    """Moses's tokenizer. It does not normalise punctuation, since references keep theirs."""

    def __init__(self, language: str, split_dashes: bool = False) -> None:
        from sacremoses import MosesDetokenizer, MosesTokenizer

        self._tokenizer, self._split_dashes = MosesTokenizer(language), split_dashes
        self._detokenizer = MosesDetokenizer(language)

    def join(self, words: str, unescape: bool = False) -> str:
        return str(self._detokenizer.detokenize(words.split(), unescape=unescape))

    def _split(self, text: str) -> str:
        return " ".join(self._tokenizer.tokenize(text, self._split_dashes, escape=False))


class Jieba(Tokenizer):
    """Chinese words. The text's own spaces become a word, so that joining restores them."""

    def __init__(self) -> None:
        import jieba

        jieba.setLogLevel(logging.WARNING)
        self._jieba = jieba

    def join(self, words: str) -> str:
        return words.replace(" ", "").replace(SPACE, " ")

    def _split(self, text: str) -> str:
        return " ".join(word.replace(" ", SPACE) for word in self._words(text))

    def _words(self, text: str) -> Iterator[str]:
        ends = [run.end() for run in _JIEBA_RUN.finditer(text)]
        for start, end in zip([0, *ends], [*ends, len(text)], strict=True):
            yield from self._jieba.cut(text[start:end])


def make_tokenizer(
    name: TokenizerName, language: str, diacritics: Diacritics = "keep", split_dashes: bool = False
) -> Tokenizer:
    """Return a tokenizer as its authors made it, for a short code of a language, such as `en`.

    Models of format 1 and from elsewhere were trained with these. New ones use `lossless`.
    """
    kinds: dict[str, Callable[[], Tokenizer]] = {
        "none": Tokenizer,
        "moses": lambda: Moses(language, split_dashes),
        "jieba": Jieba,
    }
    tokenizer = kinds[name]()
    tokenizer.letters = respelling(language, diacritics)
    return tokenizer


def respelling(language: str, diacritics: Diacritics) -> dict[int, int] | None:
    """Return the table for `str.translate` that gives Romanian one kind of diacritics."""
    return _ROMANIAN.get(diacritics) if language == "ro" else None


def detokenizer(language: str) -> Callable[[str], str]:
    """Return a function that undoes Moses's tokenization and escapes, and Chinese word spaces."""
    moses = Moses(primary(language))
    if primary(language) in ("zh", "yue", "ja"):
        return lambda words: _SPACE_BESIDE_CJK.sub("", moses.join(words, unescape=True))
    return lambda words: moses.join(words, unescape=True)
