"""Reading a run folder of format 1, whose steps were keyed by their flags and by earlier keys."""

import json
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from rsl_fairseq.experiment.execution.records import Output, Record
from rsl_fairseq.experiment.execution.run_folder import RunFolder, Status
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.step import Step, make_key
from rsl_fairseq.storage import read_json

STAMPS = layout.STATE / "done"
_USAGE = "seconds", "core_seconds", "gpu_seconds", "peak_mb"


def is_release_1(run: Path) -> bool:
    """Return whether a folder is a run of format 1."""
    plan = run / layout.PLAN
    return plan.is_file() and json.loads(plan.read_bytes())["format"] == 1


def open_run(run: Path) -> RunFolder:
    """Return a run folder of either format, for reading."""
    return Release1Folder(run) if is_release_1(run) else RunFolder(run)


class Release1Folder(RunFolder):
    def plan(self) -> list[Step]:
        return [Step(**{x: y for x, y in step.items() if x != "needs"}) for step in self._stored]

    def survey(
        self, steps: Sequence[Step], restore: bool = False, reread: Collection[str] = ()
    ) -> dict[str, Status]:
        return {step["name"]: self._stored_status(step) for step in self._stored}

    @cached_property
    def _stored(self) -> list[dict[str, Any]]:
        return list(read_json(self.path / layout.PLAN)["steps"])

    def _stored_status(self, step: dict[str, Any]) -> Status:
        key = make_key(step["settings"], list(step["needs"].values()))
        try:
            stamp = read_json(self.path / STAMPS / f"{step['name']}.json")
        except (FileNotFoundError, json.JSONDecodeError):
            stamp = {}
        if stamp.get("key") != key or not all((self.path / x).exists() for x in step["outputs"]):
            return Status("will run", "it has not been done", key)
        results = {x: Output.of(self.path / x) for x in step["outputs"] if x == str(layout.RESULTS)}
        usage = {name: stamp[name] for name in _USAGE if name in stamp}
        return Status("done", "", key, Record(key, step["settings"], {}, {}, results, usage))
