"""A run folder's plan, and where each of its steps stands. Content decides that, not dates."""

import os
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.execution.locks import is_locked, try_lock
from rsl_fairseq.experiment.execution.records import Output, Record, add_record, read_records
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.step import Step
from rsl_fairseq.storage import published, read_json, write_json

if TYPE_CHECKING:  # Each step imports this module, and needs no schema.
    from rsl_fairseq.experiment.config.defaults import Defaults

FORMAT = 3  # of a run folder
KEPT, _RECORDS = layout.STATE / "kept", layout.STATE / "records"
_SHOWN = 4  # reasons
_KEPT = "its outputs for these inputs are kept, and will be put back"
_FREED = "`rsl clean` has freed its outputs"


@dataclass(frozen=True)
class Status:
    """A step `may run` if that depends on what an earlier step is yet to write."""

    state: Literal["done", "will run", "may run"]
    reason: str = ""
    key: str | None = None  # unknown until its inputs are
    record: Record | None = None  # if it has finished with that key before
    inputs: Mapping[str, str] = field(default_factory=dict)  # the checksums that are known
    freed: bool = False  # whether `rsl clean` has deleted its outputs

    @property
    def done(self) -> bool:
        return self.state == "done"

    @property
    def usage(self) -> dict[str, float]:
        return self.record.usage if self.record else {}


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()

    def save_plan(self, steps: Sequence[Step]) -> None:
        stored = [{x: y for x, y in vars(step).items() if x != "work"} for step in steps]
        write_json(self.path / layout.PLAN, {"steps": stored}, FORMAT)

    def plan(self) -> list[Step]:
        """Return the steps of the config that was last run here."""
        if not (self.path / layout.PLAN).is_file():
            raise UserError(f"{self.path} is not a run folder. `rsl run --out` makes one.")
        return [Step(**step) for step in read_json(self.path / layout.PLAN, FORMAT)["steps"]]

    def defaults(self) -> "Defaults":
        """Return the defaults that the run began with, or today's if it has not begun."""
        from rsl_fairseq.experiment.config.defaults import Defaults

        path = self.path / layout.DEFAULTS
        return Defaults.model_validate(read_json(path)) if path.exists() else Defaults()

    def save_defaults(self, defaults: "Defaults") -> None:
        write_json(self.path / layout.DEFAULTS, defaults.model_dump(mode="json"))

    def lock_file(self, name: str) -> Path:
        return self.path / layout.STATE / "locks" / f"{name}.lock"

    @contextmanager
    def controlled(self) -> Iterator[None]:
        """Hold the lock of the one command that may start steps here, or raise `UserError`."""
        with try_lock(self.lock_file("controller")) as lock:
            if lock is None:
                raise UserError(f"Another `rsl run` is at work in {self.path}.")
            yield

    def is_running(self, step: Step) -> bool:
        return is_locked(self.lock_file(f"steps/{step.name}"))

    def running(self) -> list[str]:
        """Return the names of the steps that are running, also those of an earlier plan."""
        folder = self.lock_file("steps").with_suffix("")
        held = filter(is_locked, folder.rglob("*.lock"))
        return [str(path.relative_to(folder).with_suffix("")) for path in held]

    def records(self, step: Step) -> list[Record]:
        return read_records(self._records_file(step))

    def record_files(self) -> dict[str, Path]:
        """Return the file of records of each step that has ever finished here, by its name."""
        folder = self.path / _RECORDS
        return {str(x.relative_to(folder).with_suffix("")): x for x in folder.rglob("*.json")}

    def survey(
        self, steps: Sequence[Step], restore: bool = False, reread: Collection[str] = ()
    ) -> dict[str, Status]:
        """Return each step's status, by name. `steps` must include all that they need.

        With `restore`, kept outputs are put back wherever that finishes a step. The files in
        `reread` are checked byte by byte, even if the file system says that they are unchanged.
        A step whose outputs were freed is done, unless one of `steps` that will run reads them.
        """
        statuses: dict[str, Status] = {}
        checksums: dict[str, str] = {}  # What each file holds, or is expected to once it is remade.
        unfinished: dict[str, str] = {}  # The step that is yet to write each file.
        for step in steps:
            known = {path: checksums[path] for path in step.inputs if path in checksums}
            waits = next((unfinished[path] for path in step.inputs if path in unfinished), None)
            status = statuses[step.name] = self._status(step, known, waits, restore, reread)
            if status.record:
                checksums |= {path: each.checksum for path, each in status.record.outputs.items()}
            if not status.done:
                unfinished |= dict.fromkeys(step.outputs, step.name)
        for step in reversed(steps):
            if statuses[step.name].state == "will run" and statuses[step.name].reason != _KEPT:
                for name in (name for name in step.after if statuses[name].freed):
                    reason = f"{_FREED}, and {step.name} reads them"
                    statuses[name] = replace(statuses[name], state="will run", reason=reason)
        return statuses

    def pending(self, steps: Sequence[Step], restore: bool = False) -> list[Step]:
        """Return those of `steps` that will or may run."""
        statuses = self.survey(steps, restore)
        return [step for step in steps if not statuses[step.name].done]

    def mark_done(self, step: Step, status: Status, **usage: float) -> None:
        """Record a step's outputs, as made from the inputs that `status` had at its start."""
        assert status.key is not None
        for path in step.outputs if step.keep else ():
            _link(self.path / path, self._kept(status.key, path))
        outputs = {path: Output.of(self.path / path) for path in step.outputs}
        if status.usage.get("seconds", 0) > usage.get("seconds", 0):
            # Remaking an output from a finished training costs next to nothing.
            usage = status.usage
        basis = step.settings, step.revisions, dict(status.inputs)
        add_record(self._records_file(step), Record(status.key, *basis, outputs, usage))

    def _status(
        self,
        step: Step,
        checksums: dict[str, str],
        waits: str | None,
        restore: bool,
        reread: Collection[str],
    ) -> Status:
        records = self.records(step)
        key = step.key(checksums) if len(checksums) == len(step.inputs) else None
        record = next((each for each in records if each.key == key), None)
        status = Status("will run", "it has not been done", key, record, checksums)
        if record and (damage := self._damage(step, record, restore and not waits, reread)):
            if damage != _FREED:
                return replace(status, reason=damage)
            status = replace(status, freed=True)
        if waits and (record or any(not each.differences(step, checksums) for each in records)):
            return replace(status, state="may run", reason=f"it depends on what {waits} writes")
        if record:
            return replace(status, state="done", reason="")
        if records:
            reasons = records[0].differences(step, checksums) or ["the order of its inputs changes"]
            more = "; and more" if len(reasons) > _SHOWN else ""
            return replace(status, reason="; ".join(reasons[:_SHOWN]) + more)
        return status

    def _damage(self, step: Step, record: Record, restore: bool, reread: Collection[str]) -> str:
        """Why the files that are there are not those of `record`."""
        if new := [path for path in step.outputs if path not in record.outputs]:
            return f"{new[0]} is missing"
        record = replace(record, outputs={path: record.outputs[path] for path in step.outputs})
        wrong = [x for x, y in record.outputs.items() if not y.is_at(self.path / x, x in reread)]
        kept = {path: self._kept(record.key, path) for path in wrong}
        if wrong and not all(record.outputs[x].is_at(kept[x], reread=True) for x in wrong):
            if record.freed:
                return _FREED
            if wrong[0] in reread:  # So that the next survey reads it too, and finds the damage.
                outputs = {x: y._replace(changed=0) for x, y in record.outputs.items()}
                add_record(self._records_file(step), replace(record, outputs=outputs))
            state = (
                "has been changed or damaged" if (self.path / wrong[0]).exists() else "is missing"
            )
            return f"{wrong[0]} {state}"
        if not restore:
            return _KEPT if wrong else ""
        for path in wrong:
            _link(kept[path], self.path / path)
        if (current := record.restamped(self.path)) != record:
            add_record(self._records_file(step), current)
        return ""

    def _records_file(self, step: Step) -> Path:
        return self.path / _RECORDS / f"{step.name}.json"

    def _kept(self, key: str, output: str) -> Path:
        return self.path / KEPT / key / output


