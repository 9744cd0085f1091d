"""fairseq's `dict.LANG.txt`, without importing fairseq."""

from collections.abc import Iterable
from pathlib import Path

from rsl_fairseq.errors import UserError
from rsl_fairseq.storage import write_lines
from rsl_fairseq.text.placeholders import is_reserved

SPECIALS = ("<s>", "<pad>", "</s>", "<unk>")
PAD, EOS, UNK = 1, 2, 3
_OVERWRITE = " #fairseq:overwrite"  # The symbol is there already, and now gets this line's id.
_LOST_FLAG = f" fairseq-preprocess drops the{_OVERWRITE} of a --srcdict, so use that file itself."


def write_dictionary(path: Path, symbols: Iterable[str]) -> None:
    """Write a dictionary of `symbols`. Their counts are all 1, since nothing uses them."""
    write_lines(path, (f"{symbol} 1" for symbol in symbols))


class Dictionary:
    """The subwords of a dictionary file, with the ids that fairseq gives them."""

    def __init__(self, path: Path) -> None:
        self.symbols = list(SPECIALS)
        self._ids = {symbol: index for index, symbol in enumerate(SPECIALS)}
        with path.open(encoding="utf-8", errors="replace") as file:
            for number, line in enumerate(file, 1):
                entry = line.rstrip().removesuffix(_OVERWRITE)
                symbol, space, count = entry.rpartition(" ")
                repeated = symbol in self._ids and entry == line.rstrip()
                if repeated or not space or not count.removeprefix("-").isdecimal():
                    advice = _LOST_FLAG if repeated else ""
                    raise UserError(
                        f"{path} is no fairseq dictionary: line {number:,} is not a new symbol,"
                        f" a space and a count.{advice}"
                    )
                self._ids[symbol] = len(self.symbols)
                self.symbols.append(symbol)

    def ids(self, pieces: Iterable[str]) -> list[int]:
        """Return the id of each subword, and then EOS."""
        return [*(self._ids.get(piece, UNK) for piece in pieces), EOS]

    def pieces(self, ids: Iterable[int]) -> list[str]:
        """Return the subword of each id, leaving out placeholders and symbols such as EOS."""
        symbols = (self.symbols[index] for index in ids)
        return [each for each in symbols if each not in SPECIALS and not is_reserved(each)]
