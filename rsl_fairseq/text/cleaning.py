"""Leaving out of the training text what is empty, repeated, in dev and test, or junk."""

from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rsl_fairseq.storage import published
from rsl_fairseq.text.filters.judge import Judge
from rsl_fairseq.text.filters.rules import repaired, with_verse_ranges
from rsl_fairseq.text.filters.sample import Sample, lot
from rsl_fairseq.text.language.comparison import comparable
from rsl_fairseq.text.parallel import chunks
from rsl_fairseq.text.readers.corpus import Corpus
from rsl_fairseq.text.removals import Tally, removed_list
from rsl_fairseq.text.segmented import Segmented, packed
from rsl_fairseq.text.sentences import split_sentences

__all__ = ["Cleaner", "Entry", "HeldOut", "Overlap", "comparable"]

_CHUNK = 10_000  # rows that are judged at once

Row = Sequence[str]


class HeldOut:
    """The sentences of dev and test sets, to be found again in training text by `comparable`."""

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self._sides: tuple[set[str], set[str]] = set(), set()
        for source, *references in rows:
            self._sides[0].add(comparable(source))
            self._sides[1].update(map(comparable, references))

    def outcome(self, row: Row, sides: Sequence[int]) -> str:
        """Return `empty`, `held_out` or `kept` for a row of training text.

        `row` has a line for each of `sides`, where 0 is the source and 1 the target.
        """
        if not all(row):
            return "empty"
        for line, side in zip(row, sides, strict=True):
            if self._sides[side] and comparable(line) in self._sides[side]:
                return "held_out"
        return "kept"


