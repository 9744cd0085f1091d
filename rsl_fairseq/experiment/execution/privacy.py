"""A run folder holds copies of its inputs, so it is no more open than the most private of them."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


def restrict(folder: Path, inputs: Iterable[Path]) -> None:
    """Make `folder` if need be, and shut out of it whoever may not read one of `inputs`."""
    folder.mkdir(parents=True, exist_ok=True)
    own = folder.stat()
    mode = stat.S_IMODE(own.st_mode)
    for status in map(os.stat, inputs):
        if not status.st_mode & stat.S_IROTH:
            mode &= ~stat.S_IRWXO
            if not status.st_mode & stat.S_IRGRP or status.st_gid != own.st_gid:
                mode &= ~stat.S_IRWXG
    if mode != stat.S_IMODE(own.st_mode):
        folder.chmod(mode)


@contextmanager
def as_private_as(folder: Path) -> Iterator[None]:
    """Within this, new files give others no right that `folder` does not, even if moved out."""
    before = os.umask(0o077)
    os.umask(before | ~folder.stat().st_mode & 0o077)
    try:
        yield
    finally:
        os.umask(before)
