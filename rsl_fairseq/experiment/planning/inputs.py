"""Reading every input once before any work, to refuse bad files and to key steps by content."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, field
from pathlib import Path

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.experiment import Experiment
from rsl_fairseq.experiment.planning.ceiling import round_trip_bleu
from rsl_fairseq.experiment.planning.fixed_vocabulary import FixedVocabulary
from rsl_fairseq.experiment.planning.layout import UNLABELLED
from rsl_fairseq.inference.bleu_tokenizers import check_bleu_tokenizer
from rsl_fairseq.labels.paraphrases.file import Coverage
from rsl_fairseq.text.alignment import ShiftFinder
from rsl_fairseq.text.cleaning import HeldOut, Overlap
from rsl_fairseq.text.evaluation_sets import is_whole, read_sets
from rsl_fairseq.text.readers.corpus import Corpus
from rsl_fairseq.text.segmented import packed_row

SIDES = {"train": (0, 1), "mono_source": (0,), "mono_target": (1,)}
_WHOLE = 99.5  # BLEU


@dataclass(frozen=True)
class Content:
    """What one part of a config's `data` holds."""

    corpora: list[Corpus]
    digest: str  # of the text that is used, so neither of its name, its date nor its format
    counts: Counter[str]  # kept, empty and held_out; of a test set also in_training
    skipped: tuple[int, ...] = ()  # a test set's rows that are in the training text, from 1
    characters: int = 0  # of the first side of the rows that are used

    @property
    def rows(self) -> int:
        """The number of rows that are used."""
        return self.counts["kept"]


@dataclass(frozen=True)
class Inputs:
    """What an experiment's files hold, and what the user should know about them."""

    training: dict[str, Content]  # by the keys of SIDES
    sets: dict[str, Content]  # dev, then the test sets
    warnings: list[str]
    held_out_sets: list[str] = field(default_factory=list)  # whose lines cleaning must remove
    ceilings: dict[str, float] = field(default_factory=dict)  # a perfect model's BLEU, by set

    def contents(self, split: str) -> list[Content]:
        """Return what makes up a key of `training`, `unlabelled`, or a set as `sets/NAME`."""
        if split == UNLABELLED:
            return [self.training["train"], self.training["mono_source"]]
        return [self.training.get(split) or self.sets[split.removeprefix("sets/")]]


def inspect_inputs(experiment: Experiment) -> Inputs:
    """Read all of an experiment's text and return what it holds, or raise a `UserError`.

    These are all the checks on inputs, so `rsl check` and `rsl run` make the same ones.
    """
    data, pair, remove = experiment.data, experiment.pair, experiment.cleaning.held_out
    _check_files(experiment)
    bleu_tokenizer = experiment.evaluation.bleu_tokenizer
    check_bleu_tokenizer(pair[1], bleu_tokenizer)
    vocabulary = FixedVocabulary(experiment)
    corpora = {"dev": vocabulary.fitted(data.dev.corpus(pair), (0, 1))}
    corpora |= {x: vocabulary.fitted(each.corpus(pair), (0,)) for x, each in data.test.items()}
    rows, notes = read_sets(corpora)
    vocabulary.check_subword_models(rows["dev"])
    late = {
        x: Overlap(rows[x]) for x, each in data.test.items() if each.overlap == "drop_from_test"
    }
    early = [name for name in corpora if name not in late]
    held_out = HeldOut(row for name in early for row in rows[name])
    groups = {
        "train": [each.corpus(pair) for each in data.train],
        "mono_source": [each.corpus(pair[0]) for each in data.mono_source],
        "mono_target": [each.corpus(pair[1]) for each in data.mono_target],
    }
    groups = {x: [vocabulary.fitted(each, SIDES[x]) for each in groups[x]] for x in groups}
    paraphrases = [Coverage(path, pair[0]) for path in experiment.paraphrase_files()]
    watchers: list[Overlap | Coverage] = [*late.values(), *paraphrases]
    training = {
        name: _training(name, group, held_out, remove, watchers, notes)
        for name, group in groups.items()
    }
    sets = {
        name: _evaluation_set(corpus, rows[name], late[name].found if name in late else set())
        for name, corpus in corpora.items()
    }
    every = [*(corpus for group in groups.values() for corpus in group), *corpora.values()]
    warnings = [*filter(None, (corpus.warning() for corpus in every)), *notes]
    warnings += _shared_lines(training, sets, remove) + [each.note() for each in paraphrases]
    scored = {name: rows[name] for name in experiment.scored_sets}
    encodable = {name: each for name, each in scored.items() if vocabulary.encodes_references(each)}
    _check_systems(experiment, rows)
    ceilings = round_trip_bleu(experiment, groups["train"], encodable, bleu_tokenizer)
    warnings += [
        f"Warning: a perfect model would get only {bleu:.1f} BLEU on {name}. See"
        " text.target_tokenizer, text.subwords and text.romanian_diacritics."
        for name, bleu in ceilings.items()
        if bleu < _WHOLE
    ]
    return Inputs(training, sets, warnings, early if remove else [], ceilings)


