"""Refusing the formats that are not read, whose lines would otherwise pass for sentences."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.readers.lines import Source

_ADVICE = {
    **dict.fromkeys(
        ("srt", "vtt", "ass", "ssa", "sbv", "sub", "ttml", "dfxp"),
        "Subtitles have time codes, and their cues need not match between languages. Align their"
        " sentences first.",
    ),
    **dict.fromkeys(
        ("po", "pot", "properties", "strings", "resx", "arb", "yaml", "yml"),
        "Convert it to XLIFF or TMX.",
    ),
    **dict.fromkeys(("xls", "xlsb", "ods", "numbers"), "Save it as XLSX or CSV."),
    **dict.fromkeys(("tar", "tgz", "7z", "rar", "zip"), "Unpack it first."),
    **dict.fromkeys(
        ("doc", "docx", "odt", "pptx", "pdf", "rtf", "html", "htm"),
        "Give plain text, with one sentence a line.",
    ),
    **dict.fromkeys(("arrow", "feather"), "Save it as Parquet or JSON Lines."),
}
# How some of those begin, for files with another name, such as `film.srt.en` or `film.en.txt`.
_BEGINNINGS = {
    "srt": r"(\d+\n)?[\d:]+[,.]\d+ ?--> ?[\d:]+[,.]\d",
    "vtt": r"WEBVTT\b",
    "ass": r"\[Script Info\]",
    "sbv": r"\d+:\d\d:\d\d\.\d+,\d+:\d\d:\d\d\.\d+\n",
    "sub": r"\{\d+\}\{\d+\}.*\n\{\d+\}\{\d+\}",
    "po": r'(#.*\n)*msgid ".*\nmsgstr "',
    "rtf": r"\{\\rtf1",
    "html": r"(?i)<!doctype html",
}


def check_suffix(path: Source, suffix: str) -> None:
    """Refuse a file whose suffix is that of a format which is not read."""
    if suffix in _ADVICE:
        raise UserError(
            f"{path} is a .{suffix} file, which is not read. {_ADVICE[suffix]} If it is plain text"
            " after all, set `format: text`."
        )


def only_plain_text(path: Source, lines: Iterator[str]) -> Iterator[str]:
    """Yield the lines, unless they begin as a format that is not read does."""
    first = list(islice(lines, 20))
    beginning = "\n".join(filter(None, first))
    for suffix, pattern in _BEGINNINGS.items():
        if re.match(pattern, beginning):
            check_suffix(path, suffix)
    yield from chain(first, lines)
