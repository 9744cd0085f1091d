"""SentencePiece and subword-nmt's BPE behind one interface."""

import contextlib
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Literal, Protocol

from rsl_fairseq.errors import UserError

SubwordsName = Literal["sentencepiece", "bpe"]
Escapes = Literal["moses", "none"]
_OURS = (("&", "&amp;"), ("<", "&lt;"), ("@@", "&at;&at;"))
_MOSES = (
    *_OURS[:2],
    *((">", "&gt;"), ("'", "&apos;"), ('"', "&quot;")),
    *(("|", "&#124;"), ("[", "&#91;"), ("]", "&#93;")),
)
_ESCAPES = {"moses": _MOSES, "none": ()}
_BYTES = re.compile(r"(?:<0x[0-9A-F]{2}>)+")


class Subwords(Protocol):
    """Splits words into subwords by a learned model, and joins them again.

    With an empty file for a model it leaves words whole, and still joins subwords. `escapes` are
    those of the text that the vocabulary was made from, if that was done elsewhere.
    """

    def __init__(
        self, model: Path, symbols: Iterable[str], escapes: Escapes | None = None
    ) -> None: ...

    @staticmethod
    def learn(lines: Iterable[str], size: int, model: Path) -> list[str]:
        """Learn `size` subwords from `lines`, write the model, and return its symbols."""

    def split(self, words: str) -> list[str]: ...

    def join(self, pieces: list[str]) -> str: ...


class SentencePiece:
    """BPE that changes no character. One that it has not seen is spelled in bytes."""

    def __init__(
        self, model: Path, symbols: Iterable[str] = (), escapes: Escapes | None = None
    ) -> None:
        from sentencepiece import SentencePieceProcessor

        self._escapes, content = _ESCAPES[escapes or "none"], model.read_bytes()
        self._processor, self._whole_words = SentencePieceProcessor(), not content
        try:
            if content:
                self._processor.load_from_serialized_proto(content)
        except (RuntimeError, ValueError):
            raise UserError(
                f"{model} is no SentencePiece model. For BPE codes, set text.subwords to bpe."
            ) from None

    @staticmethod
    def learn(lines: Iterable[str], size: int, model: Path) -> list[str]:
        import sentencepiece

        sentencepiece.set_random_generator_seed(1)
        try:
            with model.open("wb") as file:
                sentencepiece.SentencePieceTrainer.train(
                    sentence_iterator=iter(lines),
                    model_writer=file,
                    model_type="bpe",
                    vocab_size=size + 256,
                    hard_vocab_limit=False,
                    byte_fallback=True,
                    character_coverage=0.9999,
                    normalization_rule_name="identity",
                    bos_id=0,  # These four are fairseq's ids.
                    pad_id=1,
                    eos_id=2,
                    unk_id=3,
                    minloglevel=2,
                )
        except RuntimeError as error:
            raise UserError(
                f"SentencePiece cannot learn {size:,} subwords from the bitext. If it has more"
                f" characters than that, raise text.size. SentencePiece says: {error}"
            ) from None
        processor = SentencePiece(model)._processor
        return [processor.id_to_piece(index) for index in range(4, len(processor))]

    def split(self, words: str) -> list[str]:
        words = _escaped(words, self._escapes)
        if self._whole_words:
            return [f"▁{word}" for word in words.split()]
        return list(self._processor.encode(words, out_type=str))

    def join(self, pieces: list[str]) -> str:
        words = (
            join_pieces(" ".join(pieces)) if self._whole_words else self._processor.decode(pieces)
        )
        return _unescaped(words, self._escapes)