def digest_of(*paths: Path) -> str:
    """Return a short checksum of the content of files, and of the files directly in folders."""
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
    files += [path for system in experiment.evaluation.systems.values() for path in system.values()]
    files += [model.checkpoint for model in experiment.models.values() if model.checkpoint]
    files += [*(existing.files() if existing else []), *experiment.paraphrase_files()]
    if missing := [str(path) for path in dict.fromkeys(files) if not path.is_file()]:
        raise UserError(
            "These files do not exist (paths are relative to the config):\n  "
            + "\n  ".join(missing)
        )
    if existing and experiment.text.joint:
        source, target = existing.source_dictionary, existing.target_dictionary
        if digest_of(source) != digest_of(target):
            raise UserError(f"{source} and {target} differ. Set text.joint to false.")


def _check_systems(experiment: Experiment, sets: Mapping[str, Sized]) -> None:
    for system in experiment.evaluation.systems.values():
        for name, path in system.items():
            lines = sum(1 for _ in Corpus((path,), experiment.pair[1:]).rows())
            if lines != len(sets[name]):
                raise UserError(
                    f"{path} has {lines:,} lines but the set {name} has {len(sets[name]):,}. A"
                    " system's output must have one line for each source."
                )


def _evaluation_set(corpus: Corpus, every: Sequence[Sequence[str]], skipped: set[int]) -> Content:
    rows = [row for number, row in enumerate(every, 1) if number not in skipped]
    if not (whole := sum(map(is_whole if len(corpus.languages) > 1 else any, rows))):
        raise UserError(
            f"Every line of {corpus.files[0]} is in the training text, so `overlap: drop_from_test`"
            " leaves nothing to score."
        )
    digest = hashlib.sha256("\n".join(map(packed_row, rows)).encode()).hexdigest()[:16]
    counts = Counter(kept=len(rows), empty=len(rows) - whole)
    counts += Counter(in_training=len(skipped))
    return Content([corpus], digest, counts, (*sorted(skipped),), sum(len(x[0]) for x in rows))


def _training(
    name: str,
    corpora: Sequence[Corpus],
    held_out: HeldOut,
    remove: bool,
    watchers: Sequence[Overlap | Coverage],
    notes: list[str],
) -> Content:
    digest, counts, sides = hashlib.sha256(), Counter[str](), SIDES[name]
    characters = 0
    for corpus in corpora:
        shifts = ShiftFinder(str(corpus.files[0]))
        for row in shifts.watch(corpus.rows()) if name == "train" else corpus.rows():
            counts[fate := held_out.fate(row := row[: len(sides)], sides)] += 1
            if fate == "kept" or (fate == "held_out" and not remove):
                counts["kept"] += fate != "kept"
                digest.update(packed_row(row).encode() + b"\n")
                characters += len(row[0])
                for watcher in watchers:
                    watcher.see(row, sides)
        notes += shifts.warnings()
    if corpora and not counts["kept"]:
        raise UserError(
            f"Nothing is left of data.{name} ({corpora[0].files[0]}): {counts['empty']:,} lines"
            f" are empty or have an empty side, and {counts['held_out']:,} are in dev or test."
        )
    return Content(list(corpora), digest.hexdigest()[:16], counts, characters=characters)


def _shared_lines(
    training: dict[str, Content], sets: dict[str, Content], remove: bool
) -> list[str]:
    fate = "They are left out." if remove else "They stay, so scores will be too high."
    return [
        f"Note: data.{name} shares lines with dev or test ({content.counts['held_out']:,}). {fate}"
        for name, content in training.items()
        if content.counts["held_out"]
    ] + [
        f"Note: the test set {name} shares lines with the training text ({len(content.skipped):,})."
        f" It is scored on the other {content.rows:,}, so its scores match no published ones."
        for name, content in sets.items()
        if content.skipped
    ]
