"""Finding the two sides among the names of columns or keys."""

import re
from collections.abc import Sequence

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.language.codes import language_of, matching, primary
from rsl_fairseq.text.readers.lines import Source

_ROLES = (
    *(("source", "target"), ("src", "tgt"), ("src", "trg"), ("source", "translation")),
    *(("original", "translation"), ("text", "translation"), ("input", "output")),
)
_TEXT = "(?:text|sentence|segment|string)?s?"
_LANGUAGE = "(?:lang|language|locale|langcode|languagecode)"
_SOURCE = re.compile(f"(?:source|src|original){_TEXT}")
_TARGET = re.compile(f"(?:target|tgt|trg|translation){_TEXT}")
_REVISION = re.compile(
    r"(?<![a-z])(post.?edit(s|ed|ing)?|(mt)?pe|edit(ed)?|revis(ed|ions?)|review(ed|er's)?|"
    r"proofread|correct(ed|ions?)|final|approved|updated|new|human|gold|ref(erence)?)(?![a-z])"
)
_MACHINE = re.compile(r"(?<![a-z])(n?mt|machine)(?![a-z])", re.IGNORECASE)
_SENTENCE = re.compile(r"[^\W\d] [^\W\d]|[^\0-\x7f]")  # unlike `yes`, a key or a date
_OTHER_NAMES = {"id", "key", "context", "comment", "comments", "note", "notes", "mt", "score"}


def by_language(names: Sequence[str], languages: Sequence[str]) -> list[int]:
    """Return the place of the one name of each language, or nothing if either is not clear."""
    found = [matching(language, names) for language in languages]
    if all(len(each) == 1 for each in found) and found[0] != found[1]:
        return [names.index(each[0]) for each in found]
    return []


def by_role(names: Sequence[str]) -> list[int]:
    """Return the places of two names such as `source` and `target`, or `src_text`, `tgt_text`.

    Return nothing if several pairs of names fit, as in `source`, `text`, `translation`.
    """
    if [*names[:2], *names[3:]] == ["source", "label", "score"]:
        return [0, 1]  # A table of pseudo-labels, whose third column names their teachers.
    return _by_role(names, _TEXT)


def language_fields(names: Sequence[str]) -> list[int]:
    """Return the places of two names such as `src_lang` and `tgt_lang`, if there are any."""
    return _by_role(names, _LANGUAGE)


def by_name(names: Sequence[str], wanted: str) -> list[int]:
    """Return the places of a name that the user gave, in any case, or else of that language."""
    found = [wanted] if wanted in names else matching(wanted, names)
    return [place for place, name in enumerate(names) if name in found]


def place_of(path: Source, names: Sequence[str], column: str) -> int:
    """Return the place of one of the user's `columns`, which is a number from 1 or a name."""
    if column.isdecimal() and 0 < int(column) <= len(names):
        return int(column) - 1
    if len(places := by_name(names, column)) != 1:
        raise UserError(
            f"{path} has {'more than one' if places else 'no'} column {column}: its first line has"
            f" {len(names)}, {shown(names)}. `columns` are numbers from 1, or names in a header."
        )
    return places[0]


def oriented(texts: Sequence[str], stated: Sequence[str], languages: Sequence[str]) -> list[str]:
    """Return two texts, whose languages are `stated`, in the order of `languages`.

    Both are empty if the pair is of other languages.
    """
    return [texts[place] for place in by_language(stated, languages)] or ["", ""]


def is_header(cells: Sequence[str], languages: Sequence[str]) -> bool:
    """Return whether a row has two usual names of columns, such as `Source` and `Post-edit`."""
    usual = {
        _plain(cell)
        for cell in cells
        if _role(cell) or _plain(cell) in _OTHER_NAMES or _is_revision(cell, languages)
    }
    return len(usual) > 1


def casts_doubt(names: Sequence[str], languages: Sequence[str], is_skipped: bool) -> bool:
    """Return whether the first cells of two columns suggest that these are not source and target.

    `English`, `Englisch` is a pair of words, but `English`, `French` is a header. `is_skipped`
    means that the user has said that the row is a header.
    """
    first, second = map(_role, names)
    if first != second and (first == "target" or second == "source" or not is_skipped):
        return True
    named = {str(found.language) for found in map(language_of, names) if found}
    if len(named) == 1 and all(map(language_of, names)):
        return False
    well_known = sum(len(code) == 2 for code in named) == 2
    return well_known or any(matching(language, names) for language in languages)


def refuse_revision(
    path: Source,
    names: Sequence[str],
    columns: Sequence[Sequence[str]],
    chosen: Sequence[int],
    languages: Sequence[str],
) -> None:
    """Refuse a table with another column of sentences that may replace a `chosen` one.

    That is one such as `Post-edit` or `Target 2`, or any beside one such as `German (MT)`.
    """
    sides = [names[place] for place in chosen]
    has_mt = any(map(_MACHINE.search, sides)) and "mt" not in map(primary, languages)  # Maltese
    for place, (name, values) in enumerate(zip(names, columns, strict=False)):
        if place in chosen or not any(map(_SENTENCE.search, values)):
            continue
        is_numbered = _plain(name).rstrip("0123456789") in map(_plain, sides)
        if has_mt or is_numbered or _is_revision(name, languages):
            raise ambiguous(path, names, f"`{name}` may be another version of one side")


def ambiguous(path: Source, cells: Sequence[str], cause: str) -> UserError:
    """Return the error that asks for `columns`. `cells` are those of the table's first row."""
    return UserError(
        f"{path} is ambiguous: {cause}. It begins with {shown(cells)}. Set `columns` (--columns)"
        " to the source's and the target's, as names in the header or as numbers from 1. With"
        " numbers, `header: true` (--header) skips the first line."
    )


def shown(cells: Sequence[str]) -> str:
    """Return the start of a row, for a message."""
    return "`" + " | ".join(cell[:30] for cell in cells[:12]) + "`"


def _by_role(names: Sequence[str], ending: str) -> list[int]:
    plain = list(map(_plain, names))

    def places(role: str) -> list[int]:
        return [place for place, name in enumerate(plain) if re.fullmatch(role + ending, name)]

    found = [[x, y] for source, target in _ROLES for x in places(source) for y in places(target)]
    return found[0] if len(found) == 1 else []


def _role(name: str) -> str | None:
    if _SOURCE.fullmatch(_plain(name)):
        return "source"
    return "target" if _TARGET.fullmatch(_plain(name)) else None


def _is_revision(name: str, languages: Sequence[str]) -> bool:
    """`Final`, `Revised translation` and `de_pe` are revisions, but `Reviewed by` is not."""
    rest, count = _REVISION.subn("", name.lower())
    rest = rest.strip(" _-.()[]")
    of_a_side = _role(rest) or any(matching(language, [rest]) for language in languages)
    return bool(count and (of_a_side or re.fullmatch(f"{_TEXT}|mt|version", rest)))


def _plain(name: str) -> str:
    return re.sub(r"[\s_.-]", "", name.lower())
