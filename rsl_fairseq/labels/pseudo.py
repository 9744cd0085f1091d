"""Joining the shards that fairseq-generate translated into one line for each source."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from rsl_fairseq.errors import UserError
from rsl_fairseq.storage import write_lines
from rsl_fairseq.text.dictionary import EOS
from rsl_fairseq.text.indexed import count_lines, indexed_writer, read_indexed, shard_range
from rsl_fairseq.text.text_pipeline import TextPipeline

# One or two subwords four times in a row, or a longer phrase three times.
_LOOP = re.compile(r"(..?)\1{3}|(.{3,20}?)\2{2}", re.DOTALL)
_SHORTEST_COPY = 20  # characters. A name or a number is rightly its own translation.


def read_hypotheses(path: Path, expected: int, rank: int = 0, ranks: int = 1) -> list[str]:
    """The subwords of each source's hypothesis number `rank` of `ranks`, in the sources' order."""
    found: dict[int, list[str]] = {}
    with path.open(encoding="utf-8", newline="\n") as file:
        for line in file:
            if line.startswith("H-") and line.endswith("\n"):
                number, _, pieces = line[2:].split("\t", 2)
                found.setdefault(int(number), []).append(pieces)
    if sorted(found) != list(range(expected)) or any(len(row) > ranks for row in found.values()):
        raise UserError(
            f"{path} has {sum(map(len, found.values())):,} translations, not"
            f" {'one' if ranks == 1 else ranks} for each of its {expected:,} sources."
            " Delete it, and the same `rsl run` will translate that shard again."
        )
    return ["".join(found[number][rank : rank + 1]) for number in range(expected)]


def flaw(source: Sequence[int], ids: Sequence[int], translation: str, text: TextPipeline) -> str:
    """Why a translation should teach nothing, if it should not."""
    if not translation:
        return "empty"
    if _loops(ids) and not _loops(source):
        return "looping"
    copied = len(translation) >= _SHORTEST_COPY and translation == text.source.decode(source)
    return "copied" if copied else ""


def join_shards(
    shards: Sequence[Path],
    sources: Path,
    text: TextPipeline,
    prefix: Path,
    filtered: bool = True,
    rank: int = 0,
    ranks: int = 1,
) -> Counter[str]:
    """Write `PREFIX.bin` and `.idx` for training and `PREFIX.txt` for people, a shard at a time.

    A flawed translation keeps its line, but empty. Returns the count of each fate.
    """
    codec, total, lines = text.target, count_lines(sources), read_indexed(sources)
    counts = Counter(kept=0, empty=0, looping=0, copied=0)
    with indexed_writer(prefix, len(codec.dictionary.symbols)) as append:

        def translations() -> Iterator[str]:
            for index, shard in enumerate(shards):
                expected = len(shard_range(total, index, len(shards)))
                for pieces in read_hypotheses(shard, expected, rank, ranks):
                    ids = codec.dictionary.ids(pieces.split())
                    translation = codec.decode(ids)
                    fate = flaw(next(lines), ids, translation, text)
                    fate = fate if filtered or fate == "empty" else ""
                    counts[fate or "kept"] += 1
                    append([EOS] if fate else ids)
                    yield "" if fate else translation

        write_lines(Path(f"{prefix}.txt"), translations())
    return counts


def _loops(ids: Sequence[int]) -> bool:
    return bool(_LOOP.search("".join(map(chr, ids))))
