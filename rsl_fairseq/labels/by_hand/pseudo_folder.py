"""The folder that `--pseudo-data` reads, with what selecting and scoring need beside its files.

TEACHER.bin  .idx  .txt    a translation of each source; TEACHER@2 has the second best
TEACHER.json               what they are translations of. It is written last
scores/                    the files for --teacher-logits and --peer-scores
.parts/TEACHER/            the translations in parts of equal size, as a run's shards
.tables/                   finished parts of the scores, by a hash of what decides them
"""

import re
import shutil
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from rsl_fairseq.errors import UserError
from rsl_fairseq.labels.by_hand.data_bin import Split
from rsl_fairseq.labels.by_hand.generated import Generated
from rsl_fairseq.labels.candidates import NBestFile, column_names
from rsl_fairseq.labels.filters import flaw, may_teach
from rsl_fairseq.labels.pseudo_corpus import join_translations
from rsl_fairseq.labels.shards import Hypothesis, Source, TeacherShard
from rsl_fairseq.storage import checksum, published, read_json, write_json
from rsl_fairseq.text.parallel import chunks

PART_LINES = 50_000
SCORES = "scores"


class Flaws(NamedTuple):
    """The search's length limit, and whether looping and copied translations are left out."""

    max_len_a: float
    max_len_b: int
    filtered: bool


def join_teacher(
    split: Split, folder: Path, teacher: str, outputs: Sequence[Path], flaws: Flaws
) -> Counter[str]:
    """Put a teacher's fairseq-generate `outputs` in `folder`, and return the count of each flaw.

    If that replaces the teacher's earlier translations, the scores of those are deleted.
    """
    if not re.fullmatch(r"\w[\w.+-]*", teacher):
        raise UserError(f"A teacher's name has letters, digits and _.+- only, unlike {teacher}.")
    generated, record = Generated(outputs, split), folder / f"{teacher}.json"

    def hypothesis(source: Source, ids: list[int]) -> Hypothesis:
        limit, text = (
            int(flaws.max_len_a * len(source.ids) + flaws.max_len_b),
            split.target.decode(ids),
        )
        found = flaw(source, text, ids, len(ids) - 1 >= limit)
        return Hypothesis(text, ids, "" if may_teach(found, flaws.filtered) else found)

    parts = []
    with published(_part(folder, teacher, 0).parent) as draft:
        for index, lines in enumerate(chunks(enumerate(split.sources()), PART_LINES)):
            parts.append(_part(folder, teacher, index))
            rows = [
                [hypothesis(x, y) for y in generated.translations(at, x.ids)] for at, x in lines
            ]
            TeacherShard(draft / parts[-1].name, [x for _, x in lines], "").complete(rows)
        if record.exists():
            shutil.rmtree(folder / SCORES, ignore_errors=True)
            for path in (*folder.glob(f"{teacher}@*"), record):
                path.unlink()
    prefixes = [folder / name for name in column_names(teacher, generated.ranks)]
    symbols = len(split.target.dictionary.symbols)
    counts = join_translations(parts, prefixes, split.lines, symbols, True, sys.maxsize)
    corpus = {"subset": split.name, "languages": split.languages, "checksums": split.checksums()}
    made = {"ranks": generated.ranks, "parts": list(map(checksum, parts)), "counts": counts}
    write_json(record, {"corpus": corpus} | made)
    return counts


class PseudoFolder:
    """Some teachers in a folder, by default all. They must have translated one split of `data`."""

    def __init__(self, data: Path, path: Path, teachers: Sequence[str] = ()) -> None:
        joined = sorted(
            file.stem for file in path.glob("*.json") if _part(path, file.stem, 0).exists()
        )
        self.path, self.teachers = path, list(dict.fromkeys(teachers or joined))
        if (absent := [name for name in self.teachers if name not in joined]) or not joined:
            lack = f"{absent[0]}, only {', '.join(joined)}" if joined else "yet"
            raise UserError(f"{path} has no teacher {lack}. `rsl pseudo join` adds one.")
        self._records = {name: read_json(path / f"{name}.json") for name in self.teachers}
        first = self._records[self.teachers[0]]
        self.split = Split(data, first["corpus"]["subset"], first["corpus"]["languages"])
        self.parts, checksums = range(len(first["parts"])), self.split.checksums()
        for name, record in self._records.items():
            if record["corpus"]["checksums"] != checksums:
                raise UserError(
                    f"{path / name} translates another corpus: its sources or dictionaries are not"
                    f" those of {self.split.prefix()}."
                )

    @property
    def columns(self) -> list[str]:
        """The names for fairseq-train's `--teachers`: one for each rank of each teacher."""
        return [name for x in self.files(0) for name in column_names(x.teacher, x.ranks)]

    def files(self, part: int) -> list[NBestFile]:
        """Return each teacher's translations of one part of the sources."""
        records = self._records.items()
        return [NBestFile(name, x["ranks"], _part(self.path, name, part)) for name, x in records]

    def content(self, part: int) -> list[str]:
        """Return what tells that part from any other: the checksums of its files."""
        return [record["parts"][part] for record in self._records.values()]


def _part(folder: Path, teacher: str, index: int) -> Path:
    return folder / ".parts" / teacher / f"{index}.jsonl.gz"
