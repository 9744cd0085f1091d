"""Text that a translation must keep as it is: URLs, e-mail addresses, tags and placeholders."""

from collections import Counter

import regex

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
# Where words have no spaces, a URL ends at the first of them, unless that begins a part of it.
_IN_URL = rf"""[^\s<>"“”„«»()\u3000-\u303f\uff00-\uff60{_UNSPACED}]"""
_URL_PART = rf"{_IN_URL}|\({_IN_URL}*+\)|(?<=[/=#_])[{_UNSPACED}]++"
_IN_ADDRESS = r"[\p{Latin}\d_+.'-]"
_VERBATIM = regex.compile(
    rf"(?i:(?:https?|ftp)://|(?<![\p{{Latin}}\d.@])www\.)(?:{_URL_PART})+(?<![.,;:!?'\]])"
    rf"|(?<!{_IN_ADDRESS}){_IN_ADDRESS}++@[\p{{Latin}}\d-]++(?:\.[\p{{Latin}}\d-]++)++"
    r"|</?(?!unk>)[A-Za-z][\w:.-]*+(?:\s[^<>]*+|/)?>"
    r"|\{\{[^{}]*+\}\}|[$%]?\{[^{}\s]*+\}"
    r"|%(?:\d++\$|\(\w++\))?[-+#]?\d*+(?:\.\d++)?l{0,2}[sdifuxXeEgG@](?!\p{Latin})"
)
_WORD = regex.compile(rf"[{_UNSPACED}]\p{{M}}*+|(?:(?![{_UNSPACED}])[\w'’-])++")
_SPACE_BY_TAG = regex.compile(rf"(?<=[{_UNSPACED}]) (?=<)|(?<=>) (?=[{_UNSPACED}])")
_SPACE_BEFORE_MARK = regex.compile(r" (?=[.,;:!?](?: |$))")


def verbatim_spans(line: str) -> list[str]:
    """Return the parts of a line that its translation must keep, in order."""
    return _VERBATIM.findall(line)


def masked(line: str) -> str:
    """Return the line with each character of its spans replaced by an underscore."""
    return _VERBATIM.sub(lambda match: "_" * len(match[0]), line)


def is_kept(source: str, translation: str) -> bool:
    """Return whether a translation has its source's spans and no others.

    Tags and placeholders such as `%d` must also keep their order, since that gives their meaning.
    """
    wanted, found = verbatim_spans(source), verbatim_spans(translation)
    ordered = ([span for span in spans if span[0] in "<%"] for spans in (wanted, found))
    return Counter(wanted) == Counter(found) and next(ordered) == next(ordered)


def translatable_rest(line: str) -> str:
    """Return a line without its spans, or an empty one if that leaves no word."""
    rest = _without_spans(line)
    return rest if _WORD.search(rest) else ""


def with_spans(source: str, translation: str) -> str:
    """Return a translation of `translatable_rest(source)`, with the source's spans put in.

    They keep their order. Each comes after the same share of the words as in the source.
    """
    if not translatable_rest(source):
        return source
    text, runs = _without_spans(translation), _runs(source)
    words = [match.span() for match in _WORD.finditer(text)]
    gaps = zip([0, *(end for _, end in runs)], [*(x for x, _ in runs), len(source)], strict=True)
    *counts, last = (len(_WORD.findall(source[start:end])) for start, end in gaps)
    total, seen, index, done, result = sum(counts) + last, 0, 0, 0, []
    for (start, end), count in zip(runs, counts, strict=True):
        seen += count
        index = min(max(round(seen * len(words) / (total or 1)), index + bool(count)), len(words))
        spaced = source[start - 1 : start] == " ", source[end : end + 1] == " "
        if start == 0 or end == len(source):
            place = len(text) if start else 0
        elif index < len(words) and (not index or (spaced[0] and _WORD.match(source, end))):
            place = words[index][0]
        else:
            place = words[index - 1][1] if index else 0
        place, run = max(place, done), source[start:end]
        # Only a tag may touch a word.
        before = " " * (spaced[0] or (run[0] != "<" and text[place - 1 : place].isalnum()))
        after = " " * bool(_WORD.match(text, place) and (spaced[1] or run[-1] != ">"))
        result += [text[done:place], before, run, after]
        done = place
    joined = _SPACE_BY_TAG.sub("", " ".join("".join([*result, text[done:]]).split()))
    if verbatim_spans(joined) == verbatim_spans(source):
        return joined
    # A neighbour would have become part of a span, as a slash does of a URL.
    return " ".join(" ".join([*result, text[done:]]).split())


def _without_spans(line: str) -> str:
    rest, count = _VERBATIM.subn(" ", line)
    return _SPACE_BEFORE_MARK.sub("", " ".join(rest.split())) if count else line


def _runs(line: str) -> list[tuple[int, int]]:
    """The start and end of each run of spans that have no other text between them."""
    runs: list[tuple[int, int]] = []
    for match in _VERBATIM.finditer(line):
        joins = runs and not line[runs[-1][1] : match.start()].strip()
        runs.append((runs.pop()[0] if joins else match.start(), match.end()))
    return runs
