"""The form in which two spellings of one sentence are equal."""

import html.entities
import re
import string

import regex

from rsl_fairseq.text.language.forms import composed

# An escape, also one that a tokenizer has taken apart: `&quot;`, `& quot ;`, `& # 39 ;`.
_ESCAPE = re.compile(r"& ?(?:amp ?; ?){0,3}(# ?\d{1,7}|# ?[xX][0-9a-fA-F]{1,6}|[a-zA-Z]\w{1,9}) ?;")
_PENN_BRACKET = re.compile(r"-[LR][RSC]B-", re.IGNORECASE)
# Symbols stay: they tell $5 from €5, and + is a letter in Wixarika.
_ASCII = bytes([*range(33), 127, *(ord(x) for x in string.punctuation if x not in "$+<=>^|~")])
_IGNORED = regex.compile(r"[\p{P}\p{Z}\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}▁\u0640]+")


def comparable(line: str) -> str:
    """Return a key that is equal for lines that differ only in how they were typed or tokenized.

    It ignores spacing, punctuation, HTML escapes, subword marks, invisible characters, case,
    Unicode form, and Romanian's two kinds of diacritics. Letters, marks, digits and symbols count.
    """
    if "&" in line:
        line = _ESCAPE.sub(_unescaped, line.replace("@@ ", ""))
    if "B-" in line or "b-" in line:
        line = _PENN_BRACKET.sub("", line)
    if line.isascii():
        key = _without_ascii_punctuation(line.lower())
    else:
        # An acute accent by itself is typed for an apostrophe, and NFKC would make it a mark.
        key = composed(line.replace("´", ""), "NFKC").casefold()
        key = _IGNORED.sub("", _without_ascii_punctuation(key)).replace("i\u0307", "i")
        key = composed(key).replace("ş", "ș").replace("ţ", "ț")
    return key or "".join(line.split())  # Otherwise `?` would equal `...`.


def _without_ascii_punctuation(line: str) -> str:
    """As bytes, which is ten times as fast as a pattern or `str.translate`."""
    kept = line.encode("utf-8", "surrogatepass").translate(None, _ASCII)
    return kept.decode("utf-8", "surrogatepass")


def _unescaped(match: re.Match[str]) -> str:
    if (name := match[1].replace(" ", "")).startswith("#"):
        return html.unescape(f"&{name};")
    known = html.entities.html5
    return known.get(f"{name};") or known.get(f"{name.lower()};") or name
