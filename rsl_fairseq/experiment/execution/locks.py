"""Locks that the kernel releases when their last holder dies, so none ever needs clearing."""

import fcntl
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def try_lock(path: Path) -> Iterator[IO[str] | None]:
    """Yield the locked file, or None if another process holds it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        for _ in range(3):  # `is_locked` holds it for a moment.
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                time.sleep(0.02)
            else:
                yield file
                return
        yield None


def is_locked(path: Path) -> bool:
    """Return whether a process holds the lock. Asking takes a shared one, which others ignore."""
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, FileNotFoundError) as error:
        return isinstance(error, BlockingIOError)
    return False


@contextmanager
def lock_some(paths: Sequence[Path], count: int) -> Iterator[dict[int, IO[str]]]:
    """Wait until `count` of `paths` are free together. Yield their positions and files."""
    while True:
        with ExitStack() as stack:
            held: dict[int, IO[str]] = {}
            for index, path in enumerate(paths):
                if len(held) < count and (file := stack.enter_context(try_lock(path))):
                    held[index] = file
            if len(held) == count:
                yield held
                return
        time.sleep(0.5)
