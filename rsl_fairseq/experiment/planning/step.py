"""A step: a few shell commands, run in the run folder, and what decides when to redo them."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from rsl_fairseq.experiment.planning.work import Work

KEY = "@KEY@"  # Stands for the step's key in the paths of `phases`.


class Place(NamedTuple):
    """Whose work a step is, as the report and `rsl export-labels` name it."""

    method: str = ""  # or `base`, `teachers` or `reverse`, for a training before the rounds
    round: int = 0
    model: str = ""


@dataclass(frozen=True)
class Step:
    """Its script finds its key in the variable `RSL_KEY`, and its `setup_key` in `RSL_SETUP`."""

    name: str  # such as base/transformer/train
    stage: str
    script: str
    outputs: list[str]
    settings: list[str] = field(default_factory=list)  # the flags that decide its outputs
    inputs: list[str] = field(default_factory=list)  # the other steps' outputs that decide them
    after: list[str] = field(default_factory=list)  # the steps that must finish first
    revisions: dict[str, int] = field(default_factory=dict)  # of the tools that it runs
    gpus: int = 0
    threads: int = 1
    phases: dict[str, int] = field(default_factory=dict)  # a training's folders, and their updates
    keep: bool = False  # whether outputs of earlier keys are kept, so that an undone edit is free
    long: bool = False  # a training or the work on labels, which is not redone without asking
    method: str = ""  # These three are its `Place`, for a training and for scoring labels on dev.
    round: int = 0
    model: str = ""
    updates_before: int = 0  # those that the model which it tunes has had in this run
    work: Sequence[Work] = field(default=(), compare=False)  # for estimates, and not stored

    def key(self, checksums: Mapping[str, str]) -> str:
        """Return the hash of all that decides its outputs, given the checksums of its inputs."""
        return make_key(self.settings, self.revisions, [checksums[path] for path in self.inputs])

    def setup_key(self, checksums: Mapping[str, str]) -> str:
        """Return that hash without the first input, which for a teacher is its shard of sources."""
        return make_key(self.settings, self.revisions, [checksums[x] for x in self.inputs[1:]])

    def checkpoint_folders(self, key: str) -> dict[Path, int]:
        """Return where each phase of a training saves under this key, with its updates."""
        return {Path(folder.replace(KEY, key)): updates for folder, updates in self.phases.items()}

    @property
    def version(self) -> str:
        """A hash by which a queued job sees that the plan has changed since it was submitted."""
        return make_key(self.settings, self.revisions, self.inputs)


def with_ancestors(plan: Sequence[Step], names: Iterable[str]) -> set[str]:
    """Return `names`, and the names of all the steps that must finish before those."""
    found = set(names)
    for step in reversed(plan):
        if step.name in found:
            found.update(step.after)
    return found


def make_key(*content: object) -> str:
    """Return 16 hexadecimal digits that stand for `content`."""
    return hashlib.sha256(json.dumps(content, default=str).encode()).hexdigest()[:16]
