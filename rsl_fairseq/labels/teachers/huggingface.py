"""A Hugging Face translation model as a teacher."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field, model_validator

from rsl_fairseq.errors import UserError
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.labels.jobs import HardwareFlags, Job
from rsl_fairseq.labels.teachers.outside import OutsideTeacher
from rsl_fairseq.schema import Pretrained
from rsl_fairseq.shell import flags

if TYPE_CHECKING:
    from rsl_fairseq.labels.seq2seq import Seq2Seq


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
        rows = self._model(hardware, languages).translate(
            sources, do_sample=False, num_beams=self.beam
        )
        return [row[0] for row in rows]

    def fetch(self, languages: tuple[str, str] | None = None) -> None:
        model, name = self._model(Hardware(), languages), self.huggingface
        tasks = getattr(model.model.config, "task_specific_params", None) or {}
        prefixes = [x["prefix"] for task, x in tasks.items() if "transl" in task and "prefix" in x]
        if prefixes and not self.prefix:
            raise UserError(f"{name} needs a `prefix`, such as {prefixes[0]!r}.")

    def job(self, sources: Path, output: Path, hardware: HardwareFlags) -> Job:
        job = super().job(sources, output, hardware)
        # `fetch` has filled the cache, so a compute node needs no internet.
        job = job._replace(script=f"HF_HUB_OFFLINE=1 {job.script}")
        if not (folder := Path(self.huggingface)).is_absolute():
            return job
        settings = flags(teacher=self.model_dump_json(exclude={"huggingface"}))
        return job._replace(settings=settings, outside=[folder])

    def _model(self, hardware: Hardware, languages: tuple[str, str] | None) -> "Seq2Seq":
        from rsl_fairseq.labels.seq2seq import Seq2Seq

        codes = None
        if self.source_code and self.target_code:
            codes = self.source_code, self.target_code
        return Seq2Seq(self.huggingface, hardware, self.prefix, codes, languages)
