"""Finding pairs whose target is the source, left untranslated."""

from collections.abc import Sequence

import numpy as np

from rsl_fairseq.text.filters.words import Bags, Mask, is_word, tokens

_SAME_WORDS = 0.8  # of each side's words, so that a changed word or sign hides no copy
_MIN_PAIRS = 3  # that have a word, before the corpus can say whether it is translated
_SHORT = 2  # words
_LONGEST_NAME = 6  # words


class CopyFilter:
    """Keeps a copy if most of its words rightly stay the same, as names and loanwords do.

    The other pairs of the corpus show which words stay. A word that they lack stays if it has a
    capital in a line that is short enough for a name, or if the line is very short.
    """

    def __init__(self, bags: Bags) -> None:
        translated = (~_are_copies(bags)).astype(float)
        on_both = translated @ bags.shared()
        on_either = translated @ (bags.sides[0] + bags.sides[1]) - on_both
        self._stays = {
            bags.vocabulary[at]: bool(2 * on_both[at] >= on_either[at])
            for at in np.flatnonzero(on_either >= _MIN_PAIRS)
        }

    def judge(self, rows: Sequence[Sequence[str]], bags: Bags) -> Mask:
        """Return which pairs are copies that should have been translated."""
        copies = _are_copies(bags)
        for at in np.flatnonzero(copies).tolist():
            copies[at] = not self._may_stay(rows[at][0])
        return copies

    def _may_stay(self, line: str) -> bool:
        # Addresses, file names and placeholders are no words: they have a sign or a digit inside.
        plain = (part for part in line.split() if not _is_code(part))
        words = list(filter(is_word, tokens(" ".join(plain))))
        staying = sum(self._word_stays(word, len(words)) for word in words)
        return not words or 2 * staying > len(words)

    def _word_stays(self, word: str, words_in_line: int) -> bool:
        is_name = word != word.lower() and words_in_line <= _LONGEST_NAME
        return self._stays.get(word.lower(), is_name or words_in_line <= _SHORT)


def _is_code(part: str) -> bool:
    inner = part.strip(".,:;!?()\"'")
    return part.isascii() and any(sign in inner for sign in "./@_%{}$\\0123456789")


def _are_copies(bags: Bags) -> Mask:
    is_letters = bags.words().astype(np.float32)
    words = np.maximum(*(side @ is_letters for side in bags.sides))
    return np.asarray((words > 0) & (bags.shared() @ is_letters >= _SAME_WORDS * words))