class Overlap:
    """Finds the rows of a test set that share a sentence with the training text."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self.found: set[int] = set()  # row numbers, from 1
        self._numbers: dict[tuple[int, str], list[int]] = {}
        for number, row in enumerate(rows, 1):
            for place, line in enumerate(row):
                self._numbers.setdefault((min(place, 1), comparable(line)), []).append(number)

    def see(self, row: Row, sides: Sequence[int]) -> None:
        """Add to `found` the rows that share a sentence with this row of training text."""
        for line, side in zip(row, sides, strict=True):
            self.found.update(self._numbers.pop((side, comparable(line)), ()))


@dataclass(slots=True)
class Entry:
    """A row on its way through cleaning."""

    row: Row
    corpus: int  # an index into the cleaner's corpora
    number: int  # of its row in that corpus, from 1
    outcome: str  # `kept`, or why it is left out
    changes: tuple[str, ...] = ()  # `repaired` and `split`, on the first entry that a row gives
    paragraph: Row | None = None  # the row of which it is one sentence


class Cleaner:
    """Cleans the corpora of the bitext, or of one side's monolingual text.

    It reads them twice, so that only a sample is in memory: first `learn`, and then `entries` or
    `write`. `sides` are as for `HeldOut.outcome`, and `filters` are some of `filters.FILTERS`.
    """

    def __init__(
        self, corpora: Sequence[Corpus], sides: Sequence[int], filters: Collection[str]
    ) -> None:
        self.corpora, self.sides, self.filters = corpora, sides, filters
        self.samples = Sample.for_each(len(corpora))
        self.sizes = [0] * len(corpora)  # the rows from which each sample is drawn
        self.judge = Judge(filters)
        self._hashes = array("Q")  # of every entry. A set of the lines would take far more memory.

    def learn(self, bitext: Sequence[Row] = ()) -> None:
        """Read all the text, and fit the filters. Monolingual text needs a `bitext` sample."""
        for entry in self._read():
            self._hashes.frombytes(lot(entry.row) if entry.outcome == "kept" else bytes(8))
            if self.filters and entry.outcome == "kept":
                self.samples[entry.corpus].add(entry.row)
                self.sizes[entry.corpus] += 1
        rows = sorted((row for sample in self.samples for row in sample.rows()), key=lot)
        if len(self.sides) == 2:
            self.judge = Judge.for_bitext(self.filters, rows)
        else:
            self.judge = Judge.for_monolingual(self.filters, rows, bitext, self.sides[0])

    def held_out(self, rows: Iterable[Row]) -> HeldOut:
        """Return the sentences of dev and test sets, also in the forms that cleaning gives them."""
        rows = list(rows)
        if "mojibake" in self.filters:
            rows += [list(map(repaired, row)) for row in rows]
        if "split_sentences" in self.filters and len(self.sides) == 1 and self.corpora:
            language = self.corpora[0].languages[0]
            lines = (x for row in rows for x in (row[1:] if self.sides[0] else row[:1]))
            rows += [(x, x) for line in list(lines) for x in split_sentences(line, language)]
        return HeldOut(rows)

    def entries(self, held_out: HeldOut) -> Iterator[Entry]:
        """Yield every row with its outcome. Repeated rows are not yet told apart."""
        paragraph: Row | None = None
        is_held_out = False
        for chunk in chunks(self._read(), _CHUNK):
            for entry in chunk:
                if entry.paragraph is not paragraph:  # Once for all its sentences.
                    paragraph = entry.paragraph
                    is_held_out = bool(
                        paragraph and held_out.outcome(paragraph, self.sides) != "kept"
                    )
                if entry.outcome == "kept":
                    entry.outcome = (
                        "held_out" if is_held_out else held_out.outcome(entry.row, self.sides)
                    )
            waiting = [entry for entry in chunk if entry.outcome == "kept"]
            outcomes = self.judge.outcomes([entry.row for entry in waiting])
            for entry, outcome in zip(waiting, outcomes, strict=True):
                entry.outcome = outcome
            yield from chunk

    def write(
        self,
        held_out: HeldOut,
        deduplicate: bool,
        outputs: Sequence[Path],
        removed: Path | None = None,
    ) -> Tally:
        """Write the rows that training may use, `packed` in a file for each side, and count all.

        The other rows go to the file `removed`.
        """
        tally = Tally()
        tally.counts.update(kept=0, empty=0, held_out=0, duplicate=0)
        _, groups = np.unique(np.frombuffer(self._hashes, np.uint64), return_inverse=True)
        is_written = np.zeros(len(groups), bool)  # by group of equal rows
        with ExitStack() as stack:
            drafts = [stack.enter_context(published(path)) for path in outputs]
            files = [
                stack.enter_context(x.open("w", encoding="utf-8", newline="\n")) for x in drafts
            ]
            list_removed = stack.enter_context(removed_list(removed))
            for entry, group in zip(self.entries(held_out), groups, strict=True):
                if entry.outcome == "kept" and deduplicate and is_written[group]:
                    entry.outcome = "duplicate"
                tally.add(entry.outcome, entry.row)
                for change in entry.changes:
                    tally.counts[change] += 1
                if entry.outcome == "kept":
                    is_written[group] = True
                    for file, line in zip(files, entry.row, strict=True):
                        file.write(packed(line) + "\n")
                else:
                    origin = str(self.corpora[entry.corpus].files[0])
                    list_removed(entry.outcome, entry.row, file=origin, row=entry.number)
        return tally

    def _read(self) -> Iterator[Entry]:
        """The rows after the repairs, with the outcomes that need nothing but their corpus."""
        splits = "split_sentences" in self.filters and len(self.sides) == 1
        repairs, ranges = "mojibake" in self.filters, "markup" in self.filters
        for at, corpus in enumerate(self.corpora):
            rows = (row[: len(self.sides)] for row in corpus.rows())
            marked = with_verse_ranges(rows) if ranges else ((row, False) for row in rows)
            for number, (read, in_range) in enumerate(marked, 1):
                row = tuple(map(repaired, read)) if repairs else read
                changes = () if row == read else ("repaired",)
                outcome = "empty" if not all(row) else "verse_range" if in_range else "kept"
                entry = Entry(row, at, number, outcome, changes)
                if splits and outcome == "kept" and not isinstance(row[0], Segmented):
                    yield from _sentences(entry, corpus.languages[0])
                else:
                    yield entry


def _sentences(entry: Entry, language: str) -> Iterator[Entry]:
    sentences = split_sentences(entry.row[0], language)
    if len(sentences) < 2:
        yield entry
        return
    changes = (*entry.changes, "split")
    for sentence in sentences:
        yield Entry((sentence,), entry.corpus, entry.number, "kept", changes, entry.row)
        changes = ()
