"""How a teacher or a scorer tells the planner what to run. Declaring one needs no torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class Job(NamedTuple):
    """The work on one shard of sources."""

    script: str  # shell commands, which run in the run folder
    tools: Sequence[str]  # those that the script calls, whose revisions are in the step's key
    settings: Sequence[str]  # the flags that decide the result; none of the hardware's
    inputs: Sequence[Path] = ()  # the files of the run that it reads, besides the shard
    device: bool = False  # whether it runs a model, and so gets a GPU if there is one
    outside: Sequence[Path] = ()  # the user's files and folders that it reads


class HardwareFlags(NamedTuple):
    """The device, precision and batch size, as each kind of command spells them."""

    generate: list[str]  # for fairseq-generate
    tool: list[str]  # for `rsl tool`
