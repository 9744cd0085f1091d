"""XML files with both languages: TMX, and WMT's format since 2021. They are streamed."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from lxml import etree

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.language.codes import matching
from rsl_fairseq.text.readers.lines import LONGEST_LINE, Row, opened, tidy

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_NATIVE_CODE = {"bpt", "ept", "it", "ph", "ut"}  # What these hold is formatting, not text.


def read_tmx(path: Path, languages: Sequence[str]) -> Iterator[Row]:
    """A unit that lacks a language has an empty side."""
    seen: set[str] = set()
    for unit in _elements(path, "tu"):
        variants = _by_language(unit, "tuv", seen)
        sides = (_choose(path, unit, variants, language) for language in languages)
        yield tuple(_text(path, each[0].find("{*}seg")) if each else "" for each in sides)
    _check_languages(path, languages, seen)


def read_wmt_xml(path: Path, languages: Sequence[str]) -> Iterator[Row]:
    """The source, then each translator's reference. Rows differ in length if documents do."""
    seen: set[str] = set()
    for document in _elements(path, "doc"):
        texts = _by_language(document, "src", seen)
        for code, references in _by_language(document, "ref", seen).items():
            texts.setdefault(code, []).extend(references)
        sources, references = (
            [
                {seg.get("id"): _text(path, seg) for seg in text.iter("{*}seg")}
                for text in _choose(path, document, texts, language)
            ]
            or [{}]
            for language in languages
        )
        for number in sources[0] or references[0]:
            yield tuple(side.get(number, "") for side in (sources[0], *references))
    _check_languages(path, languages, seen)


def _elements(path: Path, name: str) -> Iterator[Any]:
    """No DTD or other file is fetched, and libxml2 limits depth and the growth of entities."""
    with opened(path) as file:
        try:
            for _, element in etree.iterparse(file, tag=f"{{*}}{name}", resolve_entities=False):
                yield element
                element.clear()
                while element.getprevious() is not None:
                    del element.getparent()[0]
        except etree.XMLSyntaxError as error:
            raise UserError(f"{path} cannot be read as XML: {error.msg}") from None


def _by_language(parent: Any, name: str, seen: set[str]) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {}
    for child in parent.iterfind(f"{{*}}{name}"):
        found.setdefault((child.get(_XML_LANG) or child.get("lang") or "").lower(), []).append(
            child
        )
    seen.update(found)
    return found


def _choose(path: Path, parent: Any, found: dict[str, list[Any]], language: str) -> list[Any]:
    if len(codes := matching(language, found)) > 1:
        raise UserError(
            f"{path}, line {parent.sourceline:,} has both {' and '.join(codes)}."
            f" Name one of them as the language, in place of {language}."
        )
    return found[codes[0]] if codes else []


def _text(path: Path, segment: Any) -> str:
    def pieces(element: Any) -> Iterator[str]:
        yield element.text or ""
        for child in element:
            if child.tag is etree.Entity:
                raise UserError(
                    f"{path}, line {element.sourceline:,} uses the entity {child.text}, which is"
                    " not expanded. Expand it first, for example with xmllint --noent."
                )
            if isinstance(child.tag, str) and etree.QName(child).localname not in _NATIVE_CODE:
                yield from pieces(child)
            yield child.tail or ""

    text = "" if segment is None else tidy("".join(pieces(segment)))
    if len(text) > LONGEST_LINE:
        raise UserError(f"{path}, line {segment.sourceline:,}: over {LONGEST_LINE:,} characters.")
    return text


def _check_languages(path: Path, languages: Sequence[str], seen: set[str]) -> None:
    for language in languages:
        if not matching(language, seen):
            hint = "For a file with one language, give the other side's file too."
            raise UserError(
                f"{path} has no text in {language}. "
                + (f"It has {', '.join(sorted(seen))}." if seen else hint)
            )
