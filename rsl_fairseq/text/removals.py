"""The record of what cleaning leaves out: reasons, counts, examples and a file of the lines."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from rsl_fairseq.storage import published

# Each reason for which a filter removes a row: its words after a count, and its key in `cleaning`.
REASONS = {
    "copy": ("untranslated copies", "copies"),
    "wrong_language": ("in another language", "wrong_language"),
    "swapped": ("with swapped sides", "wrong_language"),
    "misaligned": ("misaligned", "misaligned"),
    "numbers": ("with numbers that disagree", "numbers"),
    "markup": ("with markup, code or no text", "markup"),
    "verse_range": ("in a range of verses", "markup"),
}
# What is counted besides, of rows that are changed and not removed.
CHANGES = {
    "repaired": ("with mojibake repaired", "mojibake"),
    "split": ("split into sentences", "split_sentences"),
}
_EXAMPLES = 3  # of each reason


@dataclass
class Tally:
    """How many rows have had each outcome, and the first few that each filter has removed."""

    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, list[list[str]]] = field(default_factory=dict)

    def add(self, outcome: str, row: Sequence[str]) -> None:
        """Count a row."""
        self.counts[outcome] += 1
        if outcome in REASONS and self.counts[outcome] <= _EXAMPLES:
            self.examples.setdefault(outcome, []).append([line[:300] for line in row])


def described(counts: Mapping[str, int]) -> list[str]:
    """Return the filters' counts in words, such as `12 misaligned (cleaning.misaligned)`."""
    return [
        f"{counts[reason]:,} {words} (cleaning.{key})"
        for reason, (words, key) in (REASONS | CHANGES).items()
        if counts.get(reason)
    ]


def shown(examples: Mapping[str, Sequence[Sequence[str]]]) -> list[str]:
    """Return a line for a terminal for each example, without control characters."""
    return [
        f"  {reason}: " + "  |  ".join(map(_shortened, row))
        for reason, rows in examples.items()
        for row in rows
    ]


@contextmanager
def removed_list(path: Path | None) -> Iterator[Callable[..., None]]:
    """Yield a function that writes a row, its reason and any keywords as a line of JSON to `path`.

    Without a path, the function does nothing.
    """
    if not path:
        yield lambda *_, **__: None
        return
    with published(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:

        def write(reason: str, row: Sequence[str], /, **place: object) -> None:
            text = zip(("source", "target") if len(row) == 2 else ("text",), row, strict=True)
            print(
                json.dumps({"reason": reason, **dict(text), **place}, ensure_ascii=False), file=file
            )

        yield write


def _shortened(line: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in line)
    return printable if len(printable) <= 70 else printable[:69] + "…"
