"""The script in which a line is written."""

import unicodedata
from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.sparse import csr_array

from rsl_fairseq.text.filters.words import is_word

_WRITTEN_WITH_HAN = "Cjk", "Hiragana", "Katakana", "Ideographic", "Bopomofo"


def main_scripts(vocabulary: Sequence[str], lines: csr_array) -> list[str]:
    """Return the script of most words of each line, such as `Latin`, or "" if it has none."""
    scripts = [_script(token[0]) if is_word(token) else "" for token in vocabulary]
    names, numbers = np.unique(["", *scripts], return_inverse=True)
    by_word = np.eye(len(names), dtype=np.float32)[numbers[1:]]
    by_word[:, 0] = 0  # The first name, "", then wins only where there is no word.
    return list(names[(lines @ by_word).argmax(1)].tolist())


@cache
def _script(letter: str) -> str:
    """Unicode's name of a letter begins with its script."""
    name = unicodedata.name(unicodedata.normalize("NFKC", letter)[0], "unknown")
    script = name.replace("-", " ").split()[0].title()
    return "CJK" if script in _WRITTEN_WITH_HAN else script
