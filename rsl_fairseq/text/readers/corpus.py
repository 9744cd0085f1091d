"""The one way in for users' text, whatever its format."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import islice
from pathlib import Path

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.language.codes import looks_swapped, primary
from rsl_fairseq.text.readers import archives, delimited, preprocessed, records, segments, workbooks
from rsl_fairseq.text.readers.binarized import companions, is_binarized, read_subwords
from rsl_fairseq.text.readers.formats import Format
from rsl_fairseq.text.readers.lines import LONGEST_LINE, Row, Source, aligned, raw_lines, read_lines
from rsl_fairseq.text.readers.tables import read_table
from rsl_fairseq.text.readers.unsupported import check_suffix, only_plain_text

_BY_SUFFIX: dict[str, Format] = {
    **{"tsv": "tsv", "csv": "csv", "xlsx": "xlsx", "xlsm": "xlsx", "parquet": "parquet"},
    **{"jsonl": "jsonl", "ndjson": "jsonl", "json": "jsonl"},
    **{"xlf": "xliff", "xliff": "xliff", "sdlxliff": "xliff", "mqxliff": "xliff"},
    **{"mxliff": "xliff", "tmx": "tmx", "xml": "xml", "sgm": "sgm", "sgml": "sgm"},
}


@dataclass(frozen=True)
class Corpus:
    """Files of text with the settings for reading them, which are those of a config's `data`.

    `files` has one for each side and then any further references, or one with all of them. With
    one language, it is monolingual text. With `keep_subwords`, lines that come in subwords are
    `Segmented`.
    """

    files: tuple[Path, ...]
    languages: tuple[str, ...]
    format: Format | None = None
    columns: tuple[str, ...] = ()
    header: bool = False
    encoding: str = "utf-8"
    tokenized: bool | None = None
    segmented: bool | None = None
    delimiter: str | None = None
    sheet: str | None = None
    members: tuple[str, ...] = ()
    keep_subwords: bool = False

    def to_json(self) -> str:
        """Return the settings that are not defaults, as an argument for `rsl tool`."""
        values = {each: getattr(self, each.name) for each in fields(self)}
        given = {each.name: value for each, value in values.items() if value != each.default}
        return json.dumps(given, default=str)

    @classmethod
    def from_json(cls, text: str) -> "Corpus":
        """Return the corpus that `to_json` describes."""
        given = json.loads(text)
        given = {key: tuple(x) if isinstance(x, list) else x for key, x in given.items()}
        return cls(tuple(map(Path, given.pop("files"))), **given)

    def rows(self) -> Iterator[Row]:
        """Yield each source with its targets, as raw text in Unicode's composed form.

        Rows with an empty side are kept, so that line numbers stay true.
        """
        sources = self._sources()
        combined = len(sources) < len(self.languages)
        if not combined and (self.columns or self.header):
            raise UserError(f"{self.files[0]}: `columns` and `header` are for one file of pairs.")
        if binarized := self.binarized_files():
            if combined:
                raise UserError(
                    f"{binarized[0]} holds one language. Give the other side's file too."
                )
            return aligned(sources, [self._alone(*each) for each in enumerate(sources)])
        rows = self._combined(sources[0]) if combined else self._separate(sources)
        settings = self.segmented, self.tokenized, self.keep_subwords
        return preprocessed.restored(rows, self.languages, *settings)

    def binarized_files(self) -> list[Path]:
        """Return those of `files` that fairseq-preprocess wrote."""
        return [] if self.format else list(filter(is_binarized, self.files))

    def all_files(self) -> list[Path]:
        """Return every file that is read: `files`, and a binarized one's index and dictionary."""
        return [*self.files, *(x for path in self.binarized_files() for x in companions(path))]

    def warning(self) -> str | None:
        """Return a warning if the text looks tokenized, or its sides look swapped."""
        names = [path.name for path in self.files[:2]]
        rows = list(islice(filter(any, self.rows()), preprocessed.FIRST_LINES))
        named = [archives.named_for(language, names) for language in self.languages]
        if named == [names[1:], names[:1]] or looks_swapped(rows, self.languages):
            return (
                f"Warning: the sides of {' and '.join(names)} look swapped. The first is read as"
                f" {self.languages[0]}, and the second as {self.languages[1]}."
            )
        if self.tokenized is not None or not preprocessed.looks_tokenized(rows):
            return None
        return (
            f"Warning: {self.files[0]} looks tokenized already. Set `tokenized: true` on it"
            " (--tokenized), which undoes that and its escapes. To keep it as it is, set"
            " `tokenized: false`, and text.source_tokenizer and text.target_tokenizer to none;"
            " scores are then of tokenized text, and compare with no others."
        )

    def preview(self, count: int = 3) -> str:
        """Return the first pairs as they are read, for the user to see that the sides are right."""
        lines = [
            f"  {language}: {line if len(line) <= 90 else line[:89] + '…'}"
            for row in islice(filter(all, self.rows()), count)
            for language, line in zip(self.languages, row, strict=False)
        ]
        printable = (re.sub(r"[\x00-\x1f\x7f-\x9f]", "�", line) for line in lines)
        return "\n".join([f"{' and '.join(path.name for path in self.files)}:", *printable])

    def _sources(self) -> list[Source]:
        found: list[Source] = []
        for at, path in enumerate(self.files):
            held = self.languages if len(self.files) == 1 else [self.languages[min(at, 1)]]
            members = self.members if len(self.files) == 1 else self.members[at : at + 1]
            zipped = path.suffix.lower() == ".zip"
            found += archives.unzipped(path, held, members) if zipped else [path]
        return found

    def _format(self, path: Source) -> Format:
        name = re.sub(r"\.(gz|bz2|xz|zst)$", "", path.name.lower())
        suffix = name.rpartition(".")[2]
        if not self.format and suffix not in self.languages:
            check_suffix(path, suffix)
        return self.format or ("tags" if ".tags." in name else _BY_SUFFIX.get(suffix, "text"))

    def _combined(self, path: Source) -> Iterator[Row]:
        kind, languages = self._format(path), self.languages
        if kind in ("sgm", "tags"):
            raise UserError(f"{path} holds one language. Give the other side's file too.")
        if kind in ("tmx", "xliff", "xml"):
            from rsl_fairseq.text.readers.trees import read_xml

            return read_xml(path, languages)
        if kind in ("jsonl", "parquet"):
            lines = records.json_records(path, self.encoding)
            found = lines if kind == "jsonl" else records.parquet_records(path)
            return _bounded(path, records.read_records(path, found, languages, self.columns))
        if kind == "xlsx":
            cells = workbooks.xlsx_cells(path, self.sheet)
            return _bounded(path, read_table(path, cells, languages, self.columns, self.header))
        if kind == "csv" or self.delimiter not in (None, "\t"):
            cells = delimited.csv_cells(path, self.encoding, self.delimiter, languages)
        else:
            quoted = kind == "quoted_tsv" if self.format else None
            cells = delimited.tsv_cells(path, self.encoding, quoted, languages)
        return read_table(path, cells, languages, self.columns, self.header)

    def _separate(self, sources: Sequence[Source]) -> Iterator[Row]:
        if len(sources) > 1 and all(self._format(path) in ("sgm", "xml") for path in sources):
            return segments.match_segments(sources, self._segments)
        return aligned(sources, list(map(self._side, sources)))

    def _alone(self, at: int, path: Source) -> Iterator[str]:
        """One side, restored by itself, since binarized sources may have raw references."""
        if isinstance(path, Path) and path in self.binarized_files():
            lines: Iterable[str] = read_subwords(path)
            segmented: bool | None = self.segmented is not False
        else:
            lines, segmented = self._side(path), self.segmented
        settings = segmented, self.tokenized, self.keep_subwords
        rows = preprocessed.restored(zip(lines), [self.languages[min(at, 1)]], *settings)
        return (row[0] for row in rows)

    def _side(self, path: Source) -> Iterable[str]:
        kind = self._format(path)
        if kind in ("sgm", "xml"):
            return (row[0] for row in segments.match_segments([path], self._segments))
        if kind not in ("text", "tags"):
            raise UserError(
                f"{path} is named as a file of pairs, but is given as one language's text. Give it"
                " alone, as `file`; or if it is plain text, set `format: text`."
            )
        lines = read_lines(path, self.encoding)
        if kind == "tags":
            return segments.without_talk_tags(lines)
        return lines if self.format else only_plain_text(path, lines)

    def _segments(self, path: Source) -> Iterator[segments.Segment]:
        lines = raw_lines(path, self.encoding, None)
        return segments.read_segments(path, lines, escaped=self._format(path) == "xml")


