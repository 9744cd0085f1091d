"""Splitting a paragraph into sentences, with sentencex."""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise

import regex
import sentencex

from rsl_fairseq.text.language.codes import primary

# sentencex takes quadratic time on some text, so it gets a stretch of characters at a time. It
# also sees some context on each side of the stretch.
_STRETCH, _CONTEXT = 2000, 100
# The languages in which `3.` means "third".
_DOTTED_ORDINALS = frozenset(
    {"bs", "cs", "da", "de", "et", "eu", "fi", "fo", "hr", "hu"}
    | {"is", "lb", "lv", "nn", "no", "pl", "sk", "sl", "sr", "tr"}
)
_MARK = regex.compile(r"[\p{Sentence_Terminal};\u037e…]")
# sentencex never cuts inside quotes or brackets, but a quoted paragraph has sentences too.
_QUOTE_OR_BRACKET = regex.compile(
    r"""[\p{Ps}\p{Pe}"«»“”‹›]|(?<!\p{L})['‘’`]|['‘’`](?!\p{L})""",
)
_ADDRESS = regex.compile(r"(?:://|www\.|@)[!-~]*[\w/]", regex.ASCII)
# What still belongs to a sentence after its last mark. French has a space before its `»`.
_CLOSERS = regex.compile(r"""[\p{Pe}\p{Pf}\p{Pi}"']++(?=\s)|[\p{Pe}\p{Pf}]++|\s»(?=\s)""")
_NO_END = regex.compile(
    r"""
      \s*+[,;:\p{Sentence_Terminal}]
    | (?<=\.\.|…|[\p{Pe}\p{Pf}\p{Pi}"']) \s*+\p{Ll}    # "Why?" he asked.
    | (?<=\b(?:approx|excl|incl|exkl|inkl|zzgl)\.)    # sentencex lacks these.
    | (?<=\d[.．]) [\dºª]
    | (?<=[.!?;]) (?!\p{Lo})\S (?<!\b\p{Ll}{2,30}[.!?]\p{Lu}(?=\p{Ll}*+\s))    # Node.JS
    """,
    regex.VERBOSE,
)
_AFTER_ORDINAL = regex.compile(r"(?<=(?<![\d.,:])\d\d?\.)")
# A lone letter, as in `Q. Why?`, is a label and no sentence.
_WORD = regex.compile(r"\p{Lo}|\p{L}\p{M}*+\p{L}")
_primary = cache(primary)


def split_sentences(line: str, lang: str) -> list[str]:
    """Return the sentences of a line in the language `lang`. A blank line has none.

    Only the white space between the sentences is left out.
    """
    cuts = pairwise([0, *sentence_ends(line, lang), len(line)])
    return [sentence for start, end in cuts if (sentence := line[start:end].strip())]


def sentence_ends(line: str, lang: str) -> list[int]:
    """Return the offset after each sentence but the last. Every sentence has a word."""
    mark = _MARK.search(line)
    if not mark or not _WORD.search(line, mark.end()):
        return []
    language, ends = _primary(lang), list[int]()
    word = _WORD.search(line)
    for end in _candidates(line, language):
        if closers := _CLOSERS.match(line, end):
            end = closers.end()
        is_ordinal = language in _DOTTED_ORDINALS and _AFTER_ORDINAL.match(line, end)
        if not word or end <= word.start() or is_ordinal or _NO_END.match(line, end):
            continue
        if word := _WORD.search(line, end):
            ends.append(end)
    return ends


def _candidates(line: str, language: str) -> Iterator[int]:
    """Yield the offsets after the marks at which sentencex ends a sentence."""
    text = _ADDRESS.sub(lambda match: "x" * len(match[0]), line)
    text = _QUOTE_OR_BRACKET.sub(" ", text).encode(errors="replace").decode()
    for start in range(0, len(text), _STRETCH):
        first = max(start - _CONTEXT, 0)
        stretch = text[first : start + _STRETCH + _CONTEXT]
        for found in sentencex.get_sentence_boundaries(language, stretch):
            end = first + found["start_index"] + len(found["text"].rstrip())
            if start < end <= start + _STRETCH:
                yield end
