"""Freeing disk space in a run folder, so that no finished step has to be done again."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.execution.records import read_records, write_records
from rsl_fairseq.experiment.execution.run_folder import KEPT, RunFolder
from rsl_fairseq.privacy import as_private_as

_SHARD_KINDS = {  # by the tool that writes them
    "split": "shards of sources",
    **dict.fromkeys(("collect", "teach"), "shards of translations"),
    **dict.fromkeys(("score", "select"), "score tables"),
}
_CHECKPOINT = re.compile(r"(checkpoint_(last|best|\d+_\d+)|average)\.(pt|damaged)")


class Freed(NamedTuple):
    """How much there is of one kind of file."""

    kind: str
    files: int
    size: int  # in bytes. A file with several names counts once.


def clean_run(run: RunFolder, dry_run: bool = False) -> list[Freed]:
    """Delete the files that the run's plan can do without, and return how much they were."""
    run.plan()  # Refuses what is no run folder, before a lock is made in it.
    with as_private_as([run.path], run.path), run.controlled():
        if running := run.running():
            raise UserError(f"{running[0]} is still running in {run.path}. Let it end first.")
        sweep = _Sweep(run)
        files = sweep.files()
        totals = _totals(files)
        if not dry_run:
            sweep.delete(files)
    return totals


class _Sweep:
    def __init__(self, run: RunFolder) -> None:
        self.run, self.plan, self.record_files = run.path, run.plan(), run.record_files()
        self.statuses = run.survey(self.plan)
        self.records = {name: read_records(path) for name, path in self.record_files.items()}
        pending = [step for step in self.plan if not self.statuses[step.name].done]
        self.pending = {step.name for step in pending}
        wanted = self.pending.union(*(step.after for step in pending))
        self.shard_steps = {
            name: _SHARD_KINDS[tool]
            for name, records in self.records.items()
            if name not in wanted and not name.endswith(("/dev", "/dev_0"))  # Those are tiny.
            for record in records[:1]
            for tool in _SHARD_KINDS.keys() & record.revisions
        }

    def files(self) -> dict[Path, str]:
        """What can go, each with its kind."""
        files = dict(self._shards())
        files |= dict.fromkeys(self._checkpoints(), "checkpoints of other keys")
        files |= dict.fromkeys(self._kept(), "kept outputs")
        files = {path: kind for path, kind in files.items() if not path.is_symlink()}
        # A kept file that is also an output takes no space, and unlinking it changes the ctime.
        names = Counter(map(_inode, files))
        return {
            path: kind
            for path, kind in files.items()
            if kind != "kept outputs" or names[_inode(path)] == path.stat().st_nlink
        }

    def delete(self, files: dict[Path, str]) -> None:
        """The records come first, so that an interruption leaves no output merely missing."""
        for name in self.shard_steps:
            if (freed := [replace(x, freed=True) for x in self.records[name]]) != self.records[
                name
            ]:
                write_records(self.record_files[name], freed)
        for path in files:
            path.unlink()
            with suppress(OSError):  # The first folder that holds anything else ends this.
                for folder in (x for x in path.parents if x.is_relative_to(self.run)):
                    folder.rmdir()

    def _shards(self) -> Iterator[tuple[Path, str]]:
        for name, kind in self.shard_steps.items():
            for record in self.records[name]:
                for path, output in record.outputs.items():
                    if output.is_at(self.run / path):
                        yield self.run / path, kind

    def _checkpoints(self) -> Iterator[Path]:
        """Only of keys with which a training has finished, since any other may yet be resumed."""
        scripts = "\n".join(step.script for step in self.plan)
        present = {
            (self.run / folder).resolve()  # It may be a link.
            for step in self.plan
            for folder in step.checkpoint_folders(self.statuses[step.name].key or "")
        }
        for name, records in self.records.items():
            if name.endswith("/train") and name not in self.pending:
                home, finished = (
                    self.run / Path(name).with_name("checkpoints"),
                    {x.key for x in records},
                )
                for folder in home.glob("*"):
                    if folder.stem not in finished or folder.resolve() in present:
                        continue
                    if str(folder.resolve()) not in scripts:  # A config may import from it.
                        files = folder.resolve().glob("*")
                        yield from (x for x in files if _CHECKPOINT.fullmatch(x.name))

    def _kept(self) -> Iterator[Path]:
        """A step that is not done may yet be finished by putting its outputs back."""
        needed = {record.key for name in self.pending for record in self.records.get(name, ())}
        for folder in (self.run / KEPT).glob("*"):
            if folder.name not in needed:
                yield from filter(Path.is_file, folder.rglob("*"))


def _totals(files: dict[Path, str]) -> list[Freed]:
    names, counts, sizes = Counter(map(_inode, files)), Counter[str](), Counter[str]()
    for path, kind in files.items():
        if links := names.pop(_inode(path), 0):
            counts[kind] += 1
            if links == path.stat().st_nlink:  # Or else another name keeps its space in use.
                sizes[kind] += path.stat().st_size
    return [Freed(kind, counts[kind], sizes[kind]) for kind in counts]


def _inode(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
