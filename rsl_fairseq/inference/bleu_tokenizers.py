"""Choosing how BLEU splits a language into words."""

from collections.abc import Iterable
from itertools import islice
from typing import Literal

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.language.codes import primary, script

BleuTokenizer = Literal[
    "13a", "intl", "zh", "ja-mecab", "ko-mecab", "char", "flores101", "flores200", "none"
]
_SACREBLEU_DEFAULTS: dict[str, BleuTokenizer] = {"zh": "zh", "ja": "ja-mecab", "ko": "ko-mecab"}
_HAN = "Hans", "Hant", "Hani"
# The other scripts that put no spaces between words, by their ISO 15924 codes.
_UNSPACED = (
    *("Thai", "Laoo", "Khmr", "Mymr", "Tibt", "Lana", "Tale", "Talu", "Tavt"),
    *("Java", "Bali", "Yiii", "Hira", "Kana"),
)


def bleu_tokenizer(language: str, references: Iterable[str] = ()) -> BleuTokenizer:
    """Return the name of the sacreBLEU tokenizer that suits a language.

    That is sacreBLEU's own default, except in scripts without spaces, where its `13a` would take
    a whole clause for one word. The script is that of the `references`, or else the usual one.
    """
    import regex

    code, usual = primary(language), script(language)
    if code in _SACREBLEU_DEFAULTS and usual != "Latn":
        return _SACREBLEU_DEFAULTS[code]
    text = "".join(line[:200] for line in islice(references, 500))
    letters, han, unspaced = (
        len(regex.findall(pattern, text))
        for pattern in (r"[\p{L}\p{M}]", r"\p{Han}", "|".join(rf"\p{{sc={x}}}" for x in _UNSPACED))
    )
    if 2 * (han + unspaced) > letters:
        return "zh" if han > 10 * unspaced else "char"
    return "zh" if usual in _HAN else "char" if usual in _UNSPACED else "13a"


def check_bleu_tokenizer(language: str, tokenizer: str | None = None) -> None:
    """Raise a `UserError` if BLEU cannot be computed here with this tokenizer, or the default one.

    It is for a run's start, so that a missing package is not found after days of training.
    """
    name = tokenizer or bleu_tokenizer(language)
    if name in ("13a", "intl", "zh", "char", "none"):
        return
    from sacrebleu.metrics import BLEU

    if name not in BLEU.TOKENIZERS:
        raise UserError(f"sacreBLEU has no tokenizer {name}. It has {', '.join(BLEU.TOKENIZERS)}.")
    try:
        BLEU(tokenize=name)
    except (ImportError, OSError, RuntimeError, SystemExit):
        need = (
            "MeCab: pip install 'rsl_fairseq[mecab]'"
            if name.endswith("mecab")
            else "a model that sacreBLEU could not download into ~/.sacrebleu, or $SACREBLEU"
        )
        raise UserError(
            f"BLEU's tokenizer {name} needs {need}. Or set evaluation.bleu_tokenizer to char."
        ) from None
