"""fairseq's memory-mapped datasets (`.bin` and `.idx`), without importing fairseq.

The index is a header, each line's length as int32, and each line's byte offset as int64.
"""

import os
import struct
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from rsl_fairseq.errors import UserError
from rsl_fairseq.storage import published

_HEADER = struct.Struct("<9sQBQ")  # magic, version, type of the ids, number of lines
_MAGIC = b"MMIDIDX\0\0"
_UINT16, _INT32 = 8, 4
_LETTERS = {1: "B", 2: "b", 3: "h", _INT32: "i", 5: "q", _UINT16: "H", 9: "I", 10: "Q"}


@contextmanager
def indexed_writer(prefix: Path, vocabulary: int) -> Iterator[Callable[[Sequence[int]], None]]:
    """Yield a function that appends one line of ids. It keeps 4 bytes a line in memory."""
    letter, code = ("H", _UINT16) if vocabulary <= 2**16 else ("i", _INT32)
    sizes = array("i")
    with (
        published(Path(f"{prefix}.idx")) as index_path,
        published(Path(f"{prefix}.bin")) as data_path,
        index_path.open("wb") as index,
        data_path.open("wb") as data,
    ):

        def append(ids: Sequence[int]) -> None:
            data.write(array(letter, ids))
            sizes.append(len(ids))

        yield append
        offsets = np.cumsum(sizes, dtype=np.int64)
        offsets -= np.asarray(sizes)
        offsets *= array(letter).itemsize
        index.writelines([_HEADER.pack(_MAGIC, 1, code, len(sizes)), sizes, offsets.data])


def count_lines(prefix: Path) -> int:
    """Return the number of lines of a binarized dataset."""
    with open(f"{prefix}.idx", "rb") as index:
        return int(_HEADER.unpack(index.read(_HEADER.size))[-1])


def shard_range(lines: int, index: int, count: int) -> range:
    """Return the line numbers of part `index` of `count` nearly equal parts."""
    return range(lines * index // count, lines * (index + 1) // count)


def read_indexed(prefix: Path) -> Iterator[list[int]]:
    """Yield each line's ids, in order. Files that are cut or of another kind are refused."""
    with open(f"{prefix}.idx", "rb") as index, open(f"{prefix}.bin", "rb") as data:
        magic, _, code, count = _HEADER.unpack(index.read(_HEADER.size).ljust(_HEADER.size))
        if magic != _MAGIC or code not in _LETTERS:
            raise UserError(
                f"{prefix}.idx is no index in fairseq's usual format. Binarize the text again with"
                " --dataset-impl mmap, or give the text itself."
            )
        width = array(letter := _LETTERS[code]).itemsize
        whole = os.path.getsize(index.name) >= _HEADER.size + 12 * count
        sizes = array("i", index.read(4 * count) if whole else b"")
        if not whole or os.path.getsize(data.name) != width * np.sum(sizes, dtype=np.int64):
            raise UserError(
                f"{prefix}.bin and .idx do not match: one is cut short. Copy both again."
            )
        for size in sizes:
            yield array(letter, data.read(size * width)).tolist()
