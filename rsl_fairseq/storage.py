"""Files that appear whole or not at all, and JSON files that carry a format version."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rsl_fairseq.errors import UserError


@contextmanager
def published(path: Path) -> Iterator[Path]:
    """Yield a draft's path, and rename that file or folder to `path` if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft, old = (path.with_name(f".{path.name}.{suffix}") for suffix in ("draft", "old"))
    _remove(draft)
    try:
        yield draft
        if path.is_dir():
            _remove(old)
            path.rename(old)
        draft.replace(path)
        _remove(old)
    finally:
        _remove(draft)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with published(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)


def write_json(path: Path, content: dict[str, Any], version: int = 1) -> None:
    write_lines(path, [json.dumps({"format": version} | content, indent=1, ensure_ascii=False)])


def read_json(path: Path, newest: int = 1) -> dict[str, Any]:
    """The content without its version, which must be one that this release knows."""
    content: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
    if (version := content.pop("format")) > newest:
        raise UserError(
            f"{path} has format {version}, but this version of rsl_fairseq reads up to format"
            f" {newest}. Upgrade rsl_fairseq."
        )
    return content


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
