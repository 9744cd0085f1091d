"""Reading every input once before any work, to refuse bad files and to key steps by content."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.experiment import Experiment
from rsl_fairseq.text.cleaning import HeldOut
from rsl_fairseq.text.readers.corpus import Corpus

SIDES = {"train": (0, 1), "mono_source": (0,), "mono_target": (1,)}


@dataclass(frozen=True)
class Content:
    corpora: list[Corpus]
    digest: str  # of the text that is used, so neither of its name, its date nor its format
    counts: Counter[str]  # kept, empty and held_out

    @property
    def rows(self) -> int:
        return self.counts["kept"]


@dataclass(frozen=True)
class Inputs:
    training: dict[str, Content]  # by the keys of SIDES
    sets: dict[str, Content]  # dev, then the test sets
    warnings: list[str]


def inspect_inputs(experiment: Experiment) -> Inputs:
    data, pair = experiment.data, experiment.pair
    _check_files(experiment)
    corpora = {name: each.corpus(pair) for name, each in ({"dev": data.dev} | data.test).items()}
    rows = {name: list(corpus.rows()) for name, corpus in corpora.items()}
    sets = {name: _evaluation_set(corpora[name], rows[name]) for name in corpora}
    held_out = HeldOut(row for each in rows.values() for row in each)
    groups = {
        "train": [each.corpus(pair) for each in data.train],
        "mono_source": [each.corpus(pair[0]) for each in data.mono_source],
        "mono_target": [each.corpus(pair[1]) for each in data.mono_target],
    }
    remove = experiment.cleaning.held_out
    training = {name: _training(groups[name], SIDES[name], held_out, remove) for name in groups}
    every = [*(corpus for group in groups.values() for corpus in group), *corpora.values()]
    warnings = list(filter(None, (corpus.warning() for corpus in every)))
    for name, content in training.items():
        if leaks := content.counts["held_out"]:
            fate = "They are left out." if remove else "They stay, so scores will be too high."
            warnings.append(f"Note: data.{name} shares lines with dev or test ({leaks:,}). {fate}")
        if content.corpora and not content.rows:
            raise UserError(
                f"Nothing is left of data.{name} ({content.corpora[0].files[0]}):"
                f" {content.counts['empty']:,} lines are empty or have an empty side,"
                f" and {leaks:,} are in dev or test."
            )
    return Inputs(training, sets, warnings)


def digest_of(*paths: Path) -> str:
    """Of files, and of the files directly in folders."""
    digest = hashlib.sha256()
    for path in paths:
        for each in sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]:
            with each.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def _check_files(experiment: Experiment) -> None:
    data, existing = experiment.data, experiment.text.existing
    files = [path for each in (*data.train, data.dev, *data.test.values()) for path in each.files()]
    files += [each.file for each in (*data.mono_source, *data.mono_target)]
    files += [model.checkpoint for model in experiment.models.values() if model.checkpoint]
    files += existing.files() if existing else []
    if missing := [str(path) for path in dict.fromkeys(files) if not path.is_file()]:
        raise UserError(
            "These files do not exist (paths are relative to the config):\n  "
            + "\n  ".join(missing)
        )
    if existing and experiment.text.joint:
        source, target = existing.source_dictionary, existing.target_dictionary
        if digest_of(source) != digest_of(target):
            raise UserError(f"{source} and {target} differ. Set text.joint to false.")


def _evaluation_set(corpus: Corpus, rows: Sequence[Sequence[str]]) -> Content:
    if not (whole := sum(bool(row[0] and any(row[1:])) for row in rows)):
        raise UserError(f"{corpus.files[0]} has no pair with two sides.")
    digest = hashlib.sha256("\n".join(map("\t".join, rows)).encode()).hexdigest()[:16]
    return Content([corpus], digest, Counter(kept=len(rows), empty=len(rows) - whole))


def _training(
    corpora: Sequence[Corpus], sides: Sequence[int], held_out: HeldOut, remove: bool
) -> Content:
    digest, counts = hashlib.sha256(), Counter[str]()
    for corpus in corpora:
        for row in corpus.rows():
            counts[fate := held_out.fate(row := row[: len(sides)], sides)] += 1
            if fate == "kept" or (fate == "held_out" and not remove):
                counts["kept"] += fate != "kept"
                digest.update("\t".join(row).encode() + b"\n")
    return Content(list(corpora), digest.hexdigest()[:16], counts)
