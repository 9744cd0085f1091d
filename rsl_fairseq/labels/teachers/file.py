"""A file of finished translations as a teacher, such as a vendor's or a language model's."""

from collections.abc import Iterable, Iterator, Sequence

from rsl_fairseq.errors import UserError
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.labels.teachers.outside import OutsideTeacher
from rsl_fairseq.schema import File
from rsl_fairseq.text.language.comparison import comparable
from rsl_fairseq.text.readers.corpus import Corpus

_BY_CHANCE = 10  # sources that are also some line's translation, such as names


class FileTeacher(OutsideTeacher):
    file: File
    """Sources with their translations, in any format that holds pairs. It may lack some sources."""

    def translate(
        self, sources: Sequence[str], languages: tuple[str, str], hardware: Hardware
    ) -> list[str]:
        exact, alike = dict.fromkeys(sources, ""), dict.fromkeys(map(comparable, sources), "")
        swapped = 0
        for source, translation in self._pairs(languages):
            if (key := comparable(source)) not in alike:
                swapped += comparable(translation) in alike
                continue
            alike[key] = alike[key] or translation
            if exact.get(source) == "":
                exact[source] = translation
        if swapped > max(sum(map(bool, alike.values())), _BY_CHANCE):
            raise UserError(
                f"{self.file} has the run's sources in its column of translations. Swap its"
                f" columns, or give it a header that names them, {' and '.join(languages)}."
            )
        return [exact[source] or alike[comparable(source)] for source in sources]

    def check(self, sample: Iterable[str], languages: tuple[str, str]) -> None:
        if not any(self._pairs(languages)):
            raise UserError(f"{self.file} has no pair with two sides.")
        self.translate(list(sample), languages, Hardware())

    def _pairs(self, languages: tuple[str, str]) -> Iterator[tuple[str, ...]]:
        return (row[:2] for row in Corpus((self.file,), languages).rows() if all(row[:2]))
