"""Language codes as people write them: `en`, `EN-us`, `pt_BR`, `deu`."""

from collections.abc import Iterable

# The three-letter codes of the languages that are treated specially, or in the recipes.
_SHORT = {"zho": "zh", "cmn": "zh", "jpn": "ja", "jp": "ja", "kor": "ko", "tha": "th"}
_SHORT |= {"ron": "ro", "eng": "en", "deu": "de", "fra": "fr", "vie": "vi"}


def primary(code: str) -> str:
    """The language without its region or script."""
    first = _plain(code).split("-")[0]
    return _SHORT.get(first, first)


def is_unspaced(code: str) -> bool:
    return primary(code) in ("zh", "ja", "th")


def matching(wanted: str, codes: Iterable[str]) -> list[str]:
    """Those of `codes` that equal `wanted`, or failing that, differ only by having a region."""
    codes = list(codes)
    regional = "-" in _plain(wanted)
    near = [
        code
        for code in codes
        if primary(code) == primary(wanted) and not (regional and "-" in _plain(code))
    ]
    return [code for code in codes if _plain(code) == _plain(wanted)] or near


def _plain(code: str) -> str:
    return code.strip().lower().replace("_", "-")
