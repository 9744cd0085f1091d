"""What a run takes over from the model folders that it starts from: text pipeline and search."""

from pathlib import Path

from rsl_fairseq.experiment.config.config_file import Config
from rsl_fairseq.experiment.config.data import Text
from rsl_fairseq.experiment.config.decoding_flags import search_flags
from rsl_fairseq.experiment.config.defaults import Defaults, Settings
from rsl_fairseq.inference.model_folder import DecodingSettings
from rsl_fairseq.storage import checksum
from rsl_fairseq.text.dictionary import Dictionary
from rsl_fairseq.text.placeholders import PLACEHOLDERS
from rsl_fairseq.text.text_pipeline import TextSettings, language_files

_TAKEN = "subwords", "source_tokenizer", "target_tokenizer", "romanian_diacritics"


def text_of_folders(config: Config) -> Text:
    """Return `text` with the settings of the `from` folders, or raise `ValueError`."""
    pair, folders, reverse = config.pair, _folders(config), config.reverse_model
    if not folders:
        return config.text
    if reverse and reverse.folder and not reverse.is_child(pair[::-1]):
        folders["reverse_model.from"] = reverse.folder
    (first, folder), *_ = folders.items()
    for key, other in folders.items():
        if _pipeline(other, pair) != _pipeline(folder, pair):
            raise ValueError(f"{key} and {first} have different subwords, and a run has one set")
    stored = TextSettings.load(folder)
    source, target = (checksum(language_files(folder, language)[0]) for language in pair)
    taken = {name: getattr(stored, name) for name in _TAKEN} | {"joint": source == target}
    for name, value in config.text.given().items():
        if name != "max_length" and value != taken.get(name):
            raise ValueError(f"text.{name}: {first} brings its own text pipeline; leave this out")
    return config.text.model_copy(update=taken)


def search_of_folders(config: Config) -> Settings:
    """Return the keys of `decoding` with which the `from` folders search.

    Raises `ValueError` if they disagree on one that the config does not give.
    """
    found: Settings = {}
    for place, folder in _folders(config).items():
        stored = DecodingSettings.load(folder)
        for key, value in {"beam": stored.beam, "flags": search_flags(stored.options)}.items():
            if found.setdefault(key, value) != value and key not in config.decoding.given():
                raise ValueError(
                    f"{place} has the {key} {value!r}, and another model {found[key]!r}. A run has"
                    f" one search, so set decoding.{key}"
                )
    return found


def has_placeholders(config: Config, defaults: Defaults) -> bool:
    """Return whether the run's dictionaries have the symbols that `training.span_share` needs."""
    existing, pair = config.text.existing, config.pair
    if folder := next(iter(_folders(config).values()), None):
        files = [language_files(folder, language)[0] for language in pair]
    elif existing:
        files = [existing.source_dictionary, existing.target_dictionary]
    else:
        return defaults.span_share > 0
    return all(x.is_file() and set(PLACEHOLDERS) <= set(Dictionary(x).symbols) for x in files)


def _folders(config: Config) -> dict[str, Path]:
    own = {name: x for name, x in config.models.items() if not x.is_child(config.pair)}
    return {f"models.{name}.from": x.folder for name, x in own.items() if x.folder}


def _pipeline(folder: Path, pair: tuple[str, str]) -> list[object]:
    stored = TextSettings.load(folder)
    files = (file for language in pair for file in language_files(folder, language))
    return [stored if stored.source == pair[0] else stored.reversed(), *map(checksum, files)]
