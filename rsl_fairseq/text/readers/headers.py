"""Finding the two sides among the names of columns or keys."""

import re
from collections.abc import Sequence

from rsl_fairseq.text.language.codes import matching

_ROLES = (
    *(("source", "target"), ("src", "tgt"), ("src", "trg"), ("source", "translation")),
    *(("original", "translation"), ("text", "translation"), ("input", "output")),
)
_TEXT = "text|sentence|segment|string"
_LANGUAGE = "lang|language|locale|langcode|languagecode"


def by_language(names: Sequence[str], languages: Sequence[str]) -> list[int]:
    """Return the place of the one name of each language, or nothing if either is not clear."""
    found = [matching(language, names) for language in languages]
    if all(len(each) == 1 for each in found) and found[0] != found[1]:
        return [names.index(each[0]) for each in found]
    return []


def by_role(names: Sequence[str]) -> list[int]:
    """Return the places of two names such as `source` and `target`, or `src_text`, `tgt_text`."""
    return _by_role(names, f"(?:{_TEXT})?s?")


def language_fields(names: Sequence[str]) -> list[int]:
    """Return the places of two names such as `src_lang` and `tgt_lang`, if there are any."""
    return _by_role(names, f"(?:{_LANGUAGE})")


def by_name(names: Sequence[str], wanted: str) -> list[int]:
    """Return the places of a name that the user gave, in any case, or else of that language."""
    found = [wanted] if wanted in names else matching(wanted, names)
    return [place for place, name in enumerate(names) if name in found]


def oriented(texts: Sequence[str], stated: Sequence[str], languages: Sequence[str]) -> list[str]:
    """Return two texts, whose languages are `stated`, in the order of `languages`.

    Both are empty if the pair is of other languages.
    """
    return [texts[place] for place in by_language(stated, languages)] or ["", ""]


def _by_role(names: Sequence[str], ending: str) -> list[int]:
    plain = [re.sub(r"[\s_.-]", "", name.lower()) for name in names]
    for roles in _ROLES:
        found = [
            [place for place, name in enumerate(plain) if re.fullmatch(role + ending, name)]
            for role in roles
        ]
        if all(len(each) == 1 for each in found):
            return [each[0] for each in found]
    return []
