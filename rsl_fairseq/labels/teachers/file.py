"""A file of finished translations as a teacher, such as a vendor's or a language model's."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pydantic import field_validator

from rsl_fairseq.errors import UserError
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.labels.jobs import HardwareFlags, Job
from rsl_fairseq.labels.teachers.outside import OutsideTeacher
from rsl_fairseq.schema import File
from rsl_fairseq.shell import flags
from rsl_fairseq.text.language.comparison import comparable
from rsl_fairseq.text.language.forms import composed, tidy
from rsl_fairseq.text.readers.corpus import Corpus

_BY_CHANCE = 10  # sources that are also some line's translation, such as names
# What an editor changes by itself: curly quotation marks, and Romanian's two kinds of diacritics.
_TYPOGRAPHY = str.maketrans("‘’“”şţŞŢ", "''\"\"șțȘȚ")


class FileTeacher(OutsideTeacher):
    file: File
    """Sources with their translations, in any format that holds pairs. It may lack some sources."""
    columns: tuple[str | int, str | int] | None = None
    """A table's source and translation, as numbers from 1 or names in its header."""
    sheet: str | None = None
    """The sheet of a workbook that has several."""

    @field_validator("columns")
    @classmethod
    def _distinct(cls, columns: tuple[str | int, str | int]) -> tuple[str | int, str | int]:
        if str(columns[0]) == str(columns[1]):
            raise ValueError("give a different column for each side")
        return columns

    def translate(
        self, sources: Sequence[str], languages: tuple[str, str], hardware: Hardware
    ) -> list[str]:
        exact, retyped = dict.fromkeys(sources, ""), dict.fromkeys(map(_key, sources), "")
        # A loose match never chooses a label. It only tells why a file gives few.
        loose_keys, similar, swapped = set(map(comparable, sources)), set[str](), 0
        for source, translation in self._pairs(languages):
            if (loose_key := comparable(source)) not in loose_keys:
                swapped += comparable(translation) in loose_keys
                continue
            similar.add(loose_key)
            if exact.get(source) == "":
                exact[source] = translation
            if retyped.get(key := _key(source)) == "":
                retyped[key] = translation
        if swapped > max(len(similar), _BY_CHANCE):
            raise UserError(
                f"{self.file} has the run's sources in its column of translations. Swap its"
                f" columns, or give it a header that names them, {' and '.join(languages)}."
            )
        if len(similar) > 2 * sum(map(bool, retyped.values())):
            print(
                f"Warning: most sources in {self.file} differ from the run's in case, spacing or"
                " punctuation, and so give no label. Write them as the run's text has them.",
                file=sys.stderr,
            )
        return [exact[source] or retyped[_key(source)] for source in sources]

    def check(self, sample: Iterable[str], languages: tuple[str, str]) -> None:
        if not any(self._pairs(languages)):
            raise UserError(f"{self.file} has no pair with two sides.")
        self.translate(list(sample), languages, Hardware())

    def job(self, sources: Path, output: Path, hardware: HardwareFlags) -> Job:
        given = self.model_dump_json(exclude={"file"}, exclude_defaults=True)
        job = super().job(sources, output, hardware)
        return job._replace(settings=flags(teacher=given, files="file"))

    def _pairs(self, languages: tuple[str, str]) -> Iterator[tuple[str, ...]]:
        columns = tuple(map(str, self.columns or ()))
        corpus = Corpus((self.file,), languages, columns=columns, sheet=self.sheet)
        try:
            yield from (row[:2] for row in corpus.rows() if all(row[:2]))
        except UserError as error:
            raise UserError(
                f"{error}\nA teacher's file takes `columns` and `sheet`. For any other setting,"
                " convert it first with `rsl corpus`."
            ) from None


def _key(source: str) -> str:
    """Case, punctuation and spaces count, since they tell 1.5 from 15, and `US` from `us`."""
    return composed(tidy(source)).translate(_TYPOGRAPHY)
