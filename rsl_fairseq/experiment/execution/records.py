"""What is noted of a finished step: its key, what went into it, and a checksum of each output."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from rsl_fairseq.experiment.planning.step import Step
from rsl_fairseq.storage import checksum, read_json, write_json

_FORMAT = 2
_MOST_RECORDS = 50  # of one step


class Output(NamedTuple):
    size: int
    checksum: str
    changed: int  # the file's ctime in ns. While that stays, the file need not be read again.

    @classmethod
    def of(cls, path: Path) -> "Output":
        status = path.stat()
        return cls(status.st_size, _checksum(path, status.st_ctime_ns), status.st_ctime_ns)

    def is_at(self, path: Path, reread: bool = False) -> bool:
        """Return whether the file at `path` has this content."""
        try:
            status = path.stat()
        except FileNotFoundError:
            return False
        if status.st_size != self.size:
            return False
        if reread:
            return checksum(path) == self.checksum
        changed = status.st_ctime_ns
        return changed == self.changed or _checksum(path, changed) == self.checksum


@dataclass(frozen=True)
class Record:
    key: str
    settings: list[str]
    revisions: dict[str, int]
    inputs: dict[str, str]  # the checksum of each
    outputs: dict[str, Output]
    usage: dict[str, float] = field(default_factory=dict)  # seconds, core_seconds and so on
    freed: bool = False  # whether `rsl clean` has deleted its outputs

    def differences(self, step: Step, checksums: Mapping[str, str]) -> list[str]:
        """Return how `step` differs from what made this record, as far as `checksums` tell."""
        found = [f"it had {each}" for each in self.settings if each not in step.settings]
        found += [f"it has {each}" for each in step.settings if each not in self.settings]
        if not found and self.settings != step.settings:
            found.append("the order of its settings changes")
        revised = (x for x, number in step.revisions.items() if self.revisions.get(x) != number)
        found += [f"the tool {name} has changed" for name in revised]
        found += [f"it now reads {path}" for path in step.inputs if path not in self.inputs]
        read = set(step.inputs)
        found += [f"it no longer reads {path}" for path in self.inputs if path not in read]
        changed = (
            x for x, old in self.inputs.items() if x in read and checksums.get(x, old) != old
        )
        return found + [f"{path} has changed" for path in changed]

    def restamped(self, run: Path) -> "Record":
        """Return it with its outputs' present ctimes. Their content must have been checked."""
        stamps = {path: os.stat(run / path).st_ctime_ns for path in self.outputs}
        outputs = {path: each._replace(changed=stamps[path]) for path, each in self.outputs.items()}
        return replace(self, outputs=outputs)


def read_records(path: Path) -> list[Record]:
    """Return one step's records, one for each key that it has finished with, newest first."""
    try:
        stored = read_json(path, _FORMAT)["records"]
    except (FileNotFoundError, json.JSONDecodeError):
        return []
    return [
        Record(**each | {"outputs": {name: Output(*x) for name, x in each["outputs"].items()}})
        for each in stored
    ]


def add_record(path: Path, record: Record) -> None:
    """Put `record` first in a step's file, in place of any with its key."""
    others = [each for each in read_records(path) if each.key != record.key]
    write_records(path, [record, *others][:_MOST_RECORDS])


def write_records(path: Path, records: Sequence[Record]) -> None:
    """Replace all of one step's records."""
    write_json(path, {"records": list(map(asdict, records))}, _FORMAT)


@cache
def _checksum(path: Path, changed: int) -> str:
    return checksum(path)
