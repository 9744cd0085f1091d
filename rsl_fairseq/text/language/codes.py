"""Languages as people write them: `en`, `EN-us`, `spa`, `eng_Latn`, `English`, `Español`."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from langcodes import Language

_CODE = re.compile(r"[a-z]{2,3}(-[a-z0-9]+)*")
# Words that stand beside a language in the name of a column: `text_en`, `Source (English)`.
_BESIDE = re.compile(
    r"(?<![^\W_])(source|src|target|tgt|trg|original|translation|translated|reference"
    r"|text|sentence|segment|string)s?(?![^\W_])"
)
_LONGEST_LABEL = 60
# Countries' codes that are often written for their languages, and Bokmål as Norwegian.
_MEANT = {"jp": "ja", "cn": "zh", "nb": "no"}
_MANY_CHARACTERS = {"Hans", "Hant", "Hani", "Jpan", "Kore", "Hang"}


@lru_cache(maxsize=4096)
def language_of(label: str) -> "Language | None":
    """Return the language that a code, a name or a column's title stands for, if any."""
    from langcodes import Language

    if len(label) > _LONGEST_LABEL or label.endswith((".", "?", "!")):
        return None
    text = _BESIDE.sub("", label.lower()).strip(" _-.:/()[]")
    found = _coded(code) if _CODE.fullmatch(code := _plain(text)) else _named(text)
    if not found:
        return None
    short = str(found.prefer_macrolanguage().language)
    territory = None if found.territory == "XX" else found.territory  # mBART's `en_XX`
    return Language.make(_MEANT.get(short, short), script=found.script, territory=territory)


def primary(code: str) -> str:
    """Return the shortest code of the language, without region or script: `zh` for `cmn_Hans`."""
    found = language_of(code)
    return str(found.language) if found else _plain(code).split("-")[0]


def script(code: str) -> str:
    """Return the ISO 15924 code of the script that is stated, or else usual: `Thai` for `th`."""
    found = language_of(code)
    return str(found.maximize().script) if found else "Latn"


def has_many_characters(code: str) -> bool:
    """Return whether the language is written with thousands of characters, as Chinese is."""
    return script(code) in _MANY_CHARACTERS


def looks_swapped(pairs: Sequence[Sequence[str]], languages: Sequence[str]) -> bool:
    """Return whether each side is in the other language's script, where only one's is Latin."""
    import regex

    latin = [script(language) == "Latn" for language in languages]
    if len(set(latin)) < 2:
        return False
    for side, wanted in enumerate(latin):
        text = "".join(pair[side][:200] for pair in pairs)
        own, other = (len(regex.findall(x, text)) for x in (r"\p{Latin}", r"[^\P{L}\p{Latin}]"))
        if (own >= other) if wanted else (other >= own):
            return False
    return True


def matching(wanted: str, labels: Iterable[str]) -> list[str]:
    """Return those of `labels` that name the language `wanted` most closely.

    The same spelling wins over another, and that over a label with more or less detail: `en`
    matches `en-US`, but `en-GB` does not.
    """
    labels = list(labels)
    if same := [label for label in labels if _plain(label) == _plain(wanted)]:
        return same
    if not (language := language_of(wanted)):
        return []
    named = [(label, found) for label in labels if (found := language_of(label))]
    equal = [label for label, found in named if found == language]
    return equal or [label for label, found in named if _compatible(language, found)]


def _compatible(one: "Language", other: "Language") -> bool:
    if one.language != other.language:
        return False
    if one.territory and other.territory and one.territory != other.territory:
        return False
    detailed = all(each.script or each.territory for each in (one, other))
    return not detailed or one.maximize().script == other.maximize().script


def _coded(code: str) -> "Language | None":
    from langcodes import Language, LanguageTagError

    first, dash, rest = code.partition("-")
    try:
        found = Language.get(_MEANT.get(first, first) + dash + rest)
    except LanguageTagError:
        return None
    return found if found.language and Language.make(found.language).is_valid() else None


def _named(name: str) -> "Language | None":
    """langcodes takes all that begins with a name, but `Thai food` is no language."""
    if len(name) < 3 and name.isascii():
        return None
    name = name.replace("_", " ")
    whole, words = _find(name), name.partition("(")[0].split()
    if len(words) > 1 and whole == _find(words[0]) and not all(map(_find, words)):
        return None
    return whole


def _find(name: str) -> "Language | None":
    import langcodes

    try:
        return langcodes.find(name)
    except (LookupError, UnicodeError):
        return None


def _plain(code: str) -> str:
    return code.strip().lower().replace("_", "-")


def language_pair(text: str) -> tuple[str, str]:
    """Return the two languages of `en-de`, or with regions, of `en-US,pt-BR` or `en_US-pt_BR`."""
    parts = [part.strip() for part in text.split("," if "," in text else "-")]
    if len(parts) != 2 or not all(parts):
        raise ValueError(f"must be two languages, such as en-de or en,pt-BR, not {text}")
    return parts[0], parts[1]
