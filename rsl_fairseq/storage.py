"""Files that appear whole or not at all, and JSON files that carry a format version."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rsl_fairseq.errors import UserError


@contextmanager
def published(path: Path) -> Iterator[Path]:
    """Yield a draft's path, and rename that file or folder to `path` if all goes well.

    The draft is flushed to disk first, so that not even a power cut leaves half a file at `path`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft, old = (path.with_name(f".{path.name}.{suffix}") for suffix in ("draft", "old"))
    _remove(draft)
    try:
        yield draft
        for each in (*draft.rglob("*"), draft):
            _flush(each)
        if path.is_dir():
            _remove(old)
            path.rename(old)
        draft.replace(path)
        _flush(path.parent)
        _remove(old)
    finally:
        _remove(draft)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Publish a UTF-8 file with a line feed after each of `lines`."""
    with published(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)


def copy_file(source: Path, path: Path) -> None:
    """Publish a copy of `source` at `path`."""
    with published(path) as draft:
        shutil.copyfile(source, draft)


def write_json(path: Path, content: dict[str, Any], version: int = 1) -> None:
    """Publish `content` as JSON, with its format version under the key `format`."""
    write_lines(path, [json.dumps({"format": version} | content, indent=1, ensure_ascii=False)])


def read_json(path: Path, newest: int = 1) -> dict[str, Any]:
    """Return a JSON file's content without its format version, which may be at most `newest`."""
    content: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
    if (version := content.pop("format")) > newest:
        raise UserError(
            f"{path} has format {version}, but this version of rsl_fairseq reads up to format"
            f" {newest}. Upgrade rsl_fairseq."
        )
    return content


def checksum(path: Path) -> str:
    """Return the first 16 hexadecimal digits of a file's SHA-256."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()[:16]


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
