"""Numbers, and when a translation has the same ones."""

import unicodedata
from contextlib import suppress
from functools import cache

import regex

_DIGITS = r"\d{1,3}(?:[ ,.'’٬]\d{3}(?!\d)){1,10}+(?:[.,٫]\d++)?|\d++(?:[.,٫]\d++){0,9}+|[¼-¾⅐-⅞]"
_MINUS = r"(?<![^\s(])[-−]"
# A date, a time, a range or a code such as `A4` is one number, so that it is restored whole.
NUMBER = regex.compile(
    rf"(?:{_MINUS})?(?:[\p{{Sc}}#]|(?<![A-Za-z])[A-Z]{{1,3}})?(?:{_DIGITS})(?:[-–/:x×]?(?:{_DIGITS})){{0,9}}+"
    r"(?:[%\p{Sc}]|[A-Z]{1,3}(?![A-Za-z]))?"
)
_PART = regex.compile(_DIGITS)
_THOUSANDS_SEPARATOR = regex.compile(r"(?<!^0)\D(?=\d{3}(?!\d))")
_LARGEST_WORD = 100
_SHORTEST_PREFIX = 4  # letters


def values(number: str) -> list[str]:
    """Return the values in a `NUMBER`, spelled alike for any script and any separators.

    `1,250.75` and `1.250,75` give `["1250.75"]`, and `25.12.2020` gives its three parts.
    """
    found: list[str] = []
    for part in _PART.findall(number):
        digits = "".join(str(unicodedata.decimal(character, character)) for character in part)
        groups = regex.split(r"[.,٫]", _THOUSANDS_SEPARATOR.sub("", digits))
        found += groups if len(groups) > 2 else [".".join(groups)]
    if number[0] in "-−":
        found[0] = f"-{found[0]}"
    return found


def is_range(number: str) -> bool:
    """Return whether a `NUMBER` is two with a dash between them."""
    return len(regex.findall(r"\d[-–]\d", number)) == 1


def spelled_number(word: str, language: str) -> tuple[str, int] | None:
    """Return the small number that a word spells or begins with, and how many letters that takes.

    `fünfjährig` gives `("5", 4)`. A language that Unicode's CLDR lacks has no such words.
    """
    known, word = _number_words(language), word.lower()
    for length in range(min(len(word), 30), 0, -1):
        if word[:length] in known and (length == len(word) or length >= _SHORTEST_PREFIX):
            return known[word[:length]], length
    return None


@cache
def _number_words(language: str) -> dict[str, str]:
    """Every form of the cardinal and the ordinal numbers, with its value."""
    from unicode_rbnf import FormatPurpose, RbnfEngine
    from unicode_rbnf.engine import RbnfError

    if language not in RbnfEngine.get_supported_languages():
        return {}
    engine, words = RbnfEngine.for_language(language), dict[str, str]()
    for purpose in (FormatPurpose.ORDINAL, FormatPurpose.CARDINAL):
        names = [
            name
            for name, rules in engine.rulesets.items()
            if not rules.is_private and FormatPurpose.from_ruleset_name(name) == purpose
        ]
        for value in range(_LARGEST_WORD + 1 if names else 0):
            with suppress(RbnfError):  # Some languages' rules have gaps.
                forms = engine.format_number(value, ruleset_names=names).text_by_ruleset.values()
                words |= dict.fromkeys(map(str.lower, forms), str(value))
    return words
