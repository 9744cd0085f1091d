"""Models of the run as a teacher: `fairseq-generate` on the lines that a shard still lacks."""

import math
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from rsl_fairseq.labels.data_bin import Split
from rsl_fairseq.labels.filters import rejection_reason
from rsl_fairseq.labels.generated import Generated
from rsl_fairseq.labels.jobs import HardwareFlags, Job
from rsl_fairseq.labels.shards import Hypothesis, Source
from rsl_fairseq.shell import command, fairseq_command, flags, late_flags, tool
from rsl_fairseq.text.indexed import indexed_writer
from rsl_fairseq.text.text_pipeline import TextPipeline, language_files

EXTRA_LENGTH = 10  # A translation has at most max_length_ratio * source + this many subwords.
SAMPLINGS = {"sampling": {}, "restricted_sampling": {"sampling_topk": 10, "temperature": 0.8}}
_SPLIT = "new"

Subwords = TextPipeline | Split
"""What turns the target language's subwords into text: a run's pipeline, or a plain data-bin."""


class LengthLimit(NamedTuple):
    """Where a search stops: fairseq-generate's two flags, and the model's own maximum."""

    max_len_a: float
    max_len_b: int
    maximum: float = math.inf

    def of(self, source: Source) -> float:
        """Return the number of subwords at which a translation of `source` is cut."""
        return min(int(self.max_len_a * len(source.ids) + self.max_len_b), self.maximum)


@dataclass(frozen=True)
class ModelTeacher:
    """One model, or several of one direction that search together.

    A `Path` in place of a number is the file in which an earlier step has put that number.
    """

    checkpoints: Sequence[Path]
    faults: Sequence[Path]  # beside each checkpoint, not empty if it has diverged or collapsed
    languages: tuple[str, str]
    search: str  # beam, diverse_beam, or a key of SAMPLINGS
    beam: int
    ranks: int
    length_penalty: float | Path
    length_ratio: float | Path
    options: Mapping[str, float] = field(default_factory=dict)  # more generation flags
    min_length_ratio: Path | None = None

    def job(self, sources: Path, output: Path, hardware: HardwareFlags) -> Job:
        work, source = output.with_name(f"{output.name}.work"), self.languages[0]
        limit, known_limit, limit_files = late_flags(
            max_len_a=self.length_ratio, max_len_b=EXTRA_LENGTH
        )
        penalty, known_penalty, penalty_files = late_flags(
            lenpen=self.length_penalty, min_length_ratio=self.min_length_ratio
        )
        generate = command(
            *fairseq_command("fairseq-generate", work, self.languages),
            *flags(gen_subset=_SPLIT, per_sentence_length_limit=True),
            *self._search_flags(),
            *hardware.generate,
            *flags(results_path=work),
        )
        seed = " --seed $((16#${RSL_KEY:0:5}))" if self.search in SAMPLINGS else ""
        faults = [word for fault in self.faults for word in flags(fault=fault)]
        files = sources, output, work, *flags(language=source), *faults
        usable = tool("usable-models", *(path.parent for path in self.checkpoints))
        models = f'"$({usable})"' if len(self.checkpoints) > 1 else command(*self.checkpoints)
        script = [
            f"lines=$({tool('untranslated', *files)})",
            f'[ "$lines" = 0 ] || {generate} --path {models}{penalty}{limit}{seed}',
            tool("collect", *files) + limit,
        ]
        inputs = [*self.checkpoints, *self.faults, *penalty_files, *limit_files]
        settings = [*self._search_flags(), *known_penalty, *known_limit]
        return Job(
            "\n".join(script), ["collect", "fairseq-generate"], settings, inputs, device=True
        )

    def _search_flags(self) -> list[str]:
        return self._kind_flags() + flags(**self.options)

    def _kind_flags(self) -> list[str]:
        beam, ranks = self.beam, self.ranks
        nbest = ranks if ranks > 1 else None
        if self.search in SAMPLINGS:
            return flags(sampling=True, beam=ranks, nbest=nbest, **SAMPLINGS[self.search])
        if self.search == "diverse_beam":  # One group for each translation that is wanted.
            groups = flags(diverse_beam_groups=ranks, nbest=nbest)
            return flags(beam=math.ceil(beam / ranks) * ranks) + groups
        return flags(beam=beam, nbest=nbest)


def write_data_bin(folder: Path, sources: Sequence[Source], text: TextPipeline) -> None:
    """Make `folder` anew, with the dictionaries and the sources that fairseq-generate reads."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    source, target = text.settings.source, text.settings.target
    for language in (source, target):
        shutil.copyfile(*(language_files(each, language)[0] for each in (text.folder, folder)))
    prefix = folder / f"{_SPLIT}.{source}-{target}.{source}"
    with indexed_writer(prefix, len(text.source.dictionary.symbols)) as append:
        for each in sources:
            append(each.ids)


def generated_file(folder: Path) -> Path:
    """Return where fairseq-generate has put its translations of a `write_data_bin` folder."""
    return folder / f"generate-{_SPLIT}.txt"


def read_generated(path: Path, expected: int) -> list[list[str]]:
    """Return each source's hypotheses in fairseq-generate's output, as subwords, in order."""
    return list(map(Generated([path], expected).translations, range(expected)))


def as_hypothesis(pieces: str, source: Source, text: Subwords, limit: float) -> Hypothesis:
    """Return one line of subwords as text and ids. With `limit` subwords, the search cut it."""
    ids = text.target.dictionary.ids(filter(None, pieces.split(" ")))
    translation, cut = text.target.decode(ids), len(ids) - 1 >= limit
    return Hypothesis(translation, ids, rejection_reason(source, translation, ids, cut))


def as_hypotheses(
    sources: Sequence[Source], rows: Iterable[Sequence[str]], text: Subwords, limit: LengthLimit
) -> list[list[Hypothesis]]:
    """Return the n-best list of each source, given its translations in subwords."""
    return [
        [as_hypothesis(pieces, source, text, limit.of(source)) for pieces in row]
        for source, row in zip(sources, rows, strict=True)
    ]
