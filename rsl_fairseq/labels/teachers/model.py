"""Models of the run as a teacher: `fairseq-generate` on the lines that a shard still lacks."""

import math
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rsl_fairseq.errors import UserError
from rsl_fairseq.labels.filters import flaw
from rsl_fairseq.labels.jobs import HardwareFlags, Job
from rsl_fairseq.labels.shards import Hypothesis, Source
from rsl_fairseq.shell import command, fairseq_command, flags, late_flags, tool
from rsl_fairseq.text.indexed import indexed_writer
from rsl_fairseq.text.text_pipeline import TextPipeline, language_files

EXTRA_LENGTH = 10  # A translation has at most max_length_ratio * source + this many subwords.
_SPLIT = "new"


@dataclass(frozen=True)
class ModelTeacher:
    """One model, or several of one direction that search together.

    A `Path` in place of a number is the file in which an earlier step has put that number.
    """

    checkpoints: Sequence[Path]
    faults: Sequence[Path]  # beside each checkpoint, and not empty if that model is unfit to teach
    languages: tuple[str, str]
    search: str  # beam, sampling or diverse_beam
    beam: int
    ranks: int
    length_penalty: float | Path
    length_ratio: float | Path
    options: Mapping[str, float] = field(default_factory=dict)  # more generation flags
    min_length_ratio: Path | None = None

    def job(self, sources: Path, output: Path, hardware: HardwareFlags) -> Job:
        work, source = output.with_name(f"{output.name}.work"), self.languages[0]
        limit = late_flags(max_len_a=self.length_ratio, max_len_b=EXTRA_LENGTH)
        penalty = late_flags(lenpen=self.length_penalty, min_length_ratio=self.min_length_ratio)
        generate = command(
            *fairseq_command("fairseq-generate", work, self.languages),
            *flags(gen_subset=_SPLIT, per_sentence_length_limit=True),
            *self._search_flags(),
            *hardware.generate,
            *flags(results_path=work),
        )
        seed = " --seed $((16#${RSL_KEY:0:5}))" * (self.search == "sampling")
        faults = [word for fault in self.faults for word in flags(fault=fault)]
        files = sources, output, work, *flags(language=source), *faults
        sound = tool("sound-models", *(path.parent for path in self.checkpoints))
        models = f'"$({sound})"' if len(self.checkpoints) > 1 else command(*self.checkpoints)
        script = [
            f"lines=$({tool('untranslated', *files)})",
            f'[ "$lines" = 0 ] || {generate} --path {models}{penalty[0]}{limit[0]}{seed}',
            tool("collect", *files) + limit[0],
        ]
        inputs = [*self.checkpoints, *self.faults, *penalty[2], *limit[2]]
        return Job("\n".join(script), [*self._search_flags(), *penalty[1], *limit[1]], inputs, True)

    def _search_flags(self) -> list[str]:
        return self._kind_flags() + flags(**self.options)

    def _kind_flags(self) -> list[str]:
        beam, ranks = self.beam, self.ranks
        nbest = ranks if ranks > 1 else None
        if self.search == "sampling":
            return flags(sampling=True, beam=ranks, nbest=nbest)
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
    found: dict[int, list[str]] = {}
    with path.open(encoding="utf-8", newline="\n") as file:
        for line in file:
            if line.startswith("H-") and line.endswith("\n"):
                number, _, pieces = line[2:].split("\t", 2)
                found.setdefault(int(number), []).append(pieces)
    if sorted(found) != list(range(expected)):
        raise UserError(f"{path} has translations of {len(found):,} sources, not of {expected:,}.")
    return [found[number] for number in range(expected)]


def as_hypothesis(pieces: str, source: Source, text: TextPipeline, limit: float) -> Hypothesis:
    """Return one line of subwords as text and ids. With `limit` subwords, the search cut it."""
    translation = text.target.decode(ids := text.target.dictionary.ids(pieces.split()))
    return Hypothesis(translation, ids, flaw(source, translation, ids, len(ids) - 1 >= limit))
