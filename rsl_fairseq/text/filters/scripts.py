"""The scripts in which words and lines are written."""

import unicodedata
from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.sparse import csr_array

from rsl_fairseq.text.filters.words import Mask

_WRITTEN_WITH_HAN = "Cjk", "Hiragana", "Katakana", "Ideographic", "Bopomofo"
_MIN_SHARE = 0.03  # of the lines, from which a script is more than that of a few names


class Scripts:
    """The script of each word of a vocabulary, and of most words in each of the `lines`."""

    def __init__(self, vocabulary: Sequence[str], lines: csr_array) -> None:
        # The second letter counts where the first belongs to no script, as a glottal stop does not.
        found = [_script(token[0]) or _script(token[:2][-1]) for token in vocabulary]
        self.names, numbers = np.unique(["", *found], return_inverse=True)
        self._of_words = numbers[1:]
        votes = np.eye(len(self.names), dtype=np.float32)[self._of_words]
        votes[:, 0] = 0  # The first name, "", then wins only where a line has no word.
        self._of_lines = (lines @ votes).argmax(1)

    def of_lines(self) -> list[str]:
        """Return each line's script, such as `Latin`, or "" if it has none."""
        return list(self.names[self._of_lines].tolist())

    def usual_words(self, chosen: Mask) -> Mask:
        """Return which words are in a script in which some of the `chosen` lines are written."""
        lines = np.bincount(self._of_lines[chosen], minlength=len(self.names))
        return np.asarray((lines >= _MIN_SHARE * lines[1:].sum())[self._of_words])


@cache
def _script(character: str) -> str:
    """Unicode's name of a letter begins with its script."""
    name = unicodedata.name(unicodedata.normalize("NFKC", character)[0], "unknown")
    script = name.replace("-", " ").split()[0].title()
    if not character.isalpha() or script == "Modifier":
        return ""
    return "CJK" if script in _WRITTEN_WITH_HAN else script
