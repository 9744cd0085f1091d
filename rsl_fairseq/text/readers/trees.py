"""XML files with both languages: TMX, XLIFF, and WMT's format since 2021. They are streamed."""

from collections.abc import Iterator, Sequence
from typing import Any

from lxml import etree

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.language.codes import matching
from rsl_fairseq.text.language.forms import tidy
from rsl_fairseq.text.readers.headers import oriented
from rsl_fairseq.text.readers.inline import local_name, segment_text
from rsl_fairseq.text.readers.lines import Row, Source, opened
from rsl_fairseq.text.readers.xliff import unit_pairs

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"


def read_xml(path: Source, languages: Sequence[str]) -> Iterator[Row]:
    """Yield the pairs of an XML file, in the format that its root element shows."""
    root = next(_elements(path, event="start"))
    readers = {"tmx": read_tmx, "xliff": read_xliff}
    return readers.get(local_name(root), read_wmt_xml)(path, languages)


def read_tmx(path: Source, languages: Sequence[str]) -> Iterator[Row]:
    """Yield the pair in each translation unit. One that lacks a language has an empty side."""
    seen: set[str] = set()
    for unit in _elements(path, "tu"):
        variants = _by_language(unit, seen, "tuv")
        sides = _sides(path, unit, variants, languages)
        yield tuple(segment_text(path, each[0].find("{*}seg")) if each else "" for each in sides)
    _check_languages(path, languages, seen)


def read_xliff(path: Source, languages: Sequence[str]) -> Iterator[Row]:
    """Yield the pair in each segment of XLIFF 1.2 or 2. An untranslated one has an empty side."""
    seen: set[str] = set()
    tags: dict[str, str] = {}
    for unit in _elements(path, "trans-unit", "unit", "tag-defs"):
        if local_name(unit) == "tag-defs":  # Trados defines a file's codes in its header.
            tags = {tag.get("id"): tag[0].text or "" for tag in unit.iterfind("{*}tag") if len(tag)}
            continue
        for segment in unit.findall("{*}segment") or [unit]:
            stated = [
                _stated(segment.find("{*}source"), unit, "source-language", "srcLang"),
                _stated(segment.find("{*}target"), unit, "target-language", "trgLang"),
            ]
            if not stated[1]:  # XLIFF 1.2 need not name it.
                stated[1] = languages[0 if matching(languages[1], stated[:1]) else 1]
            seen.update(stated)
            for pair in unit_pairs(path, unit, segment, tags):
                yield tuple(oriented(pair, stated, languages))
    _check_languages(path, languages, seen)


def read_wmt_xml(path: Source, languages: Sequence[str]) -> Iterator[Row]:
    """Yield each source with the references that it has, one from each translator.

    Test suites and segments without a reference are left out, as sacreBLEU leaves them out.
    """
    seen: set[str] = set()
    for document in _elements(path, "doc"):
        texts = _by_language(document, seen, "src", "ref")
        sources, references = _sides(path, document, texts, languages)
        if "testsuite" in document.attrib or not sources:
            continue
        segments = list(sources[0].iter("{*}seg"))
        columns = [_beside(path, segments, each) for each in references]
        for segment, *row in zip(segments, *columns, strict=True):
            if any(row):
                yield segment_text(path, segment), *filter(None, row)
    _check_languages(path, languages, seen)


def _beside(path: Source, sources: Sequence[Any], reference: Any) -> list[str]:
    """A reference's text for each source: by id, or in order where ids are repeated or missing."""
    segments = list(reference.iter("{*}seg"))
    wanted, ids = ([each.get("id") for each in side] for side in (sources, segments))
    texts = [segment_text(path, each) for each in segments]
    if all(None not in each and len(set(each)) == len(each) for each in (wanted, ids)):
        by_id = dict(zip(ids, texts, strict=True))
        if by_id.keys() <= set(wanted) or by_id.keys() >= set(wanted):
            return [by_id.get(number, "") for number in wanted]
    elif len(texts) == len(sources) or not texts:
        return texts or [""] * len(sources)
    raise UserError(
        f"{path}, line {reference.sourceline:,}: the ids of these {len(texts):,} segments do not"
        f" match those of the other side's {len(sources):,}. Give each pair an id of its own."
    )


def _stated(side: Any, unit: Any, *attributes: str) -> str:
    own = None if side is None else side.get(_XML_LANG)
    inherited = (each.get(name) for each in unit.iterancestors() for name in attributes)
    return str(own or next(filter(None, inherited), ""))


def _elements(path: Source, *names: str, event: Any = "end") -> Iterator[Any]:
    """No DTD or other file is fetched, and libxml2 limits depth and the growth of entities."""
    tags = [f"{{*}}{name}" for name in names] or None
    with opened(path) as file:
        try:
            for _, element in etree.iterparse(file, (event,), tag=tags, resolve_entities=False):
                yield element
                element.clear()
                while element.getprevious() is not None and element.getparent() is not None:
                    del element.getparent()[0]
        except etree.XMLSyntaxError as error:
            raise UserError(f"{path} cannot be read as XML: {tidy(error.msg)[:300]}") from None


def _by_language(parent: Any, seen: set[str], *names: str) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {}
    for child in (each for name in names for each in parent.iterfind(f"{{*}}{name}")):
        code = child.get(_XML_LANG) or child.get("lang") or ""
        found.setdefault(code.lower(), []).append(child)
    seen.update(found)
    return found


def _sides(
    path: Source, parent: Any, found: dict[str, list[Any]], languages: Sequence[str]
) -> list[list[Any]]:
    codes = [matching(language, found) for language in languages]
    for language, each in zip(languages, codes, strict=True):
        if len(each) > 1:
            raise UserError(
                f"{path}, line {parent.sourceline:,} has both {' and '.join(each[:2])}."
                f" Name one of them as the language, in place of {language}."
            )
    # With `en` and `en-GB` as the pair, one text would otherwise be both sides.
    return [found[each[0]] if each and codes[0] != codes[1] else [] for each in codes]


def _check_languages(path: Source, languages: Sequence[str], seen: set[str]) -> None:
    for language in languages:
        if not matching(language, seen):
            hint = "For a file with one language, give the other side's file too."
            raise UserError(
                f"{path} has no text in {language}. "
                + (f"It has {', '.join(sorted(seen))[:500]}." if seen else hint)
            )
