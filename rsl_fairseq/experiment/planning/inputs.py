"""Reading every input once before any work, to refuse bad files and to key steps by content."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from pathlib import Path

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.data import Cleaning
from rsl_fairseq.experiment.config.experiment import Experiment
from rsl_fairseq.experiment.config.methods import Sizes
from rsl_fairseq.experiment.planning.ceiling import round_trip_bleu
from rsl_fairseq.experiment.planning.fixed_vocabulary import FixedVocabulary
from rsl_fairseq.experiment.planning.layout import UNLABELLED, related_name
from rsl_fairseq.inference.bleu_tokenizers import check_bleu_tokenizer
from rsl_fairseq.labels.paraphrases.file import Coverage
from rsl_fairseq.text.cleaning import Cleaner, HeldOut, Overlap, Row
from rsl_fairseq.text.evaluation_sets import is_whole, read_sets
from rsl_fairseq.text.filters.whole_files import script_notes, unlike_dev
from rsl_fairseq.text.findings import Finding, warnings_for
from rsl_fairseq.text.readers.corpus import Corpus
from rsl_fairseq.text.removals import described
from rsl_fairseq.text.segmented import packed_row
from rsl_fairseq.text.survey import Survey, set_notes, wrong_files

SIDES = {"train": (0, 1), "mono_source": (0,), "mono_target": (1,)}
_WHOLE = 99.5  # BLEU


@dataclass(frozen=True)
class Content:
    """What one part of a config's `data` holds."""

    corpora: list[Corpus]
    digest: str  # of the text that is used, so neither of its name, its date nor its format
    counts: Counter[str]  # by outcome, without duplicates; a test set also has in_training
    skipped: tuple[int, ...] = ()  # a test set's rows that are in the training text, from 1
    characters: int = 0  # of the first side of the rows that are kept
    removed_digest: str = ""  # of the training rows that are left out
    examples: dict[str, list[list[str]]] = field(default_factory=dict)  # of those, by reason
    sample: int | None = None  # the most rows that are used

    @property
    def rows(self) -> int:
        """The number of rows that are used."""
        return min(self.counts["kept"], self.sample or self.counts["kept"])


@dataclass(frozen=True)
class Inputs:
    """What an experiment's files hold, and what the user should know about them."""

    training: dict[str, Content]  # by the keys of SIDES, and by each `related_name`
    sets: dict[str, Content]  # dev, then the test sets
    warnings: list[str]
    held_out_sets: list[str] = field(default_factory=list)  # whose lines cleaning must remove
    ceilings: dict[str, float] = field(default_factory=dict)  # a perfect model's BLEU, by set

    def sampled(self, lines: int | None) -> "Inputs":
        """Return these inputs with at most so many lines of each side's monolingual text."""
        mono = {x: replace(self.training[x], sample=lines) for x in ("mono_source", "mono_target")}
        return replace(self, training=self.training | mono)

    def sizes(self) -> Sizes:
        """Return the lines that are used, from which a config's automatic settings follow."""
        return Sizes(*(self.training[name].rows for name in Sizes._fields))

    def contents(self, split: str) -> list[Content]:
        """Return what makes up a key of `training`, `unlabelled`, or a set as `sets/NAME`."""
        if split == UNLABELLED:
            return [self.training["train"], self.training["mono_source"]]
        return [self.training.get(split) or self.sets[split.removeprefix("sets/")]]


def sides_of(name: str) -> tuple[int, ...]:
    """Return the sides that a key of `Inputs.training` has. A related corpus has both."""
    return SIDES.get(name, SIDES["train"])


def held_out_rows(name: str, rows: Sequence[Row]) -> Sequence[Row]:
    """Return what must not be in that text. A related corpus may have a language on either side."""
    return rows if name in SIDES else [(line, line) for row in rows for line in row]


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
    rows, notes = read_sets(corpora, experiment.cleaning.refuse_suspect_files)
    vocabulary.check_subword_models(rows["dev"])
    late = {
        x: Overlap(rows[x]) for x, each in data.test.items() if each.overlap == "drop_from_test"
    }
    early = [name for name in corpora if name not in late]
    groups = {
        "train": [each.corpus(pair) for each in data.train],
        "mono_source": [each.corpus(pair[0]) for each in data.mono_source],
        "mono_target": [each.corpus(pair[1]) for each in data.mono_target],
    }
    groups = {x: [vocabulary.fitted(each, SIDES[x]) for each in groups[x]] for x in groups}
    for each in data.related:
        groups.setdefault(related_name(each.languages), []).append(each.corpus(each.languages))
        if each.languages[0] == pair[0]:  # Cleaning reads only the sides that it is asked for.
            groups["mono_source"].append(each.corpus(each.languages))
    paraphrases = [Coverage(path, pair[0]) for path in experiment.paraphrase_files()]
    watchers: list[Overlap | Coverage] = [*late.values(), *paraphrases]
    text = _TrainingText(experiment.cleaning, corpora, rows, early, watchers)
    training = {name: text.inspect(name, group) for name, group in groups.items()}
    notes += text.notes
    sets = {
        name: _evaluation_set(corpus, rows[name], late[name].found if name in late else set())
        for name, corpus in corpora.items()
    }
    every = [*(corpus for group in groups.values() for corpus in group), *corpora.values()]
    warnings = [*filter(None, (corpus.warning() for corpus in dict.fromkeys(every))), *notes]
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
    pairs = *data.train, *data.related, data.dev, *data.test.values()
    files = [path for each in pairs for path in each.files()]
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