def foreseen(steps: Sequence[Step], statuses: Mapping[str, Status]) -> dict[str, Status]:
    """Return `statuses` with the steps that may run because of `rsl clean`.

    A freed output is made again if a step that runs reads it. If it then differs, as it may on
    other hardware, the steps that had read it run again too.
    """
    found, before = dict(statuses), None
    while found != before:
        before = dict(found)
        for step in reversed(steps):
            for name in step.after if not found[step.name].done else ():
                if found[name].freed and found[name].done:
                    reason = f"{_FREED}, and {step.name} reads them"
                    found[name] = replace(found[name], state="may run", reason=reason)
        unfinished: dict[str, str] = {}
        for step in steps:
            waits = next((unfinished[path] for path in step.inputs if path in unfinished), None)
            if waits and found[step.name].done:
                reason = f"it depends on what {waits} writes"
                found[step.name] = replace(found[step.name], state="may run", reason=reason)
            if not found[step.name].done:
                unfinished |= dict.fromkeys(step.outputs, step.name)
    return found


def _link(source: Path, path: Path) -> None:
    """Tools replace their outputs and never write into them, so two names can share one file."""
    with published(path) as draft:
        try:
            os.link(source, draft)
        except OSError:  # Some file systems have no hard links.
            shutil.copyfile(source, draft)
