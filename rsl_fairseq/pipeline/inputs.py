"""Reading every input once before any work, to refuse bad files and to key steps by content."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

from rsl_fairseq.config.experiment import Data, Pair
from rsl_fairseq.corpus.lines import read_lines, read_pairs
from rsl_fairseq.errors import UserError


@dataclass(frozen=True)
class Content:
    digest: str  # of the text as it is read, so neither of its name, its date nor its compression
    rows: int  # with no empty side


@dataclass(frozen=True)
class Inputs:
    train: Content
    mono_source: Content
    sets: dict[str, Content]  # dev, then the test sets


def inspect_inputs(data: Data) -> Inputs:
    sets = {"dev": data.dev} | data.test
    pairs = [*data.train, *sets.values()]
    files = chain(
        *((pair.source, pair.target) for pair in pairs), data.mono_source, data.mono_target
    )
    if missing := [str(path) for path in dict.fromkeys(files) if not path.is_file()]:
        raise UserError(
            "These files do not exist (paths are relative to the config):\n  "
            + "\n  ".join(missing)
        )
    mono = ([line] for path in data.mono_source for line in read_lines(path) if line)
    return Inputs(
        sets={name: _pairs([pair]) for name, pair in sets.items()},
        train=_pairs(data.train),
        mono_source=_content(mono),
    )


def _pairs(pairs: Sequence[Pair]) -> Content:
    content = _content(row for pair in pairs for row in read_pairs(pair.source, pair.target))
    if not content.rows:
        raise UserError(f"{pairs[0].source} and {pairs[0].target} have no pair with two sides.")
    return content


def _content(rows: Iterable[Sequence[str]]) -> Content:
    digest, count = hashlib.sha256(), 0
    for row in rows:
        digest.update("\t".join(row).encode() + b"\n")
        count += all(row)
    return Content(digest.hexdigest(), count)
