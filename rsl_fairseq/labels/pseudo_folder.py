"""Where `rsl pseudo` keeps the E-step's files. The work on them is that of a run's tools.

TEACHER.bin  .idx  .txt    a translation of each source; TEACHER@2 has the second best
TEACHER.json               what they are translations of. It is written last
scores/                    the files for --teacher-logits and --peer-scores
.parts/TEACHER/            the teacher's shards, as a run stores them
.tables/                   each shard's scores and logits, by a hash of what decides them
"""

import hashlib
import os
import re
import shutil
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from rsl_fairseq.errors import UserError
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.labels.candidates import NBestFile, column_names, read_pools
from rsl_fairseq.labels.data_bin import Split
from rsl_fairseq.labels.filters import is_usable
from rsl_fairseq.labels.generated import Generated
from rsl_fairseq.labels.pseudo_corpus import join_translations, require_labels
from rsl_fairseq.labels.scorers import SCORERS
from rsl_fairseq.labels.scorers.scorer import Scorer
from rsl_fairseq.labels.scoring import join_peer_scores, score_shard
from rsl_fairseq.labels.selecting import join_logits, select_shard
from rsl_fairseq.labels.selectors import SELECTORS
from rsl_fairseq.labels.shards import TeacherShard
from rsl_fairseq.labels.teachers.model import LengthLimit, as_hypotheses
from rsl_fairseq.storage import checksum, published, read_json, write_json
from rsl_fairseq.text.indexed import read_indexed
from rsl_fairseq.text.parallel import chunks

SHARD_LINES = 50_000
Scorers = Mapping[str, Scorer]
"""Each under a name that changes whenever its scores would, such as a checkpoint's checksum."""


def join_teacher(
    split: Split,
    folder: Path,
    teacher: str,
    outputs: Sequence[Path],
    limit: LengthLimit,
    filtered: bool,
) -> Counter[str]:
    """Put a teacher's fairseq-generate `outputs` in `folder`, and return each outcome's count.

    If that replaces the teacher's earlier translations, the scores of those are deleted.
    """
    if not re.fullmatch(r"\w[\w.+-]*", teacher):
        raise UserError(f"A teacher's name has letters, digits and _.+- only, unlike {teacher}.")
    generated, record = Generated(outputs, split.lines), folder / f"{teacher}.json"
    ranks, shards, outcomes = generated.common_ranks(), list[Path](), Counter(kept=0)
    with published(_shard(folder, teacher, 0).parent) as draft:
        for number, lines in enumerate(_source_shards(split)):
            first, sources = number * SHARD_LINES, split.as_sources(lines)
            rows = (split.checked(generated, line, ids) for line, ids in enumerate(lines, first))
            lists = as_hypotheses(sources, rows, split, limit)
            if not filtered:  # Later commands are not told, so the shards must say it.
                lists = [
                    [
                        x._replace(rejection="") if is_usable(x.rejection, filtered) else x
                        for x in row
                    ]
                    for row in lists
                ]
            outcomes.update(each.rejection or "kept" for row in lists for each in row)
            shards.append(_shard(folder, teacher, number))
            TeacherShard(draft / shards[-1].name, sources, "").complete(lists)
        require_labels({teacher: outcomes})
        if record.exists():
            shutil.rmtree(folder / "scores", ignore_errors=True)
            for path in (*folder.glob(f"{teacher}@*"), record):
                path.unlink()
    prefixes = [folder / name for name in column_names(teacher, ranks)]
    symbols = len(split.target.dictionary.symbols)
    counts = join_translations(shards, prefixes, split.lines, symbols, True, sys.maxsize)
    corpus = {"subset": split.name, "languages": split.languages, "checksums": split.checksums()}
    made = {"ranks": ranks, "parts": list(map(checksum, shards)), "counts": counts}
    write_json(record, {"corpus": corpus} | made)
    return counts


