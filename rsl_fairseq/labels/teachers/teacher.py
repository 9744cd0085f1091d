"""What the planner knows of a teacher."""

from pathlib import Path
from typing import Protocol

from rsl_fairseq.labels.jobs import HardwareFlags, Job


class Teacher(Protocol):
    @property
    def ranks(self) -> int:
        """The most translations that it gives for one source."""

    def job(self, sources: Path, output: Path, hardware: HardwareFlags) -> Job:
        """Return the commands that translate the shard `sources` into a `shards.TeacherShard`.

        They find that class's `setup` in the variable `RSL_SETUP`.
        """