def _bounded(path: Source, rows: Iterable[Row]) -> Iterator[Row]:
    """For formats whose text has not been through the checks on a file's lines."""
    for number, row in enumerate(rows, 1):
        if any("\0" in line or len(line) > LONGEST_LINE for line in row):
            raise UserError(
                f"{path}, pair {number:,} has a NUL character, or over {LONGEST_LINE:,} characters."
            )
        yield row


def sacrebleu_files(name: str, languages: Sequence[str]) -> tuple[Path, ...]:
    """Return the source and reference files of a public test set. sacreBLEU downloads it once."""
    from sacrebleu import DATASETS, get_reference_files, get_source_file

    if name not in DATASETS:
        raise UserError(f"sacreBLEU has no test set {name}. `sacrebleu --list` names them.")
    pair, pairs = "-".join(languages), DATASETS[name].langpairs
    if pair not in pairs and (pair := "-".join(map(primary, languages))) not in pairs:
        raise UserError(f"sacreBLEU's {name} has no {pair}. It has {', '.join(pairs)}.")
    try:
        return tuple(map(Path, [get_source_file(name, pair), *get_reference_files(name, pair)]))
    except (OSError, SystemExit) as error:
        raise UserError(
            f"sacreBLEU could not download {name}: {error}. Without internet, copy its folder"
            " (~/.sacrebleu, or $SACREBLEU) from a machine that has run this."
        ) from None
