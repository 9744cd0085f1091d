"""Raw text to its translation with an ONNX export, which carries a copy of this code."""

import argparse
import csv
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import IO

from rsl_fairseq.errors import UserError
from rsl_fairseq.inference.conversion.onnx.search import OnnxSearch
from rsl_fairseq.inference.model_folder import DecodingSettings
from rsl_fairseq.storage import read_json
from rsl_fairseq.text.language.codes import matching
from rsl_fairseq.text.loops import LoopRule
from rsl_fairseq.text.real_text.translation import LineTranslator
from rsl_fairseq.text.text_pipeline import TextPipeline, TextSettings

GLOSSARY = "glossary.json"
_BYTES_AT_ONCE = 200_000
_GLOSSARY_ADVICE = "For any other format of pairs, use `rsl export --glossary`."


class Translator:
    """Translates with the export in `folder`, as `rsl translate` does with its model.

    With `threads` 0, onnxruntime chooses how many. `glossary` maps source terms to target terms,
    or is a TSV or CSV file of such pairs. It replaces the export's own glossary.
    """

    def __init__(
        self,
        folder: str | PathLike[str],
        threads: int = 0,
        *,
        split_sentences: bool = True,
        glossary: str | PathLike[str] | Mapping[str, str] | None = None,
    ) -> None:
        folder = Path(folder)
        terms = _terms(folder, glossary)
        self._settings = DecodingSettings.load(folder)
        text = TextPipeline(folder)
        loops = LoopRule(text.source.dictionary.symbols, text.target.dictionary.symbols)
        self._search = OnnxSearch(folder, self._settings, loops, threads)
        graphs = self._search.graphs
        self._lines = LineTranslator(
            text, graphs["placeholders"], graphs["longest_source"], terms, split_sentences
        )

    def translate(self, lines: Iterable[str]) -> list[str]:
        """Return one translation for each line, in order. A blank line stays blank."""
        if isinstance(lines, str):
            raise TypeError("Give a list of lines, not one string.")
        rows = self._lines.ranked(list(lines), self._search.search, self._settings.length_penalty)
        return [row[0].text for row in rows]


def main(folder: Path) -> None:
    """Translate standard input to standard output, in UTF-8."""
    parser = argparse.ArgumentParser(
        description="Translate UTF-8 text from standard input, one line out for each line in."
    )
    parser.add_argument(
        "--glossary",
        metavar="TERMS",
        help="a TSV or CSV file with a source term and its target term on each line",
    )
    parser.add_argument(
        "--split-sentences",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="translate each line sentence by sentence, which is the default",
    )
    parser.add_argument("--threads", type=int, default=0, help="by default, onnxruntime chooses")
    try:
        translator = Translator(folder, **vars(parser.parse_args()))
        for lines in _batches(sys.stdin.buffer):
            sys.stdout.buffer.writelines(f"{x}\n".encode() for x in translator.translate(lines))
            sys.stdout.buffer.flush()
    except UserError as error:
        sys.exit(f"Error: {error}")


def _batches(stream: IO[bytes]) -> Iterator[list[str]]:
    """Yield the lines in batches. Those before a line that is not text come before its error."""
    number = 0
    while raw := stream.readlines(_BYTES_AT_ONCE):
        lines: list[str] = []
        for line in raw:
            number += 1
            try:
                lines.append(_decoded(line))
            except ValueError as error:
                yield lines
                raise UserError(f"standard input, line {number:,}: {error}") from None
        yield lines


def _decoded(line: bytes) -> str:
    if b"\0" in line:
        raise ValueError("there is a NUL byte, as in UTF-16. Convert the text to UTF-8 with iconv.")
    if not line.endswith(b"\n") and b"\r" in line.strip():
        raise ValueError("it has carriage returns but no line feed. Convert its line ends.")
    try:
        return line.decode("utf-8-sig")
    except UnicodeError:
        raise ValueError("this is not UTF-8. Convert the text with iconv.") from None


def _terms(
    folder: Path, glossary: str | PathLike[str] | Mapping[str, str] | None
) -> Iterable[Sequence[str]]:
    if glossary is None:
        return read_json(folder / GLOSSARY)["terms"] if (folder / GLOSSARY).exists() else []
    if isinstance(glossary, Mapping):
        return glossary.items()
    return _read_terms(Path(glossary), TextSettings.load(folder))


def _read_terms(path: Path, text: TextSettings) -> list[list[str]]:
    """Read two columns. A first line that names the two languages gives their order."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            cells = csv.reader(
                file, "excel" if path.suffix.lower() == ".csv" else "excel-tab", strict=True
            )
            rows = [pair for row in cells if (pair := [cell for cell in row if cell.strip()])]
    except (OSError, UnicodeError, csv.Error) as error:
        raise UserError(f"{path} cannot be read: {error}. {_GLOSSARY_ADVICE}") from None
    if not rows or any(len(row) != 2 for row in rows):
        raise UserError(
            f"{path} must have a source term and its target term on each line. {_GLOSSARY_ADVICE}"
        )
    header = [*matching(text.source, rows[0]), *matching(text.target, rows[0])]
    if header == rows[0]:
        return rows[1:]
    return [row[::-1] for row in rows[1:]] if header == rows[0][::-1] else rows
