"""What a run folder knows of its steps. No file's date has a say in it."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.execution.locks import is_locked
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.step import Step
from rsl_fairseq.storage import read_json, write_json

_SHOWN = 4


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()

    def save_plan(self, steps: Sequence[Step]) -> None:
        write_json(self.path / layout.PLAN, {"steps": [asdict(step) for step in steps]})

    def plan(self) -> list[Step]:
        if not (self.path / layout.PLAN).is_file():
            raise UserError(f"{self.path} is not a run folder. `rsl run --out` makes one.")
        return [Step(**step) for step in read_json(self.path / layout.PLAN)["steps"]]

    def step(self, name: str, key: str) -> Step:
        for step in self.plan():
            if (step.name, step.key) == (name, key):
                return step
        raise UserError(f"The plan of {self.path} has changed, and {name} is no longer wanted so.")

    def lock_file(self, name: str) -> Path:
        return self.path / layout.STATE / "locks" / f"{name}.lock"

    def is_running(self, step: Step) -> bool:
        return is_locked(self.lock_file(f"steps/{step.name}"))

    def record(self, step: Step) -> dict[str, Any]:
        """What was noted when the step last finished, if it has."""
        try:
            return read_json(self._stamp(step))
        except (FileNotFoundError, json.JSONDecodeError):
            return {}

    def is_done(self, step: Step) -> bool:
        return self.record(step).get("key") == step.key and not self._missing(step)

    def mark_done(self, step: Step, **usage: float) -> None:
        basis = {"key": step.key, "settings": step.settings, "needs": step.needs}
        write_json(self._stamp(step), basis | usage)

    def mark_undone(self, step: Step) -> None:
        self._stamp(step).unlink(missing_ok=True)

    def pending(self, steps: Sequence[Step]) -> list[Step]:
        """A finished step stays finished when one before it is made again with the same key."""
        return [step for step in steps if not self.is_done(step)]

    def why_pending(self, step: Step) -> str:
        if not (record := self.record(step)):
            return "it has not been done"
        if record["key"] == step.key:
            return f"{self._missing(step)[0]} is missing"
        reasons = [f"it had {x}" for x in record["settings"] if x not in step.settings]
        reasons += [f"it has {x}" for x in step.settings if x not in record["settings"]]
        before, now = record["needs"], step.needs
        reasons += [f"{name} changes" for name in now if before.get(name, now[name]) != now[name]]
        reasons += [f"it now uses {name}" for name in now if name not in before]
        reasons += [f"it no longer uses {name}" for name in before if name not in now]
        reasons = list(dict.fromkeys(reasons)) or ["the order of its settings changes"]
        return "; ".join(reasons[:_SHOWN]) + "; and more" * (len(reasons) > _SHOWN)

    def _missing(self, step: Step) -> list[str]:
        return [output for output in step.outputs if not (self.path / output).exists()]

    def _stamp(self, step: Step) -> Path:
        return self.path / layout.STATE / "done" / f"{step.name}.json"
