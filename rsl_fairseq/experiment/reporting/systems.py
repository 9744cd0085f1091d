"""The things that a run scores: each model, last checkpoint and ensemble of each round and seed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Entry = dict[str, Any]
"""One item of a list in `results.json`."""
Identity = tuple[str, int, str]
"""A method, a round and a model. The seeds of one student share it."""
OUTSIDE = "outside"
"""The method and the role of a system whose output the user gave."""


@dataclass(frozen=True)
class System:
    method: str
    round: int
    model: str
    seed: int | None  # None for a base model
    role: str  # model, ensemble or checkpoint
    folder: str
    updates: int
    controls: Sequence[str]  # the methods that it is compared with
    control: str | None  # what it can be a control for: it had the `bitext` alone, or `one_model`
    ctranslate2: bool  # whether that can run it

    @property
    def identity(self) -> Identity:
        return self.method, self.round, self.model

    @property
    def entry(self) -> Entry:
        return {"method": self.method, "round": self.round, "model": self.model, "seed": self.seed}

    def path(self, run: Path) -> Path:
        return run / self.folder


def identity(entry: Entry) -> Identity:
    """Return the method, round and model of an entry in `results.json`."""
    return entry["method"], entry["round"], entry["model"]


def by_identity(scores: Sequence[Entry], name: str) -> dict[Identity, list[Entry]]:
    """Return the scores on one set, with the seeds of each system together."""
    groups: dict[Identity, list[Entry]] = {}
    for score in scores:
        if score["set"] == name:
            groups.setdefault(identity(score), []).append(score)
    return groups


def mean(scores: Sequence[Entry], key: str) -> float:
    """Return the mean over seeds of one metric."""
    return float(sum(score[key] for score in scores) / len(scores))


def strongest_controls(scores: Sequence[Entry], best: Entry, name: str, key: str) -> list[Entry]:
    """Return a score of each kind of control's strongest system on one set, the stronger first.

    They are picked on that set itself, from all models and rounds. So a gain over them is never
    owed to a control that was unlucky on dev.
    """
    strongest: dict[str, Entry] = {}
    groups = by_identity(scores, name).values()
    for first, *_ in sorted(groups, key=lambda group: -mean(group, key)):
        if first["control"] and first["role"] == "model" and first["method"] != best["method"]:
            strongest.setdefault(first["control"], first)
    return list(strongest.values()) if best["round"] else []