class BPE:
    """subword-nmt. Text that looks like its `@@`, or like fairseq's `</s>`, is escaped."""

    def __init__(
        self, model: Path, symbols: Iterable[str] = (), escapes: Escapes | None = None
    ) -> None:
        from subword_nmt import apply_bpe

        symbols = set(symbols)
        usual = (*_MOSES, _OURS[2]) if _has_whole_escapes(symbols) else _OURS
        self._escapes = _ESCAPES[escapes] if escapes else usual
        self._segment: Callable[[list[str]], list[str]] = list
        if model.stat().st_size:
            # Given the symbols, it undoes the merges whose results the dictionary lacks.
            codes = io.StringIO(_read_codes(model))
            self._segment = apply_bpe.BPE(codes, vocab=symbols or None).segment_tokens

    @staticmethod
    def learn(lines: Iterable[str], size: int, model: Path) -> list[str]:
        from subword_nmt.learn_bpe import learn_bpe

        words = Counter(word for line in lines for word in _escaped(line, _OURS).split())
        with model.open("w", encoding="utf-8") as codes, contextlib.redirect_stderr(io.StringIO()):
            learn_bpe([f"{word} {n}" for word, n in words.items()], codes, size, is_dict=True)
        if len(model.read_bytes().splitlines()) < 2:
            raise UserError("The bitext is too small for BPE: no pair of characters occurs twice.")
        segment = BPE(model)._segment
        counts: Counter[str] = Counter()
        for word, count in words.items():
            counts.update(dict.fromkeys(segment([word]), count))
        # Each character in both forms, so that any word of known characters can be spelled.
        letters = sorted({letter for word in words for letter in word})
        spelling = [letter + suffix for letter in letters for suffix in ("", "@@")]
        return list(dict.fromkeys([symbol for symbol, _ in counts.most_common()] + spelling))

    def split(self, words: str) -> list[str]:
        return self._segment(_escaped(words, self._escapes).split())

    def join(self, pieces: list[str]) -> str:
        return _unescaped(re.sub(r"@@( |$)", "", " ".join(pieces)), self._escapes)


def join_pieces(line: str) -> str:
    """Return the words that a line of SentencePiece's subwords spells, without their model."""

    def spelled(run: re.Match[str]) -> str:
        return bytes.fromhex(re.sub("<0x|>", "", run[0])).decode(errors="replace")

    return _BYTES.sub(spelled, line.replace(" ", "").replace("▁", " "))


def marked_as(symbols: Collection[str]) -> SubwordsName | None:
    """Return the kind of subwords whose marks a dictionary has, or None if it holds whole words."""
    pieces, bpe = sum(x.startswith("▁") for x in symbols), sum(x.endswith("@@") for x in symbols)
    if max(pieces, bpe) < len(symbols) / 100:  # Text has stray marks.
        return None
    return "sentencepiece" if pieces > bpe else "bpe"


def foreign_escapes(subwords: SubwordsName, symbols: Collection[str]) -> Escapes | None:
    """Return the escapes of a dictionary from elsewhere, or None if they are the default ones."""
    if subwords == "bpe" and _has_whole_escapes(symbols):
        return None
    letters = set("".join(symbols))
    if {"&", ";"} <= letters and not {"'", '"'} & letters:  # Moses leaves no quotation mark.
        return "moses"
    return "none" if subwords == "bpe" else None


def _has_whole_escapes(symbols: Iterable[str]) -> bool:
    return any(symbol.startswith(("&apos;", "&quot;")) for symbol in symbols)


def _read_codes(model: Path) -> str:
    """fastBPE's codes are those of subword-nmt 0.2, with a count and without the version."""
    lines = model.read_text(encoding="utf-8-sig", errors="replace").rstrip("\n").split("\n")
    version = [lines.pop(0)] if re.fullmatch(r"#version: 0\.[12] *", lines[0]) else []
    merges = [line.strip(" ").split(" ") for line in lines]
    if all(len(merge) == 3 and merge[2].isdecimal() for merge in merges):
        version, merges = ["#version: 0.2"], [merge[:2] for merge in merges]
    if {len(merge) for merge in merges} != {2}:
        raise UserError(
            f"{model} is not BPE codes, which have two subwords on each line."
            " For a SentencePiece model, set text.subwords to sentencepiece."
        )
    return "\n".join([*version, *map(" ".join, merges)])


def _escaped(words: str, escapes: Iterable[tuple[str, str]]) -> str:
    for plain, escaped in escapes:
        words = words.replace(plain, escaped)
    return words


def _unescaped(words: str, escapes: Sequence[tuple[str, str]]) -> str:
    return _escaped(words, ((escaped, plain) for plain, escaped in reversed(escapes)))


SUBWORDS: dict[SubwordsName, type[Subwords]] = {"sentencepiece": SentencePiece, "bpe": BPE}
