"""Raw text to ids and back, from the files that a run and a model folder both hold."""

import shutil
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from rsl_fairseq.storage import published, read_json, write_json
from rsl_fairseq.text.dictionary import Dictionary
from rsl_fairseq.text.language.tokenizers import (
    Diacritics,
    Tokenizer,
    TokenizerName,
    make_tokenizer,
)
from rsl_fairseq.text.readers.lines import tidy
from rsl_fairseq.text.subwords import SUBWORDS, SubwordsName

SETTINGS = "text.json"


@dataclass(frozen=True)
class TextSettings:
    """The content of `text.json`."""

    source: str
    target: str
    source_tokenizer: TokenizerName
    target_tokenizer: TokenizerName
    subwords: SubwordsName
    romanian_diacritics: Diacritics = "keep"

    @classmethod
    def load(cls, folder: Path) -> "TextSettings":
        return cls(**read_json(folder / SETTINGS))

    def save(self, folder: Path) -> None:
        write_json(folder / SETTINGS, asdict(self))

    def reversed(self) -> "TextSettings":
        return replace(
            self,
            source=self.target,
            target=self.source,
            source_tokenizer=self.target_tokenizer,
            target_tokenizer=self.source_tokenizer,
        )

    def tokenizer(self, language: str, split_dashes: bool = False) -> Tokenizer:
        name = self.source_tokenizer if language == self.source else self.target_tokenizer
        return make_tokenizer(name, language, self.romanian_diacritics, split_dashes)


class Codec:
    """One language's tokenizer, subwords and dictionary."""

    def __init__(self, folder: Path, language: str, settings: TextSettings) -> None:
        dictionary, model = language_files(folder, language)
        self.dictionary = Dictionary(dictionary)
        # Only the dictionary of a model that was trained elsewhere can have that symbol.
        self.tokenizer = settings.tokenizer(language, "@-@" in self.dictionary.symbols)
        self._subwords = SUBWORDS[settings.subwords](model, self.dictionary.symbols)

    def pieces(self, text: str) -> list[str]:
        return self._subwords.split(self.tokenizer.split(text))

    def encode(self, text: str) -> list[int]:
        return self.dictionary.ids(self.pieces(text))

    def decode(self, ids: Iterable[int]) -> str:
        # A model can spell a line feed in bytes, and that must not become a line of its own.
        return tidy(self.tokenizer.join(self._subwords.join(self.dictionary.pieces(ids))))


class TextPipeline:
    def __init__(self, folder: Path, reverse: bool = False) -> None:
        settings = TextSettings.load(folder)
        self.folder, self.settings = folder, settings.reversed() if reverse else settings
        self.source = Codec(folder, self.settings.source, self.settings)
        self.target = Codec(folder, self.settings.target, self.settings)

    def copy_to(self, folder: Path) -> None:
        for language in (self.settings.source, self.settings.target):
            for file in language_files(self.folder, language):
                with published(folder / file.name) as draft:
                    shutil.copyfile(file, draft)
        self.settings.save(folder)


def text_files(folder: Path, source: str, target: str) -> list[Path]:
    return [folder / SETTINGS, *language_files(folder, source), *language_files(folder, target)]


def language_files(folder: Path, language: str) -> tuple[Path, Path]:
    return folder / f"dict.{language}.txt", folder / f"subwords.{language}"