class _TrainingText:
    """Tries the cleaning of each part of the training text. The bitext must come first."""

    def __init__(
        self,
        settings: Cleaning,
        sets: Mapping[str, Corpus],
        rows: Mapping[str, Sequence[Row]],
        held_out_sets: Sequence[str],
        watchers: Sequence[Overlap | Coverage],
    ) -> None:
        self.notes: list[str] = []
        self._settings, self._sets, self._rows, self._watchers = settings, sets, rows, watchers
        self._held_out_rows = [row for name in held_out_sets for row in rows[name]]
        self._dev_pairs = [row[:2] for row in rows["dev"] if all(row[:2])]
        self._bitext: Sequence[Row] = ()  # a sample of the pairs that are kept

    def inspect(self, name: str, corpora: Sequence[Corpus]) -> Content:
        """Return what is left of `data.NAME`, and add to `notes`. A suspect file is refused."""
        sides, settings = sides_of(name), self._settings
        cleaner = Cleaner(corpora, sides, settings.filters())
        if cleaner.filters:
            cleaner.learn(self._bitext)
        if settings.wrong_language and name in SIDES:  # Dev shows no related corpus's languages.
            self._check_languages(cleaner)
        held_out = cleaner.held_out(held_out_rows(name, self._held_out_rows))
        staying = Counter[str]()

        def see(row: Row) -> None:
            if not settings.held_out and held_out.outcome(row, sides) == "held_out":
                staying["held_out"] += 1
            for watcher in self._watchers:
                watcher.see(row, sides)

        survey = Survey(cleaner, held_out if settings.held_out else HeldOut(), see)
        self.notes += warnings_for(survey.findings(), settings.refuse_suspect_files)
        counts = survey.tally.counts + staying
        removals = described(counts)
        if corpora and not counts["kept"]:
            raise UserError(
                f"Nothing is left of data.{name} ({corpora[0].files[0]}): {counts['empty']:,} lines"
                f" are empty or have an empty side, and {counts['held_out']:,} are in dev or test."
                + "".join(f" There are {each}." for each in removals)
            )
        if removals:
            self.notes.append(f"Note: cleaning finds in data.{name} {', '.join(removals)}.")
        if name == "train":
            self._bitext = survey.sample.rows()
            self.notes += [x for each in self._rows.items() for x in set_notes(*each, cleaner)]
        return Content(
            list(corpora),
            survey.digest,
            counts,
            characters=survey.characters,
            removed_digest=survey.removed_digest,
            examples=survey.tally.examples,
        )

    def _check_languages(self, cleaner: Cleaner) -> None:
        dev = self._sets["dev"], self._dev_pairs
        findings = list(wrong_files(cleaner, *dev))
        if len(cleaner.sides) == 2:  # The test sets are checked once, after the bitext.
            for name, corpus in self._sets.items():
                rows = [row[:2] for row in self._rows[name] if all(row[:2])]
                sides = range(len(corpus.languages))
                if name != "dev" and (problem := unlike_dev(corpus, rows, sides, *dev)):
                    findings.append(Finding(problem))
        self.notes += warnings_for(findings, self._settings.refuse_suspect_files)
        for corpus, sample, size in zip(
            cleaner.corpora, cleaner.samples, cleaner.sizes, strict=True
        ):
            self.notes += script_notes(corpus, sample.rows(), size)


def _shared_lines(
    training: dict[str, Content], sets: dict[str, Content], remove: bool
) -> list[str]:
    effect = "They are left out." if remove else "They stay, so scores will be too high."
    return [
        f"Note: data.{name} shares lines with dev or test ({content.counts['held_out']:,})."
        f" {effect}"
        for name, content in training.items()
        if content.counts["held_out"]
    ] + [
        f"Note: the test set {name} shares lines with the training text ({len(content.skipped):,})."
        f" It is scored on the other {content.rows:,}, so its scores match no published ones."
        for name, content in sets.items()
        if content.skipped
    ]
