"""A step: a few shell commands, run in the run folder, and the key that says when to redo them."""

import hashlib
import json
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Step:
    name: str  # such as base/transformer/train
    stage: str
    key: str  # a hash of the settings and the content that the results depend on
    script: str
    outputs: list[str]
    after: list[str]  # the names of the steps that must finish first
    gpus: int = 0
    threads: int = 1


def make_key(settings: object, needs: Iterable[Step] = ()) -> str:
    content = json.dumps([settings, [step.key for step in needs]], sort_keys=True, default=str)
    return hashlib.sha256(content.encode()).hexdigest()[:16]


def make_step(
    name: str,
    stage: str,
    key: str,
    lines: Iterable[str],
    outputs: Iterable[Path | str],
    after: Sequence[Step] = (),
    gpus: int = 0,
    threads: int = 1,
) -> Step:
    names = list(dict.fromkeys(step.name for step in after))
    return Step(name, stage, key, "\n".join(lines), list(map(str, outputs)), names, gpus, threads)


def command(*words: object) -> str:
    """One shell command, in which every word stays one word."""
    return shlex.join(map(str, words))


def flags(**options: object) -> list[str]:
    """`max_tokens=9, cpu=True, fp16=False` -> `--max-tokens 9 --cpu`"""
    words = []
    for name, value in options.items():
        if value is not None and value is not False:
            words += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
    return words


def tool(name: str, *words: object, **options: object) -> str:
    return command("rsl", "tool", name, *words, *flags(**options))
