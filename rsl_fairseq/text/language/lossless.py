"""Tokenizers whose `join` gives back exactly the text that `split` was given, in any script."""

import re
from collections.abc import Sequence
from functools import cached_property

from rsl_fairseq.text.language.tokenizers import (
    SPACE,
    Diacritics,
    Jieba,
    Moses,
    Tokenizer,
    TokenizerName,
    respelling,
)

JOINER = "￭"  # Stands where the text has no space, as in OpenNMT.
# Where the text itself has a character that we or SentencePiece use, it becomes ␛ and a digit.
_RESERVED = f"␛▁{SPACE}{JOINER}"
_TO_ESCAPE, _ESCAPED = re.compile(f"[{_RESERVED}]"), re.compile("␛([0-3])")
# Moses's own list of letters lacks most combining marks, and all of some scripts.
_NO_PART_OF_A_WORD = r"([^\p{L}\p{M}\p{Nd}\u00ad\u200c\u200d\s.'`,-])"
# Latin letters, with the punctuation and signs of English and German.
_ORDINARY = re.compile(r"[ -~\xa0-\u024f\u1e9e\u2010-\u2027\u2030-\u203a\u20a0-\u20bf™−]*")


class Spaces(Tokenizer):
    """Takes the words between the text's own spaces."""

    def join(self, words: str) -> str:
        return _unescaped(words)

    def _split(self, text: str) -> str:
        return _escaped(text)


class LosslessJieba(Jieba):
    """Chinese words, as `Jieba` splits them."""

    def join(self, words: str) -> str:
        return _unescaped(super().join(words))

    def _split(self, text: str) -> str:
        return " ".join(_escaped(word).replace(" ", SPACE) for word in self._words(text))


class LosslessMoses(Tokenizer):
    """Moses's words with their combining marks, and a sign wherever it would space them wrongly.

    `है।` becomes `है ￭।`, since Moses's detokenizer does not know the danda. Ordinary English and
    German get plain Moses, which was made for them, so that their subwords are the papers'.
    """

    def __init__(self, language: str) -> None:
        self._language, self._plain = language, Moses(language)

    def join(self, words: str) -> str:
        tokens: list[str] = []
        forced: dict[int, bool] = {}  # whether a space comes before the token of that number
        for part in re.findall(f"[{SPACE}{JOINER}]|[^ {SPACE}{JOINER}]+", words):
            if part in (SPACE, JOINER):
                forced[len(tokens)] = part == SPACE
            else:
                tokens.append(_unescaped(part))
        spaces = (forced.get(at, guess) for at, guess in enumerate(self._guessed(tokens)))
        pairs = zip(spaces, tokens, strict=True)
        return "".join(f" {token}" if space else token for space, token in pairs).strip(" ")

    def _split(self, text: str) -> str:
        if self._language in ("en", "de") and _ORDINARY.fullmatch(text):
            return self._plain.split(text)
        text = " ".join(text.split())
        tokens = self._keeping_marks.split(text).split()
        if (spaces := _spaces(text, tokens)) is None:  # Moses drops control characters.
            tokens = text.split()
            spaces = [at > 0 for at in range(len(tokens))]
        words = list(map(_escaped, tokens))
        for at, (space, guess) in enumerate(zip(spaces, self._guessed(tokens), strict=True)):
            if space != guess:
                # The sign goes with the punctuation, so that a word keeps its usual subwords.
                sign = SPACE if space else JOINER
                if tokens[at][0].isalnum():
                    words[at - 1] += sign
                else:
                    words[at] = sign + words[at]
        return " ".join(words)

    @cached_property
    def _keeping_marks(self) -> Moses:
        import regex

        moses = Moses(self._language)
        moses._tokenizer.PAD_NOT_ISALNUM = regex.compile(_NO_PART_OF_A_WORD), r" \1 "
        return moses

    def _guessed(self, tokens: Sequence[str]) -> list[bool]:
        """Whether Moses's detokenizer puts a space before each token."""
        guessed = _spaces(self._plain.join(" ".join(tokens)), tokens)
        return guessed or [at > 0 for at in range(len(tokens))]


def lossless_tokenizer(name: TokenizerName, language: str, diacritics: Diacritics) -> Tokenizer:
    """Return the tokenizer for new models, for a short code of a language, such as `en`."""
    tokenizer: Tokenizer
    if name == "moses":
        tokenizer = LosslessMoses(language)
    else:
        tokenizer = LosslessJieba() if name == "jieba" else Spaces()
    tokenizer.letters = respelling(language, diacritics)
    return tokenizer


def _spaces(text: str, tokens: Sequence[str]) -> list[bool] | None:
    """Whether a space comes before each token in `text`. None if they do not spell it."""
    found, at = [], 0
    for token in tokens:
        found.append(text.startswith(" ", at))
        if not text.startswith(token, at := at + found[-1]):
            return None
        at += len(token)
    return found if at == len(text) else None


def _escaped(text: str) -> str:
    return _TO_ESCAPE.sub(lambda match: f"␛{_RESERVED.index(match[0])}", text)


def _unescaped(text: str) -> str:
    return _ESCAPED.sub(lambda match: _RESERVED[int(match[1])], text)