class PseudoFolder:
    """Some teachers in a folder, by default all. They must have translated one split of `data`.

    `revisions` are those of a run's tools. As in a run, raising one has that tool's work redone.
    """

    def __init__(
        self, data: Path, path: Path, teachers: Sequence[str], revisions: Mapping[str, int]
    ) -> None:
        joined = sorted(x.stem for x in path.glob("*.json") if _shard(path, x.stem, 0).exists())
        self.path, self.teachers = path, list(dict.fromkeys(teachers or joined))
        if (absent := [name for name in self.teachers if name not in joined]) or not joined:
            lack = f"{absent[0]}, only {', '.join(joined)}" if joined else "yet"
            raise UserError(f"{path} has no teacher {lack}. `rsl pseudo join` adds one.")
        self._records = {name: read_json(path / f"{name}.json") for name in self.teachers}
        first = self._records[self.teachers[0]]
        self.split = Split(data, first["corpus"]["subset"], first["corpus"]["languages"])
        self._revisions, self._shards = revisions, range(len(first["parts"]))
        checksums = self.split.checksums()
        for name, record in self._records.items():
            if record["corpus"]["checksums"] != checksums:
                raise UserError(
                    f"{path / name} translates another corpus: its sources or dictionaries are not"
                    f" those of {self.split.prefix()}."
                )

    @property
    def columns(self) -> list[str]:
        """The names for fairseq-train's `--teachers`: one for each rank of each teacher."""
        return [name for x in self._files(0) for name in column_names(x.teacher, x.ranks)]

    def open_scorers(
        self, forward: Sequence[str | Path], backward: Sequence[str | Path], hardware: Hardware
    ) -> dict[str, Scorer]:
        """Return the scorers of these checkpoints. A `str` in `forward` may be a scorer's name."""
        from rsl_fairseq.labels.scorers.log_probability import LogProbability

        languages, scorers = self.split.languages, dict[str, Scorer]()
        for given, reverse in [*((x, False) for x in forward), *((x, True) for x in backward)]:
            if (path := Path(given)).is_file():
                name = f"{checksum(path)} {hardware.precision} reverse={reverse}"
                scorers[name] = LogProbability(
                    languages, hardware, path, self.split.folder, reverse
                )
            elif isinstance(given, str) and given in SCORERS and not reverse:
                scorers[given] = SCORERS[given](languages, hardware)
            else:
                raise UserError(
                    f"There is no checkpoint {given}. The names that --scorer takes besides are:"
                    f" {', '.join(SCORERS)}."
                )
        return scorers

    def write_peer_scores(self, peers: Scorers) -> Path:
        """Write Eq. 4's m(y) for the first teacher's best translations, and return that file."""
        output = self.path / "scores" / f"{self.teachers[0]}.npy"
        shards = (list(tables.values()) for tables in self._scores(peers, best_only=True))
        join_peer_scores(shards, [0] * len(peers), output, self.split.lines)
        return output

    def fit(self, selector: str, scorers: Scorers) -> dict[str, float]:
        """Return the weights with which a selector does best here. The split needs references."""
        from rsl_fairseq.inference.metrics import Scorer as Metrics
        from rsl_fairseq.labels.judging import fit_selector
        from rsl_fairseq.labels.selectors.judge import Judge

        metrics, pools = Metrics(self.split.references(), self.split.target.language), []
        for shard, scores in enumerate(self._scores(scorers)):
            pools += list(read_pools(self._files(shard), True, scores))
        for line, pool in enumerate(pools):
            for candidate in pool:
                candidate.source = line  # The judge counts through all shards.
        return fit_selector(SELECTORS[selector], pools, Judge(pools, metrics, "bleu"))

    def write_logits(
        self, selector: str, weights: dict[str, float], scorers: Scorers, workers: int
    ) -> Path:
        """Write the logit that a selector gives each translation, and return that file."""
        tables, jobs = [], []
        for shard, scores in enumerate(self._scores(scorers)):
            scored = [table.name for table in scores.values()]
            tables.append(table := self._table("select", shard, selector, weights, scored))
            if not table.exists():
                jobs.append((SELECTORS[selector](weights), self._files(shard), True, scores, table))
        if min(workers, len(jobs)) > 1:
            # Not forked, since the threads in which chrF may have run would be missing there.
            with ProcessPoolExecutor(workers, get_context("spawn"), _one_thread) as pool:
                list(pool.map(select_shard, *zip(*jobs, strict=True)))
        else:
            for job in jobs:
                select_shard(*job)
        # The name tells the columns, so a selection among other teachers never replaces this one.
        output = self.path / "scores" / f"@{selector}.{_hash(self.teachers)[:8]}.npy"
        join_logits(tables, output, self.split.lines)
        return output

    def _scores(self, scorers: Scorers, best_only: bool = False) -> Iterator[dict[str, Path]]:
        """Yield each shard's table of each scorer, after writing those that are missing."""
        for shard, lines in zip(self._shards, _source_shards(self.split), strict=True):
            files = [x._replace(ranks=1) if best_only else x for x in self._files(shard)]
            tables = {name: self._table("score", shard, name, best_only) for name in scorers}
            if missing := [name for name, table in tables.items() if not table.exists()]:
                sources = self.split.as_sources(lines)
                for name in missing:
                    score_shard(scorers[name], sources, files, True, tables[name])
            yield tables

    def _files(self, shard: int) -> list[NBestFile]:
        return [
            NBestFile(name, record["ranks"], _shard(self.path, name, shard))
            for name, record in self._records.items()
        ]

    def _table(self, tool: str, shard: int, *settings: object) -> Path:
        """Like a step's key, its name hashes the tool's revision, the inputs and the settings."""
        inputs = {name: record["parts"][shard] for name, record in self._records.items()}
        key = _hash(tool, self._revisions[tool], inputs, settings)
        return self.path / ".tables" / f"{shard}.{key[:16]}.npy"


def _source_shards(split: Split) -> Iterator[list[list[int]]]:
    return chunks(read_indexed(split.prefix()), SHARD_LINES)


def _shard(folder: Path, teacher: str, number: int) -> Path:
    return folder / ".parts" / teacher / f"{number}.jsonl.gz"


def _one_thread() -> None:
    os.environ["RAYON_NUM_THREADS"] = "1"


def _hash(*content: object) -> str:
    return hashlib.sha256(repr(content).encode()).hexdigest()
