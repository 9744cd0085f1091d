"""Recognising text that another pipeline has tokenized or split into subwords, and undoing that."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

from rsl_fairseq.text.language.forms import composed, tidy
from rsl_fairseq.text.language.tokenizers import detokenizer
from rsl_fairseq.text.readers.lines import Row
from rsl_fairseq.text.segmented import with_subwords
from rsl_fairseq.text.subwords import join_pieces

FIRST_LINES = 1000
UNKNOWN = "\ufffd"  # Stands in raw text for an `<unk>` among subwords. No translation matches it.
_TOKENIZED = re.compile(
    r"\w [.,]( |$)| @-@ | &(apos|quot|amp);|^&quot; "
    r"|[\u4e00-\u9fff] [\u4e00-\u9fff]{1,4} [\u3000-\u9fff]"
)
_BPE_MARK = re.compile(r"[^\s@]@@ (?=\S)")


def looks_tokenized(rows: Sequence[Row]) -> bool:
    """Return whether over a quarter of the rows have Moses's spaces or escapes."""
    return 4 * sum(any(map(_TOKENIZED.search, row)) for row in rows) > len(rows)


def restored(
    rows: Iterable[Row],
    languages: Sequence[str],
    segmented: bool | None,
    tokenized: bool | None,
    keep_subwords: bool = False,
) -> Iterator[Row]:
    """Yield the rows as raw text in Unicode's composed form, without subword marks and detokenized.

    The first lines decide on a setting that is None. Text is then detokenized only if it had
    subword marks, since spaces before punctuation alone may be a language's own habit. With
    `keep_subwords`, the lines of a side that has such marks are `Segmented`.
    """
    rest = iter(rows)
    first = list(islice(rest, FIRST_LINES))
    top = [row for row in first if any(row)]
    joiners = [str, str] if segmented is False else _joiners(top, bool(segmented))
    if tokenized is None and joiners != [str, str]:
        tokenized = looks_tokenized(list(_applied(joiners, top)))

    def restorer(side: int) -> Callable[[str], str]:
        join, detokenize = joiners[side], detokenizer(languages[-side]) if tokenized else str
        marked = (
            segmented or join is _without_pieces or _BPE_MARK.search("\n".join(_side(top, side)))
        )
        if keep_subwords and join is not str and marked:
            return lambda line: with_subwords(composed(detokenize(join(line))), line)
        if join is str and not tokenized:
            return composed
        return lambda line: composed(detokenize(join(line)))

    yield from _applied([restorer(0), restorer(1)], chain(first, rest))


def _applied(changes: Sequence[Callable[[str], str]], rows: Iterable[Row]) -> Iterator[Row]:
    return ((changes[0](row[0]), *map(changes[1], row[1:])) for row in rows)


def _side(rows: Iterable[Row], side: int) -> list[str]:
    return [line for row in rows for line in (row[1:] if side else row[:1]) if line]


def _joiners(top: Sequence[Row], certain: bool) -> list[Callable[[str], str]]:
    """For the source and for the targets. `str` changes nothing."""
    marks = [len(_BPE_MARK.findall("\n".join(row))) for row in top]
    marked = sum(map(bool, marks))
    # Raw text has a stray @@ in one line of thousands.
    bpe = certain or (sum(marks) > 1 and marked >= max(min(2, len(top)), len(top) / 20))
    other = _without_bpe if bpe else str
    return [_without_pieces if _in_pieces(_side(top, side)) else other for side in (0, 1)]


def _in_pieces(lines: Sequence[str]) -> bool:
    return sum(line.startswith("▁") for line in lines) > 0.9 * len(lines)


def _without_bpe(line: str) -> str:
    return tidy(re.sub(r"(?<=\S)@@( |$)", "", line.replace("<unk>", UNKNOWN)))


def _without_pieces(line: str) -> str:
    return tidy(join_pieces(line.replace("<unk>", UNKNOWN)))
