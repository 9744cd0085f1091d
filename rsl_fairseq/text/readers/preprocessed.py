"""Recognising text that another pipeline has tokenized or split into subwords, and undoing that."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

from rsl_fairseq.text.language.tokenizers import detokenizer
from rsl_fairseq.text.readers.lines import Row, tidy

FIRST_LINES = 1000
_TOKENIZED = re.compile(
    r"\w [.,]( |$)| @-@ | &(apos|quot|amp);|^&quot; "
    r"|[\u4e00-\u9fff] [\u4e00-\u9fff]{1,4} [\u3000-\u9fff]"
)
_BPE_MARK = re.compile(r"[^\s@]@@ (?=\S)")


def looks_tokenized(rows: Sequence[Row]) -> bool:
    """Return whether over a quarter of the rows have Moses's spaces or escapes."""
    return 4 * sum(any(map(_TOKENIZED.search, row)) for row in rows) > len(rows)


def restored(
    rows: Iterable[Row], languages: Sequence[str], segmented: bool | None, tokenized: bool | None
) -> Iterator[Row]:
    """Yield the rows as raw text, without subword marks and detokenized.

    The first lines decide on a setting that is None. Text is then detokenized only if it had
    subword marks, since spaces before punctuation alone may be a language's own habit.
    """
    rest = iter(rows)
    first = list(islice(rest, FIRST_LINES))
    top, rest = [row for row in first if any(row)], chain(first, rest)
    joiners = [] if segmented is False else _joiners(top, bool(segmented))
    if any(each is not str for each in joiners):
        top, rest = list(_applied(joiners, top)), _applied(joiners, rest)
        tokenized = looks_tokenized(top) if tokenized is None else tokenized
    if tokenized:
        rest = _applied([detokenizer(languages[side]) for side in (0, -1)], rest)
    yield from rest


def _applied(changes: Sequence[Callable[[str], str]], rows: Iterable[Row]) -> Iterator[Row]:
    return ((changes[0](row[0]), *map(changes[1], row[1:])) for row in rows)


def _joiners(top: Sequence[Row], certain: bool) -> list[Callable[[str], str]]:
    """For the source and for the targets. `str` changes nothing."""
    sides = [row[0] for row in top if row[0]], [line for row in top for line in row[1:] if line]
    marks = [len(_BPE_MARK.findall("\n".join(row))) for row in top]
    marked = sum(map(bool, marks))
    # Raw text has a stray @@ in one line of thousands.
    bpe = certain or (sum(marks) > 1 and marked >= max(min(2, len(top)), len(top) / 20))
    other = _without_bpe if bpe else str
    return [_without_pieces if _in_pieces(lines) else other for lines in sides]


def _in_pieces(lines: Sequence[str]) -> bool:
    return sum(line.startswith("▁") for line in lines) > 0.9 * len(lines)


def _without_bpe(line: str) -> str:
    return tidy(re.sub(r"(?<=\S)@@( |$)", "", line))


def _without_pieces(line: str) -> str:
    return tidy(line.replace(" ", "").replace("▁", " "))
