"""A step: a few shell commands, run in the run folder, and the key that says when to redo them."""

import hashlib
import json
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Step:
    name: str  # such as base/transformer/train
    stage: str
    script: str
    outputs: list[str]
    settings: list[str] = field(default_factory=list)  # all that decides its results, but `needs`
    needs: dict[str, str] = field(
        default_factory=dict
    )  # the key of each step whose results it uses
    after: list[str] = field(default_factory=list)  # those, and any other that must finish first
    gpus: int = 0
    threads: int = 1
    phases: dict[str, int] = field(default_factory=dict)  # a training's folders, and their updates

    @property
    def key(self) -> str:
        return make_key(self.settings, list(self.needs.values()))


def make_key(*content: object) -> str:
    return hashlib.sha256(json.dumps(content, default=str).encode()).hexdigest()[:16]
