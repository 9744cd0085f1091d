"""Raw text to its translation with an ONNX export, which carries a copy of this code."""

import io
import sys
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from rsl_fairseq.inference.conversion.onnx.search import OnnxSearch
from rsl_fairseq.inference.model_folder import DecodingSettings
from rsl_fairseq.text.batches import length_batches
from rsl_fairseq.text.language.forms import tidy
from rsl_fairseq.text.text_pipeline import TextPipeline

LONGEST_SOURCE = 1024  # subwords. Attention takes quadratic time.
_BATCH_TOKENS = 1000
_CHARACTERS_AT_ONCE = 200_000


class Translator:
    """Translates with the export in `folder`. With `threads` 0, onnxruntime chooses how many."""

    def __init__(self, folder: str | PathLike[str], threads: int = 0) -> None:
        self._settings = DecodingSettings.load(Path(folder))
        self._text = TextPipeline(Path(folder))
        self._search = OnnxSearch(Path(folder), self._settings, threads)

    def translate(self, lines: Iterable[str]) -> list[str]:
        """Return one translation for each line, in order. A blank line stays blank."""
        if isinstance(lines, str):
            raise TypeError("Give a list of lines, not one string.")
        sources = [self._text.source.encode(tidy(line)) for line in lines]
        if (longest := max(map(len, sources), default=0)) > LONGEST_SOURCE:
            raise ValueError(
                f"A line has {longest:,} subwords, and may have {LONGEST_SOURCE:,}. Give one"
                " sentence a line."
            )
        ratio, extra = self._settings.max_length_ratio, self._settings.extra_length
        waiting = [at for at, source in enumerate(sources) if len(source) > 1]
        found = [""] * len(sources)
        for batch in length_batches(sources, waiting, _BATCH_TOKENS):
            limits = [int(ratio * len(sources[at]) + extra) for at in batch]
            results = self._search.search([sources[at] for at in batch], limits)
            for at, ids in zip(batch, results, strict=True):
                found[at] = self._text.target.decode(ids)
        return found


def main(folder: Path) -> None:
    """Translate standard input to standard output, in UTF-8."""
    translator = Translator(folder)
    text = io.TextIOWrapper(sys.stdin.buffer, "utf-8", newline="\n")
    try:
        while lines := text.readlines(_CHARACTERS_AT_ONCE):
            sys.stdout.buffer.writelines(f"{x}\n".encode() for x in translator.translate(lines))
    except ValueError as error:
        sys.exit(f"Error: {error}")
