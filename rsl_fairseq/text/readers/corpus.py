"""The one way in for users' text, whatever its format."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.language.tokenizers import detokenizer
from rsl_fairseq.text.readers import segments, tables
from rsl_fairseq.text.readers.lines import Row, aligned, raw_lines, read_lines

Format = Literal["text", "tsv", "quoted_tsv", "jsonl", "tmx", "xml", "sgm", "tags"]
_BY_SUFFIX: dict[str, Format] = {
    **{"tsv": "tsv", "jsonl": "jsonl", "ndjson": "jsonl", "json": "jsonl"},
    **{"tmx": "tmx", "xml": "xml", "sgm": "sgm", "sgml": "sgm"},
}
_TOKENIZED = re.compile(r"\w [.,]( |$)| @-@ | &(apos|quot|amp);|^&quot; ")


@dataclass(frozen=True)
class Corpus:
    """A file for each side, then any further references; or one file with all of them.

    With one language, it is monolingual text.
    """

    files: tuple[Path, ...]
    languages: tuple[str, ...]
    format: Format | None = None
    columns: tuple[str, ...] = ()
    header: bool = False
    encoding: str = "utf-8"
    tokenized: bool = False

    def rows(self) -> Iterator[Row]:
        """Every row, also those with an empty side: the source, then one or more targets."""
        combined = len(self.files) < len(self.languages)
        if not combined and (self.columns or self.header):
            raise UserError(f"{self.files[0]}: `columns` and `header` are for one file of pairs.")
        rows = self._combined(self.files[0]) if combined else self._separate()
        if not self.tokenized:
            return rows
        source, target = (detokenizer(self.languages[side]) for side in (0, -1))
        return ((source(row[0]), *map(target, row[1:])) for row in rows)

    def warning(self) -> str | None:
        """Of text that looks as Moses, or a spreadsheet, leaves it."""
        rows = [] if self.tokenized else list(islice(filter(any, self.rows()), 1000))
        table = len(self.files) < len(self.languages) and not self.format
        table = table and self._format(self.files[0]) in ("text", "tsv")
        if table and tables.looks_quoted([cell for row in rows for cell in row]):
            return (
                f"Warning: {self.files[0]} looks quoted by a spreadsheet, but its quotation marks"
                " are read as text. Set `format: quoted_tsv` (--format), or `tsv` to keep them."
            )
        if 4 * sum(any(map(_TOKENIZED.search, row)) for row in rows) <= len(rows):
            return None
        return (
            f"Warning: {self.files[0]} looks tokenized already. Set `tokenized: true` on it"
            " (--tokenized), which undoes that and its escapes. To keep it as it is, set"
            " text.source_tokenizer and text.target_tokenizer to none; scores are then of"
            " tokenized text, and compare with no others."
        )

    def _format(self, path: Path) -> Format:
        name = re.sub(r"\.(gz|bz2|xz|zst)$", "", path.name.lower())
        by_name = "tags" if ".tags." in name else _BY_SUFFIX.get(name.rpartition(".")[2], "text")
        return self.format or by_name

    def _combined(self, path: Path) -> Iterator[Row]:
        from rsl_fairseq.text.readers import trees

        kind, lines = self._format(path), raw_lines(path, self.encoding)
        if kind in ("sgm", "tags"):
            raise UserError(f"{path} holds one language. Give the other side's file too.")
        if kind == "jsonl":
            return tables.read_jsonl(path, lines, self.languages, self.columns)
        if kind in ("tmx", "xml"):
            return (trees.read_tmx if kind == "tmx" else trees.read_wmt_xml)(path, self.languages)
        cells = tables.split_tabs(path, lines, quoted=kind == "quoted_tsv")
        return tables.read_tsv(path, cells, self.languages, self.columns, self.header)

    def _separate(self) -> Iterator[Row]:
        if len(self.files) > 1 and all(self._format(path) in ("sgm", "xml") for path in self.files):
            return segments.match_segments(self.files, list(map(self._segments, self.files)))
        return aligned(self.files, list(map(self._side, self.files)))

    def _side(self, path: Path) -> Iterable[str]:
        kind = self._format(path)
        if kind in ("tsv", "quoted_tsv", "jsonl", "tmx"):
            raise UserError(
                f"{path} is named as a file of pairs, but is given as one language's text. Give it"
                " alone, as `file`; or if it is plain text, set `format: text`."
            )
        if kind in ("sgm", "xml"):
            return self._segments(path)[0].values()
        lines = read_lines(path, self.encoding)
        return segments.without_talk_tags(lines) if kind == "tags" else lines

    def _segments(self, path: Path) -> list[segments.Segments]:
        lines = raw_lines(path, self.encoding)
        return segments.read_segments(path, lines, escaped=self._format(path) == "xml")


def sacrebleu_files(name: str, languages: Sequence[str]) -> tuple[Path, ...]:
    """The source and references of a public test set, which sacreBLEU downloads once."""
    from sacrebleu import DATASETS, get_reference_files, get_source_file

    if name not in DATASETS:
        raise UserError(f"sacreBLEU has no test set {name}. `sacrebleu --list` names them.")
    if (pair := "-".join(languages)) not in (pairs := DATASETS[name].langpairs):
        raise UserError(f"sacreBLEU's {name} has no {pair}. It has {', '.join(pairs)}.")
    try:
        return tuple(map(Path, [get_source_file(name, pair), *get_reference_files(name, pair)]))
    except (OSError, SystemExit) as error:
        raise UserError(
            f"sacreBLEU could not download {name}: {error}. Without internet, copy its folder"
            " (~/.sacrebleu, or $SACREBLEU) from a machine that has run this."
        ) from None
