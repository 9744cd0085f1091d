"""The text pipeline that a run takes over from the model folders that it starts from."""

from collections.abc import Mapping
from pathlib import Path

from rsl_fairseq.experiment.config.data import Text
from rsl_fairseq.storage import checksum
from rsl_fairseq.text.text_pipeline import TextSettings, language_files

_TAKEN = "subwords", "source_tokenizer", "target_tokenizer", "romanian_diacritics"


def text_of_folders(given: Text, folders: Mapping[str, tuple[Path, tuple[str, str]]]) -> Text:
    """Return `given` with the settings of the first folder, or raise `ValueError` at a conflict.

    `folders` maps each `from` key to its folder, and to the languages that it must translate.
    """
    (first, (folder, pair)), *_ = folders.items()
    for key, (other, wanted) in folders.items():
        stored = TextSettings.load(other)
        if (stored.source, stored.target) != wanted:
            raise ValueError(
                f"{key}: {other} translates {stored.source} to {stored.target}, not"
                f" {wanted[0]} to {wanted[1]}"
            )
        if _pipeline(other, pair) != _pipeline(folder, pair):
            raise ValueError(f"{key} and {first} have different subwords, and a run has one set")
    stored = TextSettings.load(folder)
    source, target = (checksum(language_files(folder, language)[0]) for language in pair)
    taken = {name: getattr(stored, name) for name in _TAKEN} | {"joint": source == target}
    for name, value in given.given().items():
        if name != "max_length" and value != taken.get(name):
            raise ValueError(f"text.{name}: {first} brings its own text pipeline; leave this out")
    return given.model_copy(update=taken)


def _pipeline(folder: Path, pair: tuple[str, str]) -> list[object]:
    stored = TextSettings.load(folder)
    files = (file for language in pair for file in language_files(folder, language))
    return [stored if stored.source == pair[0] else stored.reversed(), *map(checksum, files)]
