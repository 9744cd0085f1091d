"""The base of teachers that are no model of the run, and so work on plain text."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.labels.filters import rejection_reason
from rsl_fairseq.labels.jobs import HardwareFlags, Job
from rsl_fairseq.labels.shards import Hypothesis, Source
from rsl_fairseq.schema import Section
from rsl_fairseq.shell import flags, tool
from rsl_fairseq.text.language.forms import composed, tidy
from rsl_fairseq.text.text_pipeline import TextPipeline


class Tuning(NamedTuple):
    """A teacher's training on the run's bitext."""

    job: Job
    output: Path  # a file that changes whenever the tuned model does
    teacher: "OutsideTeacher"  # the one that then translates


class OutsideTeacher(Section):
    """A subclass has its config keys as fields, and defines `translate`.

    A field that is a path counts in a step's key by the file's content.
    """

    ranks: ClassVar[int] = 1
    device: ClassVar[bool] = False  # whether `translate` runs a model

    def translate(
        self, sources: Sequence[str], languages: tuple[str, str], hardware: Hardware
    ) -> list[str]:
        """Return a translation of each source, or an empty string where it has none."""
        raise NotImplementedError

    def check(self, sample: Iterable[str], languages: tuple[str, str]) -> None:
        """Raise `UserError` if it cannot work. A run first calls this, with some of its sources."""

    def fetch(self, languages: tuple[str, str] | None = None) -> None:
        """Get and try any model that it needs. A run calls this only if it is yet to translate."""

    def tuning(self, folder: Path, hardware: HardwareFlags) -> Tuning | None:
        """Return the training that must write `folder` before it teaches, if it has one."""
        return None

    def hypotheses(
        self, sources: Sequence[Source], text: TextPipeline, hardware: Hardware
    ) -> list[list[Hypothesis]]:
        """Return its translation of each source as an n-best list, in the run's subwords."""
        if self.device:  # Any other is given no GPU.
            hardware.check()
        languages = text.settings.source, text.settings.target
        lines = self.translate([source.text for source in sources], languages, hardware)
        rows = []
        for source, line in zip(sources, map(composed, map(tidy, lines)), strict=True):
            ids = text.target.encode(line)
            rows.append([Hypothesis(line, ids, rejection_reason(source, line, ids))])
        return rows

    def job(self, sources: Path, output: Path, hardware: HardwareFlags) -> Job:
        paths = {name: value for name, value in self if isinstance(value, Path)}
        settings = flags(teacher=self.model_dump_json(exclude=set(paths)), files=",".join(paths))
        script = tool("teach", self.model_dump_json(), sources, output, *hardware.tool)
        return Job(script, ["teach"], settings, (), self.device, list(paths.values()))
