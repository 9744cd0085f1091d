"""fairseq's `dict.LANG.txt`, without importing fairseq."""

from collections.abc import Iterable
from pathlib import Path

from rsl_fairseq.storage import write_lines

SPECIALS = ("<s>", "<pad>", "</s>", "<unk>")
PAD, EOS, UNK = 1, 2, 3


def write_dictionary(path: Path, symbols: Iterable[str]) -> None:
    """The counts are all 1, since nothing uses them."""
    write_lines(path, (f"{symbol} 1" for symbol in symbols))


class Dictionary:
    def __init__(self, path: Path) -> None:
        with path.open(encoding="utf-8", newline="\n") as file:
            self.symbols = [*SPECIALS, *(line.rsplit(" ", 1)[0] for line in file)]
        self._ids = {symbol: index for index, symbol in enumerate(self.symbols)}

    def ids(self, pieces: Iterable[str]) -> list[int]:
        """Ending in EOS."""
        return [*(self._ids.get(piece, UNK) for piece in pieces), EOS]

    def pieces(self, ids: Iterable[int]) -> list[str]:
        """Without the special symbols."""
        return [self.symbols[index] for index in ids if index >= len(SPECIALS)]
