"""A file of finished translations as a teacher, such as a vendor's or a language model's."""

from collections.abc import Iterator, Sequence

from rsl_fairseq.errors import UserError
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.labels.teachers.outside import OutsideTeacher
from rsl_fairseq.schema import File
from rsl_fairseq.text.readers.corpus import Corpus


class FileTeacher(OutsideTeacher):
    file: File
    """Sources with their translations, in any format that holds pairs. It may lack some sources."""

    def translate(
        self, sources: Sequence[str], languages: tuple[str, str], hardware: Hardware
    ) -> list[str]:
        found = dict.fromkeys(sources, "")
        for source, translation in self._pairs(languages):
            if found.get(source) == "":
                found[source] = translation
        return [found[source] for source in sources]

    def check(self, languages: tuple[str, str]) -> None:
        if not sum(1 for _ in self._pairs(languages)):
            raise UserError(f"{self.file} has no pair with two sides.")

    def _pairs(self, languages: tuple[str, str]) -> Iterator[tuple[str, ...]]:
        return (row[:2] for row in Corpus((self.file,), languages).rows() if all(row[:2]))
