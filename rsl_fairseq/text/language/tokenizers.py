"""Splitting text into words, and joining them again."""

import logging
from collections.abc import Callable
from typing import Literal

from rsl_fairseq.text.language.codes import primary

TokenizerName = Literal["none", "moses", "jieba"]
Diacritics = Literal["keep", "comma", "cedilla"]
_ROMANIAN = {"comma": str.maketrans("şţŞŢ", "șțȘȚ"), "cedilla": str.maketrans("șțȘȚ", "şţŞŢ")}


class Tokenizer:
    """Leaves the words as they are."""

    letters: dict[int, int] | None = None

    def split(self, text: str) -> str:
        return self._split(text.translate(self.letters) if self.letters else text)

    def join(self, words: str) -> str:
        return words

    def _split(self, text: str) -> str:
        return text


class Moses(Tokenizer):
    """Without punctuation normalisation, which would change what a model can be scored against."""

    def __init__(self, language: str, split_dashes: bool = False) -> None:
        from sacremoses import MosesDetokenizer, MosesTokenizer

        self._tokenizer, self._split_dashes = MosesTokenizer(primary(language)), split_dashes
        self._detokenizer = MosesDetokenizer(primary(language))

    def join(self, words: str, unescape: bool = False) -> str:
        return str(self._detokenizer.detokenize(words.split(), unescape=unescape))

    def _split(self, text: str) -> str:
        return " ".join(self._tokenizer.tokenize(text, self._split_dashes, escape=False))


class Jieba(Tokenizer):
    """Chinese words. The text's own spaces become a word, so that joining restores them."""

    _SPACE = "␣"

    def __init__(self) -> None:
        import jieba

        jieba.setLogLevel(logging.WARNING)
        self._cut = jieba.cut

    def join(self, words: str) -> str:
        return words.replace(" ", "").replace(self._SPACE, " ")

    def _split(self, text: str) -> str:
        return " ".join(word.replace(" ", self._SPACE) for word in self._cut(text))


def make_tokenizer(
    name: TokenizerName, language: str, diacritics: Diacritics = "keep", split_dashes: bool = False
) -> Tokenizer:
    kinds: dict[str, Callable[[], Tokenizer]] = {
        "none": Tokenizer,
        "moses": lambda: Moses(language, split_dashes),
        "jieba": Jieba,
    }
    tokenizer = kinds[name]()
    if primary(language) == "ro":
        tokenizer.letters = _ROMANIAN.get(diacritics)
    return tokenizer


def detokenizer(language: str) -> Callable[[str], str]:
    """Undoes Moses's tokenization and its escapes."""
    moses = Moses(language)
    return lambda words: moses.join(words, unescape=True)
