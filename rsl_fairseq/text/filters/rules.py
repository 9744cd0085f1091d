"""The filters and the repair that need nothing but the row itself."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import regex
from lxml.html.defs import tags

from rsl_fairseq.text.language.forms import composed, tidy
from rsl_fairseq.text.segmented import Segmented

Row = TypeVar("Row", bound=Sequence[str])
Number = tuple[str, list[str]]  # its digits as a whole, and in the groups that its separators make

# UTF-8 that is read a byte at a time gives two such characters in a row. Its byte A0 is a no-break
# space, which has become a plain one, or has gone from the end of the line.
_MAYBE_MOJIBAKE = re.compile(r"[^\x00-\x7f]{2}|[ÂÃ](?: |$)")
# ftfy restores that byte in letters of two bytes, but not in those of three, such as `你`.
_LOST_A0 = re.compile(r"(?<=[à-í][^\x00-\x7fÀ-ÿ]) |(?<=[à-í]) (?=[^\x00-\x7fÀ-ÿ])")
_NUMBER = re.compile(r"\d+(?:[.,:'’ ٫٬]\d+)*")
_DIGITS = re.compile(r"\d+")
# `<s>` and `</s>` are more often a model's symbols than HTML.
_ELEMENTS = "|".join(sorted((tags | {"main", "svg", "!doctype"}) - {"s"}))
_TAG = re.compile(rf"<(/?(?:{_ELEMENTS})(?=[\s/>])|!--)[^<>]{{0,2000}}>", re.IGNORECASE)
_CODE = re.compile(r"\{[^{}]{0,500}; ?\}|\bfunction ?\w{0,50} ?\([^()]{0,200}\) ?\{")
_LETTER_OR_DIGIT = regex.compile(r"[\p{L}\p{N}]")
_RANGE = "<range>"
_MAX_REPAIRED = 10_000  # characters. Training leaves out longer lines anyway.


def repaired(line: str) -> str:
    """Return the line as it was before UTF-8 was read in another encoding: `fÃ¼r` is `für`."""
    if line.isascii() or isinstance(line, Segmented) or not _MAYBE_MOJIBAKE.search(line):
        return line
    if len(line) > _MAX_REPAIRED:
        return line
    import ftfy.badness

    if not ftfy.badness.is_bad(spaced := f"{line} "):
        return line
    for reading in (_LOST_A0.sub("\xa0", spaced), spaced):
        if (fixed := ftfy.fix_encoding(reading)) != reading:
            return composed(tidy(fixed))
    return line


def numbers_disagree(source: str, target: str) -> bool:
    """Return whether each side has a number that the other lacks.

    A number on one side alone may be a word on the other. Separators, the script of the digits and
    zeros at either end do not count, since `1.5 million` is `150万`. An hour may be on either
    clock, and a year without its century.
    """
    if not (_DIGITS.search(source) and _DIGITS.search(target)):
        return False
    ours, theirs = _numbers(source), _numbers(target)
    only_ours, only_theirs = _unmatched(ours, theirs), _unmatched(theirs, ours)
    if len(only_ours) == len(ours) and len(only_theirs) == len(theirs):
        return True
    # Where other numbers agree, two of unlike size are rather a page number and a day, say.
    return not set(map(len, only_ours)).isdisjoint(map(len, only_theirs))


def is_markup(row: Sequence[str]) -> bool:
    """Return whether a row is code or markup rather than text.

    A pair may have HTML tags if both sides have the same ones and are mostly text, and may be
    without letters and digits if both sides are.
    """
    has_text = [bool(_LETTER_OR_DIGIT.search(line)) for line in row]
    if not all(has_text):
        return len(row) == 1 or any(has_text)
    if any("{" in line and _CODE.search(line) for line in row):
        return True
    if not any("<" in line and _TAG.search(line) for line in row):
        return False
    found = [Counter(name.lower() for name in _TAG.findall(line)) for line in row]
    is_mostly_tags = any(2 * len(_TAG.sub("", line)) < len(line) for line in row)
    return len(row) == 1 or found[0] != found[1] or is_mostly_tags


def with_verse_ranges(rows: Iterable[Row]) -> Iterator[tuple[Row, bool]]:
    """Yield each row, and whether it is part of a range of verses that cannot be aligned.

    A Bible export puts the text of several verses on the first one's line, and `<range>` on the
    lines of the others. That first line is a true pair only if the other side has the same range.
    """
    waiting: list[Row] = []  # the row before, if a range may yet follow it
    markers: list[Row] = []
    for row in rows:
        if _RANGE in row:
            markers.append(row)
            continue
        yield from _range(waiting, markers)
        waiting, markers = [row], []
    yield from _range(waiting, markers)


def _range(first: Sequence[Row], markers: Sequence[Row]) -> list[tuple[Row, bool]]:
    is_unequal = any(set(row) != {_RANGE} for row in markers)
    return [(row, is_unequal) for row in first] + [(row, True) for row in markers]


def _numbers(line: str) -> list[Number]:
    found = []
    for number in _NUMBER.findall(line):
        groups = ["".join(str(unicodedata.decimal(x)) for x in y) for y in _DIGITS.findall(number)]
        found.append(("".join(groups), groups))
    return found


def _unmatched(ours: Sequence[Number], theirs: Sequence[Number]) -> list[str]:
    known = {""}.union(*(_readings(x) for whole, groups in theirs for x in (whole, *groups)))
    return [
        whole
        for whole, groups in ours
        if whole.strip("0") not in known and any(x.strip("0") not in known for x in groups)
    ]


def _readings(digits: str) -> set[str]:
    if len(digits) == 4 and digits[0] in "12":  # a year, which may be shortened
        return {digits.strip("0"), digits[2:].strip("0")}
    if len(digits) > 2 or int(digits) > 24:
        return {digits.strip("0")}
    hour = int(digits)
    return {str(each).strip("0") for each in (hour, hour + 12 if hour <= 12 else hour - 12)}
