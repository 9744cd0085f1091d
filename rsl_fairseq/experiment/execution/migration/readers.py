"""Reading run folders of earlier formats as they are, for `rsl status` and `rsl report`."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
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


def run_format(run: Path) -> int | None:
    """Return the format of a run folder, or None if the folder is no run."""
    plan = run / layout.PLAN
    return json.loads(plan.read_bytes())["format"] if plan.is_file() else None


def open_run(run: Path) -> RunFolder:
    """Return a run folder of any format, for reading."""
    return {1: Release1Folder, 2: Release2Folder}.get(run_format(run) or 0, RunFolder)(run)


class Release2Folder(RunFolder):
    """Its plan has a student's method, round and model in the name of its training alone."""

    def plan(self) -> list[Step]:
        steps = super().plan()
        for at, step in enumerate(steps):
            if found := re.fullmatch(r"([^/]+)/round_(\d+)/([^/]+)/train", step.name):
                steps[at] = replace(step, method=found[1], round=int(found[2]), model=found[3])
        return steps


class Release1Folder(RunFolder):
    """Its steps were keyed by their flags, and by the keys of earlier steps."""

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
