"""Marked-up files with one language each: WMT's `.sgm`, IWSLT's XML and its `train.tags`.

They are often not well-formed, with a bare `&` or `<`, so an XML parser would damage them.
"""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple
from xml.sax.saxutils import unescape

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.language.forms import tidy
from rsl_fairseq.text.readers.lines import LONGEST_LINE, Row, Source

_TAG = re.compile(r"<(/?)(doc|seg|src|ref)(?=[\s/>]|$)([^<>]*)(>|\Z)", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""(?<!\w)(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"']*))""")
_ABOUT_A_TALK = re.compile(
    r"</?(doc|url|keywords|speaker|talkid|title|description|reviewer|translator|transcript)\b[^<>]*>"
)
_LONGEST_TAG, _MOST_SYSTEMS, _MOST_WAITING = 4096, 32, 2**26  # the last in characters


class Segment(NamedTuple):
    system: str  # A file of several references has a `sysid` for each.
    key: tuple[str, str]  # the document's id, and the segment's
    text: str


def without_talk_tags(lines: Iterable[str]) -> Iterator[str]:
    """Yield the lines of an IWSLT training file that are sentences."""
    return (line for line in lines if not _ABOUT_A_TALK.match(line))


def read_segments(path: Source, lines: Iterable[str], escaped: bool) -> Iterator[Segment]:
    """Yield each `<seg>` in the file's order. XML is `escaped`; WMT scores `.sgm` text as it is."""
    document: dict[str, str] = {}
    text: list[str] = []
    opened, length, key, seen = 0, 0, ("", ""), set[str]()
    for number, before, tag in _pieces(path, lines):
        name = tag[1] + tag[2].lower() if tag else ""
        if opened:
            text.append(before + tag[0] if tag and name not in _STRUCTURE else before)
            length += len(text[-1])
            if length > LONGEST_LINE or name in ("seg", "doc", "/doc"):
                break
        if not tag or (opened and name != "/seg"):
            continue
        attributes = {found[0].lower(): "".join(found[1:]) for found in _ATTRIBUTE.findall(tag[3])}
        seen.add(name)
        if seen >= {"src", "ref"}:
            raise UserError(f"{path} holds both languages. Give it alone, as `file`.")
        if name == "doc":
            document = attributes
        elif name == "seg":
            opened, length, text = number, 0, []
            key = document.get("docid") or document.get("id", ""), attributes.get("id", "")
        if opened and (name == "/seg" or tag[3].endswith("/")):
            opened, content = 0, _unescaped("".join(text)) if escaped else "".join(text)
            if "testsuite" not in document:  # Those have no reference.
                yield Segment(document.get("sysid", ""), key, tidy(content))
    if opened:
        within = f" within {LONGEST_LINE:,} characters" if length > LONGEST_LINE else ""
        raise UserError(f"{path}, line {opened:,}: this <seg> is never closed{within}.")
    if "seg" not in seen:
        raise UserError(f"{path} has no <seg> elements.")


def match_segments(
    paths: Sequence[Source], read: Callable[[Source], Iterator[Segment]]
) -> Iterator[Row]:
    """Yield each segment of the first file with those of the same document and id in the others.

    Segments whose ids are repeated or missing are matched in their order.
    """
    counts = [_count_systems(path, read(path)) for path in paths]
    source_system, total = next(iter(counts[0].items()), ("", 0))
    references = []
    for path, systems in zip(paths[1:], counts[1:], strict=True):
        for system, count in systems.items() or [("", 0)]:
            if count != total:
                raise UserError(
                    f"{path} has {count:,} segments and {paths[0]} has {total:,}."
                    " The two sides must have one <seg> per pair."
                )
            references.append(_Lookup(path, system, read(path)))
    for segment in read(paths[0]):
        if segment.system == source_system:
            yield segment.text, *(each.take(segment.key) for each in references)


class _Lookup:
    """Holds in memory only those segments that come earlier than the source's."""

    def __init__(self, path: Source, system: str, segments: Iterator[Segment]) -> None:
        self._path, self._rest = path, (each for each in segments if each.system == system)
        self._waiting: dict[tuple[str, str], deque[str]] = {}
        self._size = 0

    def take(self, key: tuple[str, str]) -> str:
        while key not in self._waiting:
            if not (segment := next(self._rest, None)):
                raise UserError(f"{self._path} lacks segment {key[1]} of document {key[0]}.")
            self._waiting.setdefault(segment.key, deque()).append(segment.text)
            self._size += len(segment.text) + _OVERHEAD
            if self._size > _MOST_WAITING:
                raise UserError(
                    f"{self._path} lacks segment {key[1]} of document {key[0]}, or has it over"
                    " 64 MB later than the source does. Put the documents in the source's order."
                )
        text = self._waiting[key].popleft()
        if not self._waiting[key]:
            del self._waiting[key]
        self._size -= len(text) + _OVERHEAD
        return text


_STRUCTURE = "seg", "/seg", "doc", "/doc"
_OVERHEAD = 200  # so that empty segments count too


def _count_systems(path: Source, segments: Iterable[Segment]) -> Counter[str]:
    counts = Counter[str]()
    for segment in segments:
        counts[segment.system] += 1
        if len(counts) > _MOST_SYSTEMS:
            raise UserError(f"{path} has over {_MOST_SYSTEMS} references, each with its `sysid`.")
    return counts


def _pieces(path: Source, lines: Iterable[str]) -> Iterator[tuple[int, str, re.Match[str] | None]]:
    """Each tag with its line and the text before it. A line's last text comes without a tag."""
    unfinished = ""
    for number, line in enumerate(lines, 1):
        line, unfinished, at = unfinished + line, "", 0
        for tag in _TAG.finditer(line):
            if len(tag[0]) > _LONGEST_TAG:
                raise UserError(
                    f"{path}, line {number:,}: a tag has over {_LONGEST_TAG:,} characters."
                )
            unfinished = "" if tag[4] else f"{tag[0]} "
            yield number, line[at : tag.start()], tag if tag[4] else None
            at = tag.end()
        yield number, f"{line[at:]} ", None


def _unescaped(text: str) -> str:
    def character(match: re.Match[str]) -> str:
        name = match[1]
        if not name.startswith("#"):
            return unescape(match[0], {"&quot;": '"', "&apos;": "'"})
        code = int(name[2:], 16) if name[1] == "x" else int(name[1:])
        return chr(code) if 0 < code < 0xD800 or 0xDFFF < code < 0x110000 else match[0]

    return re.sub(r"&([a-z]+|#\d{1,7}|#x[0-9a-fA-F]{1,6});", character, text)
