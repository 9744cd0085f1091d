"""What a run folder knows of its steps. No file's date has a say in it."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from rsl_fairseq.errors import UserError
from rsl_fairseq.pipeline import layout
from rsl_fairseq.pipeline.step import Step
from rsl_fairseq.storage import read_json, write_json


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()

    def save_plan(self, steps: Sequence[Step]) -> None:
        write_json(self.path / layout.PLAN, {"steps": [asdict(step) for step in steps]})

    def plan(self) -> list[Step]:
        if not (self.path / layout.PLAN).is_file():
            raise UserError(f"{self.path} is not a run folder. `rsl run --out` makes one.")
        return [Step(**step) for step in read_json(self.path / layout.PLAN)["steps"]]

    def lock_file(self, name: str) -> Path:
        return self.path / layout.STATE / "locks" / f"{name}.lock"

    def record(self, step: Step) -> dict | None:
        """What was noted when the step last finished."""
        try:
            return read_json(self._stamp(step))
        except (FileNotFoundError, json.JSONDecodeError):
            return None

    def is_done(self, step: Step) -> bool:
        record = self.record(step)
        whole = all((self.path / output).exists() for output in step.outputs)
        return record is not None and record["key"] == step.key and whole

    def mark_done(self, step: Step, seconds: float) -> None:
        write_json(self._stamp(step), {"key": step.key, "seconds": round(seconds, 1)})

    def mark_undone(self, step: Step) -> None:
        self._stamp(step).unlink(missing_ok=True)

    def pending(self, steps: Sequence[Step]) -> list[Step]:
        """A finished step stays finished when one before it is made again with the same key."""
        return [step for step in steps if not self.is_done(step)]

    def _stamp(self, step: Step) -> Path:
        return self.path / layout.STATE / "done" / f"{step.name}.json"
