"""Splitting text into words, and joining them again."""

import logging
from typing import Literal

TokenizerName = Literal["none", "moses", "jieba"]


class Tokenizer:
    """Leaves text as it is."""

    def split(self, text: str) -> str:
        return text

    def join(self, words: str) -> str:
        return words


class Moses(Tokenizer):
    """Without punctuation normalisation, which would change what a model can be scored against."""

    def __init__(self, language: str) -> None:
        from sacremoses import MosesDetokenizer, MosesTokenizer

        self._tokenizer, self._detokenizer = MosesTokenizer(language), MosesDetokenizer(language)

    def split(self, text: str) -> str:
        return " ".join(self._tokenizer.tokenize(text, escape=False))

    def join(self, words: str) -> str:
        return str(self._detokenizer.detokenize(words.split(), unescape=False))


class Jieba(Tokenizer):
    """Chinese words. The text's own spaces become a word, so that joining restores them."""

    _SPACE = "␣"

    def __init__(self) -> None:
        import jieba

        jieba.setLogLevel(logging.WARNING)
        self._cut = jieba.cut

    def split(self, text: str) -> str:
        return " ".join(word.replace(" ", self._SPACE) for word in self._cut(text))

    def join(self, words: str) -> str:
        return words.replace(" ", "").replace(self._SPACE, " ")


def make_tokenizer(name: TokenizerName, language: str) -> Tokenizer:
    if name == "moses":
        return Moses(language.replace("_", "-").split("-")[0].lower())
    return Jieba() if name == "jieba" else Tokenizer()
