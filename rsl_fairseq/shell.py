"""Building the shell commands that steps are made of."""

import re
import shlex
from collections.abc import Iterable
from pathlib import Path

USER_DIR = Path(__file__).parent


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


def late_flags(**options: object) -> tuple[str, list[str], list[Path]]:
    """Return options whose value may be a `Path`: a file that is read when the command runs.

    The result is the shell text, which starts with a space; the options that are known already;
    and the files that hold the others.
    """
    files = {name: value for name, value in options.items() if isinstance(value, Path)}
    known = flags(**{name: value for name, value in options.items() if name not in files})
    late = [f'--{x.replace("_", "-")}="$({command("cat", path)})"' for x, path in files.items()]
    return " " + " ".join([*map(shlex.quote, known), *late]), known, list(files.values())


def fairseq_command(program: str, data: Path, languages: tuple[str, str]) -> list[str]:
    """Return the first words of a fairseq command that uses this plugin on the folder `data`."""
    common = flags(
        user_dir=USER_DIR,
        task="rsl_translation",
        source_lang=languages[0],
        target_lang=languages[1],
        log_format="simple",
    )
    return [program, str(data), *common]


class ToolCommand(str):
    """A shell command that calls one of our tools, whose revision is then in its step's key."""

    name: str


def tool(name: str, *words: object, **options: object) -> ToolCommand:
    """Return the command `rsl tool NAME WORDS --OPTIONS`."""
    found = ToolCommand(command("rsl", "tool", name, *words, *flags(**options)))
    found.name = name
    return found
