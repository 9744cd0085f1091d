"""The E-step's files: a shard of sources, and one teacher's translations of it.

Both are gzipped JSON Lines, with one line for each source.
"""

import gzip
import hashlib
import io
import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rsl_fairseq.storage import published
from rsl_fairseq.text.parallel import chunks

_ENCODE = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
_ROWS_AT_ONCE = 100  # More would wake the garbage collector more often than they save.


class Source(NamedTuple):
    """A sentence to translate. Outside teachers read its text, and the run's models its ids."""

    text: str
    ids: list[int]  # ending in EOS


class Hypothesis(NamedTuple):
    """One translation of one source."""

    text: str
    ids: list[int]  # in the run's vocabulary, ending in EOS
    rejection: str  # why it should not be a label, or empty: see `filters.rejection_reason`


def write_sources(path: Path, sources: Iterable[Source]) -> None:
    """Publish a shard of sources."""
    _write(path, sources)


def read_sources(path: Path) -> list[Source]:
    """Return the sources of a shard, in order."""
    return [Source(*row) for row in _read(path)]


def read_hypotheses(path: Path) -> Iterator[list[Hypothesis]]:
    """Yield the n-best list of each source in a teacher's shard."""
    return ([Hypothesis(*each) for each in row] for _, row in _read(path))


class TeacherShard:
    """A teacher's translations of one shard, which reuses the lines that it had before.

    So an edited or longer corpus has only its new lines translated. `setup` stands for all else
    that decides a translation, such as the checkpoint and the beam; if it differs, no line is kept.
    """

    def __init__(self, path: Path, sources: Sequence[Source], setup: str) -> None:
        self._path = path
        self._marks = [_fingerprint(setup, source) for source in sources]
        try:
            self._earlier: dict[str, Any] = dict(_read(path))
        except (OSError, EOFError, ValueError, zlib.error):  # It is new, or damaged.
            self._earlier = {}
        pairs = zip(sources, self._marks, strict=True)
        self.untranslated = [source for source, mark in pairs if mark not in self._earlier]

    def complete(self, translations: Sequence[Sequence[Hypothesis]]) -> None:
        """Write the shard, given an n-best list for each of the sources in `untranslated`."""
        if len(translations) != len(self.untranslated):
            raise ValueError(
                f"{len(translations):,} lines were translated for {self._path}, which needs"
                f" {len(self.untranslated):,}."
            )
        new, earlier = iter(translations), self._earlier
        _write(self._path, ([x, earlier[x] if x in earlier else next(new)] for x in self._marks))


def _fingerprint(setup: str, source: Source) -> str:
    return hashlib.blake2b(json.dumps([setup, source]).encode(), digest_size=8).hexdigest()


def _write(path: Path, rows: Iterable[object]) -> None:
    # Without a name or a date, so that equal content has an equal checksum.
    with (
        published(path) as draft,
        draft.open("wb") as raw,
        gzip.GzipFile("", "wb", compresslevel=3, fileobj=raw, mtime=0) as file,
    ):
        for part in chunks(rows, _ROWS_AT_ONCE):
            file.write("\n".join([*map(_ENCODE, part), ""]).encode())


def _read(path: Path) -> Iterator[Any]:
    with io.BufferedReader(gzip.GzipFile(path), 2**18) as file:
        for part in chunks(file, _ROWS_AT_ONCE):
            yield from json.loads(b"[%b]" % b",".join(part))
