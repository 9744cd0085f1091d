"""Joining the shards of an E-step into one line for each source."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rsl_fairseq.corpus.indexed import indexed_writer, shard_range
from rsl_fairseq.corpus.text_pipeline import Codec
from rsl_fairseq.errors import UserError
from rsl_fairseq.storage import write_lines


def read_hypotheses(path: Path, expected: int) -> list[str]:
    """The subwords on the `H-` lines of fairseq-generate's output, in the sources' order."""
    found: list[tuple[int, str]] = []
    with path.open(encoding="utf-8", newline="\n") as file:
        for line in file:
            if line.startswith("H-") and line.endswith("\n"):
                number, _, pieces = line[2:].split("\t", 2)
                found.append((int(number), pieces))
    found.sort()
    if [number for number, _ in found] != list(range(expected)):
        raise UserError(
            f"{path} has {len(found):,} translations, not one for each of its {expected:,} sources."
            " Delete it, and the same `rsl run` will translate that shard again."
        )
    return [pieces for _, pieces in found]


def join_shards(shards: Sequence[Path], sources: int, codec: Codec, prefix: Path) -> None:
    """Write `PREFIX.bin` and `.idx` for training and `PREFIX.txt` for people, a shard at a time."""
    with indexed_writer(prefix, len(codec.dictionary.symbols)) as append:

        def translations() -> Iterator[str]:
            for index, shard in enumerate(shards):
                for pieces in read_hypotheses(shard, len(shard_range(sources, index, len(shards)))):
                    ids = codec.dictionary.ids(pieces.split())
                    append(ids)
                    yield codec.decode(ids)

        write_lines(Path(f"{prefix}.txt"), translations())
