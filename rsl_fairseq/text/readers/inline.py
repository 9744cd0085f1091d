"""The text of a segment in TMX or XLIFF, without its inline codes and its deleted words."""

import html
import re
from collections.abc import Iterator, Mapping
from typing import Any

import regex
from lxml import etree

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.language.forms import tidy
from rsl_fairseq.text.readers.lines import LONGEST_LINE, Source

_PLACEHOLDERS = {"ph", "x"}
_OPENING, _CLOSING = {"bpt", "bx", "sc", "sm"}, {"ept", "ex", "ec", "em"}
_CODES = {"it", "ut", "cp", *_PLACEHOLDERS, *_OPENING, *_CLOSING}  # Their content is not text.
_KINDS = "type", "ctype", "mtype", "subType", "tctype"
_EQUIVALENTS = "equiv-text", "equiv", "disp"


def _named(names: str) -> re.Pattern[str]:
    """Match a name as a tag (`<w:tab/>`), an RTF or C escape (`\\tab`), or a kind (`x-tab`)."""
    return re.compile(rf"(<[/?]?([\w-]+:)?|\\|\|([\w-]*[-:])?)({names})(?![a-z:-])", re.IGNORECASE)


_BREAK = _named(
    "br|lb|pb|cb|cr|lf|tab|ptab|par|line|cell|nbsp|space|(line|page|column)?-?break|new-?line"
    r"|(soft|hard)-?return|p|div|li|t[dhr]|h[1-6]|(?<=\\)[nrt]|ch val=\"\s\""
)
_WITHIN_A_WORD = _named(
    r"[abiu]|em|strong|span|font|cf|su[bp]|bold|italic|underlined?|ins|wbr|shy|(?<=\\)-"
    r"|(soft|optional)-?hyphen|bookmark-?(start|end)?|prooferr"
)
_HYPHEN = _named(r"no(n-?)?break(ing)?-?hyphen|(?<=\\)_")
_DELETED = _named("del|delete|deleted|deletion")
_OPENS_A_DELETION = re.compile(r"<((?:w:)?(?:del|moveFrom))\b[^<>]*(?<!/)>(?!.*</\1>)", re.DOTALL)
_LONGEST_MARKUP = 2000  # Only so many characters of a code are searched.
_GAP = "\0"  # Stands for a placeholder of an unknown kind. XML cannot hold this character.
_SPACED = r"[[\p{L}\p{M}\p{N}]--[\p{lb=ID}\p{lb=CJ}\p{lb=SA}]]"  # of a script that has spaces
_BETWEEN_WORDS = regex.compile(rf"(?V1)(?<={_SPACED}[.,;:!?)]?)\x00++(?={_SPACED})")


def local_name(element: Any) -> str:
    """Return an element's name without its namespace. A comment's name is empty."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def attributes(element: Any) -> dict[str, str]:
    """Return an element's attributes by their names without namespaces."""
    return {name.rpartition("}")[2]: value for name, value in element.items()}


def is_protected(element: Any) -> bool:
    """Return whether an inline element marks text that is not to be translated."""
    return bool(element.get("translate") == "no" or element.get("mtype") == "protected")


def segment_text(
    path: Source, segment: Any, originals: Mapping[str, str] = {}, protected: bool = True
) -> str:
    """Return the text that a reader of the document would see.

    `originals` has the original markup of codes that only refer to it, by id. If `protected` is
    false, text that is marked as not to be translated is left out.
    """
    if segment is None:
        return ""
    text = "".join(_pieces(path, segment, originals, protected))
    if _GAP in text:
        text = _BETWEEN_WORDS.sub(" ", text).replace(_GAP, "")
    if len(text := tidy(text)) > LONGEST_LINE:
        raise UserError(f"{path}, line {segment.sourceline:,}: over {LONGEST_LINE:,} characters.")
    return text


def _pieces(
    path: Source, element: Any, originals: Mapping[str, str], protected: bool
) -> Iterator[str]:
    yield element.text or ""
    left_out: str | None = None  # the id of the code that opened a span which is left out
    for child in element:
        if child.tag is etree.Entity:
            raise UserError(
                f"{path}, line {element.sourceline:,} uses the entity {child.text}, which is"
                " not expanded. Expand it first, for example with xmllint --noent."
            )
        name = local_name(child)
        given = attributes(child) if name else {}
        span = next((given[key] for key in ("startRef", "i", "rid", "id") if key in given), "")
        if left_out is not None:
            if name not in _CLOSING or span != left_out:
                continue
            left_out = None
        elif name:
            markup = _original(child, given, originals)[:_LONGEST_MARKUP]
            kinds = "|".join(["", name, *(given.get(key, "") for key in _KINDS)])
            is_deleted = _DELETED.search(kinds) or _OPENS_A_DELETION.search(markup)
            description = html.unescape(markup) + kinds
            if is_deleted or (not protected and is_protected(child)):
                left_out = span if name in _OPENING else None
            elif name in _CODES:
                yield _stand_in(name, markup, description)
            else:
                edge = " " if _BREAK.search(description) else ""
                yield from (edge, *_pieces(path, child, originals, protected), edge)
        if left_out is None:
            yield child.tail or ""


def _original(code: Any, given: Mapping[str, str], originals: Mapping[str, str]) -> str:
    """Return the markup or the character of the original document that a code stands for."""
    if re.fullmatch("[0-9A-Fa-f]{1,4}", given.get("hex", "")):
        return chr(int(given["hex"], 16))
    found = [
        code.text if local_name(code) in _CODES else "",
        *(originals.get(given.get(key, "")) for key in ("dataRef", "dataRefStart")),
        originals.get(given.get("id", "")) if local_name(code) in ("x", "g") else "",
        *map(given.get, _EQUIVALENTS),
    ]
    return next(filter(None, found), "")


def _stand_in(name: str, markup: str, description: str) -> str:
    """Return the text that takes a code's place. `description` has its markup and its kinds."""
    character = html.unescape(markup)
    if character.isspace() or _BREAK.search(description):
        return " "
    if len(character) == 1:  # `&eacute;` is text, but a bare `&` marks a menu's shortcut key.
        return character if character != markup and character.isprintable() else ""
    if _HYPHEN.search(description):
        return "-"
    return _GAP if name in _PLACEHOLDERS and not _WITHIN_A_WORD.search(description) else ""
