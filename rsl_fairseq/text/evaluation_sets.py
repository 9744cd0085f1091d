"""Refusing dev and test sets whose scores would mean nothing."""

from collections.abc import Mapping, Sequence

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.alignment import ShiftFinder
from rsl_fairseq.text.findings import warnings_for
from rsl_fairseq.text.language.comparison import comparable
from rsl_fairseq.text.readers.corpus import Corpus
from rsl_fairseq.text.readers.lines import Row
from rsl_fairseq.text.readers.preprocessed import UNKNOWN

_MAX_UNKNOWN = 0.02  # of the references' words


def read_sets(
    corpora: Mapping[str, Corpus], refuse_shifted: bool = False
) -> tuple[dict[str, list[Row]], list[str]]:
    """Return the rows of the set `dev` and of the test sets, by name, and notes for the user.

    Raises a `UserError` for a set without pairs, a reference that is the source, binarized
    references with many unknown words, and a test set that is mostly the dev set. A set that seems
    shifted gets a warning, or with `refuse_shifted` an error.
    """
    sets = {name: list(corpus.rows()) for name, corpus in corpora.items()}
    dev, notes = {comparable(row[0]) for row in sets.get("dev", ())}, []
    for name, rows in sets.items():
        file, whole = corpora[name].files[0], [row for row in rows if is_whole(row)]
        if len(corpora[name].languages) == 1:
            if not any(map(any, rows)):
                raise UserError(f"{file} has no sentence.")
            continue
        if not whole:
            raise UserError(f"{file} has no pair with two sides.")
        if sum(row[0] in row[1:] for row in whole) >= 0.95 * len(whole):
            raise UserError(
                f"A reference of the set {name} is its source, {file}, so copying would score 100."
                " Give the translation as `target`."
            )
        shifts = ShiftFinder(str(file))
        for row in rows:
            shifts.see(row)
        notes += warnings_for([shifts.finding()], refuse_shifted)
        if unscored := sum(bool(row[0]) for row in rows) - len(whole):
            notes.append(
                f"Note: {name} has lines with no reference ({unscored:,}). They are not scored."
            )
        if corpora[name].files[-1] in corpora[name].binarized_files():
            notes += _lost_words(name, [row[-1] for row in whole])
        shared = 0 if name == "dev" else sum(comparable(row[0]) in dev for row in whole)
        if 2 * shared > len(whole):
            raise UserError(
                f"The test set {name} ({file}) is the dev set: {shared:,} of its {len(whole):,}"
                " sources are in dev. The best model is chosen on dev, so give other text as test."
            )
        if shared:
            notes.append(f"Note: the test set {name} shares sources with dev ({shared:,}).")
    return sets, notes


def _lost_words(name: str, references: Sequence[str]) -> list[str]:
    words = " ".join(references).replace(UNKNOWN, f" {UNKNOWN} ").split()
    lost = words.count(UNKNOWN)
    found = (
        f"binarizing has made <unk> of {lost:,} of the {len(words):,} words in {name}'s references"
    )
    if lost > _MAX_UNKNOWN * len(words):
        raise UserError(
            f"Scores would not be of real text: {found}. Give that set's references as a text file."
        )
    return [f"Note: {found}. No translation can match those."] if lost else []


def is_whole(row: Sequence[str]) -> bool:
    """Return whether a row has a source and at least one reference."""
    return bool(row[0] and any(row[1:]))
