"""A Hugging Face translation model as a teacher."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field, model_validator

from rsl_fairseq.errors import UserError
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.labels.jobs import HardwareFlags, Job
from rsl_fairseq.labels.pretrained import loading
from rsl_fairseq.labels.teachers.outside import OutsideTeacher, Tuning
from rsl_fairseq.schema import Count, Pretrained, Switch
from rsl_fairseq.shell import flags, tool

if TYPE_CHECKING:
    from rsl_fairseq.labels.seq2seq import Seq2Seq


class TeacherTuning(Switch):
    max_updates: Count | None = None
    """The most updates, of 32 pairs each. By default four epochs, up to 20,000. Tuning stops
    earlier once the loss on dev has not fallen for three tenths of these."""
    learning_rate: float | None = Field(None, gt=0)
    """The peak learning rate. By default 0.001 for T5 and its relatives, and otherwise 0.0001."""


class HuggingFaceTeacher(OutsideTeacher):
    device: ClassVar[bool] = True

    huggingface: Pretrained
    """A sequence-to-sequence model, by its name or its folder: Marian, NLLB, M2M, mBART or T5."""
    prefix: str = Field("", max_length=1000)
    """Text to put before each source, such as T5's task or Marian's `>>deu<< `."""
    source_code: str | None = None
    """A multilingual model's own code for the source language, such as NLLB's `spa_Latn`."""
    target_code: str | None = None
    """Its code for the target language."""
    beam: int = Field(4, gt=0, le=100)
    """The beam size."""
    tune: TeacherTuning = TeacherTuning.model_validate(False)
    """[Train it on the bitext](method.md#outside-teachers) before it teaches."""

    @model_validator(mode="after")
    def _both_codes(self) -> "HuggingFaceTeacher":
        if bool(self.source_code) != bool(self.target_code):
            raise ValueError("give both source_code and target_code, or neither")
        return self

    def translate(
        self, sources: Sequence[str], languages: tuple[str, str], hardware: Hardware
    ) -> list[str]:
        if not sources:
            return []
        rows = self.open(hardware, languages).translate(
            sources, do_sample=False, num_beams=self.beam
        )
        return [row[0] for row in rows]

    def fetch(self, languages: tuple[str, str] | None = None) -> None:
        model, name = self.open(Hardware(), languages), self.huggingface
        tasks = getattr(model.model.config, "task_specific_params", None) or {}
        prefixes = [x["prefix"] for task, x in tasks.items() if "transl" in task and "prefix" in x]
        if self.tune.enabled:
            with loading(name, "huggingface"):
                import accelerate  # noqa: F401
        elif prefixes and not self.prefix:
            raise UserError(f"{name} needs a `prefix`, such as {prefixes[0]!r}.")

    def job(self, sources: Path, output: Path, hardware: HardwareFlags) -> Job:
        return self._as_job(super().job(sources, output, hardware), {"tune"})

    def tuning(self, folder: Path, hardware: HardwareFlags) -> Tuning | None:
        if not self.tune.enabled:
            return None
        summary = folder / "tuning.json"
        script = tool("tune-teacher", self.model_dump_json(), summary, *hardware.tool)
        job = self._as_job(Job(script, [script.name], (), device=True), {"beam"})
        tuned = self.model_copy(
            update={"huggingface": str(folder), "tune": TeacherTuning(enabled=False)}
        )
        return Tuning(job, summary, tuned)

    def open(self, hardware: Hardware, languages: tuple[str, str] | None) -> "Seq2Seq":
        """Return the model, ready to translate or to be tuned."""
        from rsl_fairseq.labels.seq2seq import Seq2Seq

        codes = None
        if self.source_code and self.target_code:
            codes = self.source_code, self.target_code
        return Seq2Seq(self.huggingface, hardware, self.prefix, codes, languages, self.tune.enabled)

    def _as_job(self, job: Job, idle_keys: set[str]) -> Job:
        """A user's folder counts by its content, and keys that do not act here count not at all."""
        folders = [Path(self.huggingface)] if Path(self.huggingface).is_absolute() else []
        if folders:
            settings = flags(teacher=self.model_dump_json(exclude={"huggingface", *idle_keys}))
        else:
            settings = flags(teacher=self.model_dump_json(exclude=idle_keys), files="")
        # `fetch` has filled the cache, so a compute node needs no internet.
        script = f"HF_HUB_OFFLINE=1 {job.script}"
        return job._replace(script=script, settings=settings, outside=folders)
