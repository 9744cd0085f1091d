"""What cleaning will do to the training text, and what is wrong in files that it does not touch."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from rsl_fairseq.text.alignment import ShiftFinder
from rsl_fairseq.text.cleaning import Cleaner, HeldOut, Row
from rsl_fairseq.text.filters import whole_files
from rsl_fairseq.text.filters.rules import repaired
from rsl_fairseq.text.filters.sample import Sample
from rsl_fairseq.text.findings import Finding
from rsl_fairseq.text.readers.corpus import Corpus
from rsl_fairseq.text.removals import REASONS, Tally, described, shown
from rsl_fairseq.text.segmented import packed_row

_MIN_REMOVED = 20  # rows, below which their share of a corpus says nothing
_CERTAIN = "copy", "markup", "verse_range"
_FALSE_ALARMS = 0.02  # The other filters may flag this share of a sound dev or test set.
_LISTED = 5  # line numbers


class Survey:
    """A dry run of a `Cleaner` that has learned. Repeated rows count as kept."""

    def __init__(self, cleaner: Cleaner, held_out: HeldOut, see: Callable[[Row], None]) -> None:
        """`see` is called with each row that is kept."""
        self.tally, self.sample, self.characters = Tally(), Sample(), 0
        self._cleaner = cleaner
        self._by_corpus = [Tally() for _ in cleaner.corpora]
        self._shifts = [ShiftFinder(str(corpus.files[0])) for corpus in cleaner.corpora]
        kept, removed, is_bitext = hashlib.sha256(), hashlib.sha256(), len(cleaner.sides) == 2
        for entry in cleaner.entries(held_out):
            row, outcome = entry.row, entry.outcome
            self.tally.add(outcome, row)
            self._by_corpus[entry.corpus].add(outcome, row)
            for change in entry.changes:
                self.tally.counts[change] += 1
            if is_bitext:
                self._shifts[entry.corpus].see(row)
            if outcome == "kept":
                kept.update(packed_row(row).encode() + b"\n")
                self.characters += len(row[0])
                see(row)
                if is_bitext:
                    self.sample.add(row)
            else:
                removed.update(f"{outcome}\t{entry.number}\t{packed_row(row)}\n".encode())
        self.digest, self.removed_digest = kept.hexdigest()[:16], removed.hexdigest()[:16]

    def findings(self) -> Iterator[Finding | None]:
        """Yield the corpora that seem shifted, and those of which the filters remove most."""
        yield from (shifts.finding() for shifts in self._shifts)
        for corpus, tally in zip(self._cleaner.corpora, self._by_corpus, strict=True):
            removed = sum(tally.counts[reason] for reason in REASONS)
            if removed > max(tally.counts["kept"], _MIN_REMOVED):
                summary = (
                    f"Cleaning would remove most of {whole_files.names(corpus)}, and keep only"
                    f" {tally.counts['kept']:,} lines: {', '.join(described(tally.counts))}. Set a"
                    " filter's key to false to turn it off. Examples:"
                )
                yield Finding("\n".join([summary, *shown(tally.examples)]))


def wrong_files(cleaner: Cleaner, dev: Corpus, dev_rows: Sequence[Row]) -> Iterator[Finding]:
    """Yield the corpora of a `Cleaner` that has learned whose languages seem wrong."""
    for corpus, sample in zip(cleaner.corpora, cleaner.samples, strict=True):
        rows = sample.rows()
        problem = whole_files.misnamed(corpus, rows) if len(cleaner.sides) == 2 else ""
        if problem := problem or whole_files.unlike_dev(corpus, rows, cleaner.sides, dev, dev_rows):
            yield Finding(problem)


def set_notes(name: str, rows: Sequence[Row], bitext: Cleaner) -> list[str]:
    """Return what the bitext's filters would object to in a dev or test set."""
    pairs = {number: row[:2] for number, row in enumerate(rows, 1) if len(row) > 1 and all(row[:2])}
    judged = list(pairs.values())
    outcomes = dict(zip(pairs, bitext.judge.adapted_to(judged).outcomes(judged), strict=True))
    numbers = {
        REASONS[reason][0]: [number for number, outcome in outcomes.items() if outcome == reason]
        for reason, count in Counter(outcomes.values()).items()
        if reason in _CERTAIN or (reason != "kept" and count > 1 + _FALSE_ALARMS * len(pairs))
    }
    if "mojibake" in bitext.filters:
        numbers["with mojibake"] = [
            number for number, row in enumerate(rows, 1) if any(repaired(x) != x for x in row)
        ]
    parts = [
        f"{len(found):,} {words} (line {', '.join(map(str, found[:_LISTED]))}"
        + (", ...)" if len(found) > _LISTED else ")")
        for words, found in numbers.items()
        if found
    ]
    if not parts:
        return []
    return [
        f"Warning: of the {len(rows):,} lines of the set {name}, some seem faulty:"
        f" {'; '.join(parts)}. Dev and test sets are never filtered, so these lines are scored."
    ]
