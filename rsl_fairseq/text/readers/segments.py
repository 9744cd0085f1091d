"""Marked-up files with one language each: WMT's `.sgm`, IWSLT's XML and its `train.tags`.

They are often not well-formed, with a bare `&` or `<`, so an XML parser would damage them.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from xml.sax.saxutils import unescape

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.readers.lines import Row, tidy

_TAG = re.compile(r"<(/?)(doc|seg)\b([^<>]*)>", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""(\w+)\s*=\s*["']?([^"'>\s]*)""")
_ABOUT_A_TALK = re.compile(
    r"</?(doc|url|keywords|speaker|talkid|title|description|reviewer|translator|transcript)\b[^<>]*>"
)
Segments = dict[tuple[str, str], str]  # by document and id


def without_talk_tags(lines: Iterable[str]) -> Iterator[str]:
    return (line for line in lines if not _ABOUT_A_TALK.match(line))


def read_segments(path: Path, lines: Iterable[str], escaped: bool) -> list[Segments]:
    """One set of segments for each `sysid`. XML is `escaped`; WMT scores `.sgm` text as it is."""
    text = "\n".join(lines)
    systems: dict[str, Segments] = {}
    document: dict[str, str] = {}
    start, number = None, ""
    for tag in _TAG.finditer(text):
        attributes = {name.lower(): value for name, value in _ATTRIBUTE.findall(tag[3])}
        if start is not None and (tag[1], tag[2].lower()) != ("/", "seg"):
            break
        if tag[2].lower() == "doc":
            document = attributes
            continue
        if not tag[1]:
            start, number = tag.end(), attributes.get("id", "")
        if start is not None and (tag[1] or tag[3].endswith("/")):
            segments = systems.setdefault(document.get("sysid", ""), {})
            if (key := (document.get("docid", ""), number)) in segments:
                raise UserError(f"{path} has segment {number} of document {key[0]} twice.")
            content = text[start : tag.start()]
            segments[key], start = tidy(_unescaped(content) if escaped else content), None
    if start is not None:
        line = text.count("\n", 0, start) + 1
        raise UserError(f"{path}, line {line:,}: this <seg> is never closed.")
    if not systems:
        raise UserError(f"{path} has no <seg> elements.")
    return list(systems.values())


def match_segments(paths: Sequence[Path], files: Sequence[list[Segments]]) -> Iterator[Row]:
    """Rows in the source's order, whatever the order of the references' documents."""
    source, references = files[0][0], []
    for path, systems in zip(paths[1:], files[1:], strict=True):
        for segments in systems:
            if odd := sorted(source.keys() ^ segments.keys()):
                raise UserError(
                    f"{path} has {len(segments):,} segments and {paths[0]} has {len(source):,}."
                    f" Segment {odd[0][1]} of document {odd[0][0]} is in only one of them."
                )
            references.append(segments)
    return ((text, *(each[key] for each in references)) for key, text in source.items())


def _unescaped(text: str) -> str:
    def character(match: re.Match[str]) -> str:
        name = match[1]
        if not name.startswith("#"):
            return unescape(match[0], {"&quot;": '"', "&apos;": "'"})
        code = int(name[2:], 16) if name[1] == "x" else int(name[1:])
        return chr(code) if 0 < code < 0xD800 or 0xDFFF < code < 0x110000 else match[0]

    return re.sub(r"&([a-z]+|#\d{1,7}|#x[0-9a-fA-F]{1,6});", character, text)
