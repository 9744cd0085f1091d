"""SentencePiece and subword-nmt's BPE behind one interface."""

import contextlib
import io
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, Protocol

from rsl_fairseq.errors import UserError

SubwordsName = Literal["sentencepiece", "bpe"]


class Subwords(Protocol):
    """Splits words into subwords by a learned model, and joins them again."""

    def __init__(self, model: Path, symbols: Iterable[str]) -> None: ...

    @staticmethod
    def learn(lines: Iterable[str], size: int, model: Path) -> list[str]:
        """Learn `size` subwords from `lines`, write the model, and return its symbols."""

    def split(self, words: str) -> list[str]: ...

    def join(self, pieces: list[str]) -> str: ...


class SentencePiece:
    """BPE that changes no character. One that it has not seen is spelled in bytes."""

    def __init__(self, model: Path, symbols: Iterable[str] = ()) -> None:
        from sentencepiece import SentencePieceProcessor

        self._processor = SentencePieceProcessor()
        try:
            self._processor.load_from_serialized_proto(model.read_bytes())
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
        return list(self._processor.encode(words, out_type=str))

    def join(self, pieces: list[str]) -> str:
        return str(self._processor.decode(pieces))


class BPE:
    """subword-nmt. Text that looks like its `@@`, or like fairseq's `</s>`, is escaped."""

    _ESCAPES = (("&", "&amp;"), ("<", "&lt;"), ("@@", "&at;&at;"))
    # A dictionary that was made elsewhere may have the rest of Moses's escapes.
    _MORE = (
        *((">", "&gt;"), ("'", "&apos;"), ('"', "&quot;")),
        *(("|", "&#124;"), ("[", "&#91;"), ("]", "&#93;")),
    )

    def __init__(self, model: Path, symbols: Iterable[str] = ()) -> None:
        from subword_nmt import apply_bpe

        symbols = set(symbols)
        moses = any(symbol.startswith(("&apos;", "&quot;")) for symbol in symbols)
        self._escapes = (*self._ESCAPES, *(self._MORE if moses else ()))
        # Given the symbols, it undoes the merges whose results the dictionary lacks.
        self._bpe = apply_bpe.BPE(io.StringIO(_read_codes(model)), vocab=symbols or None)

    @staticmethod
    def learn(lines: Iterable[str], size: int, model: Path) -> list[str]:
        from subword_nmt.learn_bpe import learn_bpe

        words = Counter(word for line in lines for word in _escaped(line, BPE._ESCAPES).split())
        with model.open("w", encoding="utf-8") as codes, contextlib.redirect_stderr(io.StringIO()):
            learn_bpe([f"{word} {n}" for word, n in words.items()], codes, size, is_dict=True)
        if len(model.read_bytes().splitlines()) < 2:
            raise UserError("The bitext is too small for BPE: no pair of characters occurs twice.")
        segment = BPE(model)._bpe.segment_tokens
        counts: Counter[str] = Counter()
        for word, count in words.items():
            counts.update(dict.fromkeys(segment([word]), count))
        # Each character in both forms, so that any word of known characters can be spelled.
        letters = sorted({letter for word in words for letter in word})
        spelling = [letter + suffix for letter in letters for suffix in ("", "@@")]
        return list(dict.fromkeys([symbol for symbol, _ in counts.most_common()] + spelling))

    def split(self, words: str) -> list[str]:
        return list(self._bpe.segment_tokens(_escaped(words, self._escapes).split()))

    def join(self, pieces: list[str]) -> str:
        words = re.sub(r"@@( |$)", "", " ".join(pieces))
        for plain, escaped in reversed(self._escapes):
            words = words.replace(escaped, plain)
        return words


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


SUBWORDS: dict[SubwordsName, type[Subwords]] = {"sentencepiece": SentencePiece, "bpe": BPE}
