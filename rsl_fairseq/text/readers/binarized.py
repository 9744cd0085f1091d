"""Reading what `fairseq-preprocess` wrote, as lines of subwords."""

from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.dictionary import EOS, Dictionary
from rsl_fairseq.text.indexed import read_indexed


def is_binarized(path: Path) -> bool:
    """Return whether `path` names the `.bin` file of a split."""
    return path.suffix == ".bin"


def dictionary_file(path: Path) -> Path:
    """Return the dictionary beside a `.bin` file, for the language that ends the file's name."""
    language = path.stem.rpartition(".")[2]
    return path.with_name(f"dict.{language}.txt" if "." in path.stem else "dict.txt")


def companions(path: Path) -> list[Path]:
    """Return the files that are read with a `.bin` file: its index and its dictionary."""
    return [path.with_suffix(".idx"), dictionary_file(path)]


def read_subwords(path: Path) -> Iterator[str]:
    """Yield each line of a `.bin` file as the subwords that its dictionary gives."""
    for file in (path, *companions(path)):
        if not file.is_file():
            raise UserError(
                f"{file} does not exist. A .bin file is read with the .idx file and the dictionary"
                " that fairseq-preprocess wrote beside it."
            )
    symbols = Dictionary(dictionary_file(path)).symbols
    for number, ids in enumerate(read_indexed(path.with_suffix("")), 1):
        if ids and not 0 <= min(ids) <= max(ids) < len(symbols):
            raise UserError(
                f"{path}, line {number:,} has an id outside the {len(symbols):,} of"
                f" {dictionary_file(path)}. It was binarized with another dictionary."
            )
        yield " ".join([symbols[index] for index in (ids[:-1] if ids[-1:] == [EOS] else ids)])


def find_splits(folder: Path, split: str, languages: Sequence[str]) -> dict[str, list[Path]]:
    """Return the two `.bin` files of SPLIT, SPLIT1, SPLIT2 and so on in a data-bin, by name.

    As for fairseq, the files may be named for the opposite direction.
    """
    found: dict[str, list[Path]] = {}
    for number in count():
        name, pairs = f"{split}{number or ''}", map("-".join, (languages, languages[::-1]))
        choices = ([folder / f"{name}.{pair}.{x}.bin" for x in languages] for pair in pairs)
        if not (files := next((each for each in choices if all(map(Path.is_file, each))), None)):
            break
        found[name] = files
    return found
