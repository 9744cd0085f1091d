"""What is written from a user's text or weights is no more open than they were.

A file is private if its own mode says so, or if any folder above it does.
"""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def as_private_as(inputs: Iterable[Path], destination: Path = Path()) -> Iterator[None]:
    """Within this, new files and folders are closed to whoever cannot read all of `inputs`.

    A folder among the inputs stands for the files that are directly in it. `destination` is where
    the new files go, which decides their group. Child processes inherit the restriction.
    """
    closed = _closed_rights(inputs, destination)
    before = os.umask(0o077)
    os.umask(before | closed)
    try:
        yield
    finally:
        os.umask(before)


def restrict(folder: Path, inputs: Iterable[Path]) -> None:
    """Make `folder` if need be, and close it to whoever cannot read all of `inputs`."""
    folder.mkdir(parents=True, exist_ok=True)
    status = folder.stat()
    mode = stat.S_IMODE(status.st_mode)
    if closed := mode & _closed_to(inputs, status.st_gid):
        folder.chmod(mode & ~closed)


def _closed_rights(inputs: Iterable[Path], destination: Path) -> int:
    place = destination.resolve()
    folder = next(each for each in (place, *place.parents) if each.is_dir()).stat()
    return _closed_to(inputs, folder.st_gid if folder.st_mode & stat.S_ISGID else os.getegid())


def _closed_to(inputs: Iterable[Path], group: int) -> int:
    """Return the permission bits that a file of `group` must not have."""
    closed = 0
    for path, group_right, other_right in _rights_needed(inputs):
        status = path.stat()
        group_may = bool(status.st_mode & group_right)
        everyone_may = group_may and bool(status.st_mode & other_right)
        if not everyone_may:
            closed |= stat.S_IRWXO
        if not (group_may if status.st_gid == group else everyone_may):
            closed |= stat.S_IRWXG
    return closed


def _rights_needed(inputs: Iterable[Path]) -> Iterator[tuple[Path, int, int]]:
    """Yield each file and folder that a reader of `inputs` passes, with the rights that takes."""
    for given in inputs:
        files = list(given.iterdir()) if given.is_dir() else [given]
        files = [file.resolve() for file in files if file.is_file()]
        for file in files:
            yield file, stat.S_IRGRP, stat.S_IROTH
        folders = {folder for file in files for folder in file.parents}
        if given.is_dir():
            folders |= {given.resolve(), *given.resolve().parents}
        for folder in folders:
            yield folder, stat.S_IXGRP, stat.S_IXOTH
