"""The pairs in a unit of XLIFF 1.2 or 2, and which of them are finished translations.

Trados, memoQ and Phrase keep a segment's status in attributes of their own, which are read too.
"""

import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from typing import Any

from rsl_fairseq.text.language.forms import tidy
from rsl_fairseq.text.readers.inline import attributes, is_protected, segment_text
from rsl_fairseq.text.readers.lines import Source

_STATUS_KEYS = "state", "state-qualifier", "subState", "conf", "status"
_UNTRANSLATED = re.compile(r"\b(new|initial|needs-translation|needs-l10n|notstarted)\b|rejected")
_CONFIRMED = re.compile(
    r"(?<!\S)(translated|reviewed|final|signed-off|approved|proofread|(manually|reviewer.)confirmed)"
)
_SUGGESTED = re.compile("fuzzy|suggestion|leveraged-mt|machine|draft|partiallyedited|assembled")
_PHRASE = "{http://www.memsource.com/mxlf/2.0}"
_PHRASE_FORMATTING = re.compile(r"\{(\d+|[biu_^]{1,4})>|<(\d+|[biu_^]{1,4})\}")
_PHRASE_PLACEHOLDER = re.compile(r"\{(\d+|j)\}(?=(\w?))")


def unit_pairs(
    path: Source, unit: Any, segment: Any, tags: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    """Yield each source with its target, which is empty unless it is a finished translation.

    In XLIFF 1.2 the `segment` is the unit itself. `tags` are the codes that the file's header
    defines, by id.
    """
    # A `data` element without text holds a control character, such as a line feed.
    data = {x.get("id"): x.text or " " for x in unit.iterfind("{*}originalData/{*}data")}
    originals = data or tags
    inherited = (each.get("translate") for each in (unit, *unit.iterancestors()))
    translatable = next(filter(None, inherited), "yes") != "no"
    is_phrase = any(name.startswith(_PHRASE) for name in unit.attrib)
    for source, target, status in _sentences(unit, segment):
        texts = [segment_text(path, side, originals) for side in (source, target)]
        if is_phrase:
            texts = list(map(_without_phrase_codes, texts))
        usable = translatable and _is_translation(status, is_copy=texts[0] == texts[1])
        if usable and source is not None and any(map(is_protected, source.iter("{*}*"))):
            usable = any(map(str.isalnum, segment_text(path, source, originals, protected=False)))
        yield texts[0], texts[1] if usable else ""


def _sentences(unit: Any, segment: Any) -> Iterator[tuple[Any, Any, Mapping[str, str]]]:
    """Yield each source and target element, with the attributes that give their status.

    An XLIFF 1.2 unit may be a paragraph, with a `mrk` around each sentence on both sides.
    """
    target = segment.find("{*}target")
    status = ChainMap(*(attributes(x) for x in (target, segment, unit) if x is not None))
    trados = {x.get("id"): attributes(x) for x in unit.iterfind("{*}seg-defs/{*}seg")}
    sources, targets = _marked(unit.find("{*}seg-source")), _marked(target)
    if not sources or not targets:
        yield segment.find("{*}source"), target, status.new_child(next(iter(trados.values()), {}))
        return
    by_id = {each.get("mid", ""): each for each in targets}
    for source in sources:
        number = source.get("mid", "")
        own = trados.get(number.replace("_x0020_", " "), {})  # A split segment's id is `1 a`.
        yield source, by_id.get(number), status.new_child(own)


def _marked(side: Any) -> list[Any]:
    return [] if side is None else list(side.iterfind(".//{*}mrk[@mtype='seg']"))


def _is_translation(status: Mapping[str, str], is_copy: bool) -> bool:
    """A copy of the source, a fuzzy match or an MT suggestion counts only once it is confirmed."""
    states = " ".join(status.get(key, "") for key in _STATUS_KEYS).lower()
    if _UNTRANSLATED.search(states):
        return False
    if is_copy and status.get("locked") in ("true", "locked"):
        return False
    if _CONFIRMED.search(states) or status.get("approved") == "yes":
        return True
    if status.get("confirmed", "0") not in ("0", "false"):  # Phrase counts its workflow's steps.
        return True
    match = _match_percent(status)
    if is_copy or match >= 100:
        return not is_copy
    is_mt = (status.get("origin") or status.get("trans-origin")) in ("mt", "nmt")
    fuzzy_in_gettext = "needs-review" in states and status.get("approved") == "no"
    return not (match > 0 or is_mt or fuzzy_in_gettext or _SUGGESTED.search(states))


def _match_percent(status: Mapping[str, str]) -> float:
    """Return how well the translation memory matched the source, or 0 if that is not stated."""
    for key, scale in ("percent", 1), ("match-quality", 1), ("score", 100):
        if number := re.match(r"\d+(\.\d+)?", status.get(key, "")):
            return float(number[0]) * scale
    return 0


def _without_phrase_codes(text: str) -> str:
    """Phrase writes its codes as text: `{1}` for a placeholder, and `{b>bold<b}` for formatting."""
    text = _PHRASE_FORMATTING.sub("", text)
    return tidy(_PHRASE_PLACEHOLDER.sub(lambda code: " " if code[2] else "", text))
