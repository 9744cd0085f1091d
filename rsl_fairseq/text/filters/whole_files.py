"""Finding a whole file that is in the wrong language, or on the wrong side."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from rsl_fairseq.text.filters.judge import MIN_PAIRS, Rows
from rsl_fairseq.text.filters.languages import Words
from rsl_fairseq.text.filters.words import Bags, Scores, is_word, tokens
from rsl_fairseq.text.language.codes import language_of, primary
from rsl_fairseq.text.readers.corpus import Corpus

_COMPARED = 2000  # lines of each text
_MIN_LINES = 100
# Of `_likeness`, which is 0.2 to 0.9 within a language and mostly below -0.3 between two.
_UNLIKE, _LEAD = -0.25, 0.3
_IDENTIFIED = 200  # lines of each side
_MIN_WORDS = 300  # different ones in those lines. Text from a few templates misleads an identifier.
_MOST, _HARDLY_ANY = 0.8, 0.02  # of the lines
_CLOSE_LANGUAGES = 25  # in CLDR's distance, as Malay and Indonesian are. Identifiers mix those up.
_SECOND_SCRIPT = 0.02  # of the lines


def unlike_dev(corpus: Corpus, rows: Rows, sides: Sequence[int], dev: Corpus, pairs: Rows) -> str:
    """Return what is wrong, if a sample of a corpus is not in the languages of dev's `pairs`."""
    if min(len(rows), len(pairs)) < _MIN_LINES:
        return ""
    likeness = _likeness(rows[:_COMPARED], pairs[:_COMPARED], len(sides))
    own = [likeness[at, side] for at, side in enumerate(sides)]
    other = [likeness[at, 1 - side] for at, side in enumerate(sides)]
    if len(sides) == 2 and np.mean(other) > np.mean(own) + _LEAD and min(other) > _UNLIKE:
        return (
            f"The sides of {names(corpus)} are the other way round than those of the dev set,"
            f" {names(dev)}. The source must be {dev.languages[0]} in both."
        )
    for at, side in enumerate(sides):
        found = f"{_file(corpus, at)} is given as {dev.languages[side]}, but"
        if other[at] > max(own[at] + _LEAD, 0):
            wrong = dev.languages[1 - side]
            return f"{found} reads like the dev set's {wrong}, in {_file(dev, 1 - side)}."
        if own[at] < _UNLIKE:
            return (
                f"{found} is not in the language or the script of the dev set's"
                f" {dev.languages[side]}, in {_file(dev, side)}."
            )
    return ""


def misnamed(corpus: Corpus, pairs: Rows) -> str:
    """Return what is wrong, if a language identifier contradicts a bitext's language codes.

    Nothing in a corpus can show that all its files are swapped. The identifier is believed only
    about a language that it knows.
    """
    sides = [[pair[side][:500] for pair in pairs[:_IDENTIFIED]] for side in (0, 1)]
    words = max(len({x for line in lines for x in tokens(line) if is_word(x)}) for lines in sides)
    if len(pairs) < MIN_PAIRS or words < _MIN_WORDS:
        return ""
    import py3langid

    known = {primary(code) for code, _ in py3langid.rank("")}
    votes = [Counter(primary(py3langid.classify(x)[0]) for x in lines) for lines in sides]
    for side, code in enumerate(corpus.languages):
        given, ((found, count),) = primary(code), votes[side].most_common(1)
        if given not in known or votes[side][given] > _HARDLY_ANY * _IDENTIFIED:
            continue
        if votes[1 - side][given] > _IDENTIFIED / 2 and not _are_close(*corpus.languages):
            return (
                f"The sides of {names(corpus)} seem to be swapped: {_file(corpus, 1 - side)} is"
                f" given as {corpus.languages[1 - side]}, but reads like {code}."
            )
        if count > _MOST * _IDENTIFIED and not _are_close(given, found):
            return f"{_file(corpus, side)} is given as {code}, but reads like {found}."
    return ""


def script_notes(corpus: Corpus, rows: Rows, total: int) -> list[str]:
    """Return a note for each side that is in several scripts, from a sample of `total` rows."""
    if len(rows) < _MIN_LINES:
        return []
    notes = []
    for side, scripts in enumerate(Words(Bags.of(rows)).scripts):
        counts = Counter(filter(None, scripts.of_lines())).most_common()
        frequent = [(name, count) for name, count in counts if count >= _SECOND_SCRIPT * len(rows)]
        if len(frequent) > 1:
            about = "about " if total > len(rows) else ""
            parts = (f"{about}{count * total // len(rows):,} in {name}" for name, count in frequent)
            notes.append(
                f"Note: {_file(corpus, side)} has lines in several scripts: {', '.join(parts)}. A"
                " model that trains on a mix of scripts writes a mix. If they are one language,"
                " convert them to one script."
            )
    return notes


def names(corpus: Corpus) -> str:
    """Return a corpus's files, for a message."""
    return " and ".join(map(str, corpus.files[:2]))


def _file(corpus: Corpus, side: int) -> str:
    if len(corpus.files) < len(corpus.languages):
        return f"{corpus.files[0]} (its {('source', 'target')[side]} side)"
    return str(corpus.files[side])


def _are_close(one: str, other: str) -> bool:
    first, second = language_of(one), language_of(other)
    return bool(first and second and first.distance(second) <= _CLOSE_LANGUAGES)


def _likeness(rows: Rows, pairs: Rows, sides: int) -> Scores:
    """For each side of `rows` and each of `pairs`, how well a model of one fits the other."""
    texts = [[row[side] for row in rows] for side in range(sides)]
    texts += [[pair[side] for pair in pairs] for side in (0, 1)]
    words = Words(Bags.of([(line,) for text in texts for line in text]))
    masks = np.repeat(np.eye(len(texts), dtype=bool), list(map(len, texts)), 1)
    scores = (words.typicality(0, words.counts(0, mask)) for mask in masks)
    fits = np.array([[np.median(each[mask]) for mask in masks] for each in scores])
    return np.asarray((fits + fits.T)[:sides, sides:] / 2)
