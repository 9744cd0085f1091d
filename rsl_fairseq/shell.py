"""Building the shell commands that steps are made of."""

import re
import shlex
from collections.abc import Iterable


def command(*words: object) -> str:
    """Return one shell command, quoted so that every word stays one word."""
    return shlex.join(map(str, words))


def flags(**options: object) -> list[str]:
    """Return options as words: `max_tokens=9, cpu=True, fp16=False` -> `--max-tokens 9 --cpu`."""
    words = []
    for name, value in options.items():
        if value is not None and value is not False:
            words += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
    return words


def by_flag(words: Iterable[object]) -> list[str]:
    """Group words by their flag: `--lr 0.1 --cpu` -> [`--lr 0.1`, `--cpu`]."""
    return list(filter(None, re.split(r" (?=--)", command(*words))))


def tool(name: str, *words: object, **options: object) -> str:
    """Return the command `rsl tool NAME WORDS --OPTIONS`."""
    return command("rsl", "tool", name, *words, *flags(**options))
