"""Taking dev and test sets from a bitext."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from rsl_fairseq.cli.drafting.trained_text import TrainedText
from rsl_fairseq.errors import UserError
from rsl_fairseq.privacy import as_private_as
from rsl_fairseq.storage import write_lines
from rsl_fairseq.text.cleaning import Cleaner, HeldOut, comparable
from rsl_fairseq.text.filters import FILTERS
from rsl_fairseq.text.filters.sample import Sample
from rsl_fairseq.text.readers.corpus import Corpus
from rsl_fairseq.text.readers.lines import Row
from rsl_fairseq.text.removals import Tally, described

_MIN_PAIRS = 200
_MAX_SIZE = 1000
_CANDIDATES = 5  # for each pair that is needed, since pairs may share a sentence


def hold_out(
    corpus: Corpus,
    pairs: int,
    names: Sequence[str],
    given: HeldOut,
    trained: TrainedText | None = None,
) -> dict[str, list[Row]]:
    """Return random pairs for each name: a twentieth of the bitext's `pairs`, at most 1,000.

    They pass all the filters, and a model has not `trained` on them. No sentence is in two of them,
    or in the sets that the user has `given`, in any spelling. They stay in the bitext's file.
    Cleaning removes them from training, and with them every other pair that shares a sentence.
    """
    if pairs < _MIN_PAIRS:
        raise UserError(f"{pairs} pairs are too few to split. Give --dev and --test.")
    cleaner, tally = Cleaner([corpus], (0, 1), FILTERS), Tally()
    candidates = Sample(_CANDIDATES * _MAX_SIZE * len(names))
    cleaner.learn()
    for entry in cleaner.entries(given):
        is_known = entry.outcome == "kept" and trained and trained.has(entry.row)
        tally.add("trained" if is_known else entry.outcome, entry.row)
        if entry.outcome == "kept" and not is_known:
            candidates.add(entry.row)
    passed_over = described(tally.counts)
    if known := tally.counts["trained"]:
        passed_over.append(f"{known:,} that the model has trained on")
    size, seen, chosen = min((pairs - known) // 20, _MAX_SIZE), set[str](), list[Row]()
    for row in candidates.rows():
        if seen.isdisjoint(sides := set(map(comparable, row))):
            chosen.append(tuple(row))
            seen |= sides
    if pairs - known < _MIN_PAIRS or len(chosen) < size * len(names):
        why = f"has {', '.join(passed_over)}, which leaves too few pairs"
        raise UserError(
            f"{corpus.files[0]} {why if passed_over else 'repeats itself too much'} to split. Give"
            " --dev and --test."
        )
    if passed_over:
        print(f"Not used for {' or '.join(names)}: {', '.join(passed_over)}.")
    return {name: chosen[at * size : (at + 1) * size] for at, name in enumerate(names)}


def write_part(path: Path, lines: Iterable[str], sources: Sequence[Path]) -> None:
    """Write lines that were taken from `sources`, for no more readers than those all have."""
    with as_private_as(sources, path.parent):
        write_lines(path, lines)
