"""Raw text to ids and back, from the files that a run and a model folder both hold."""

import shutil
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from rsl_fairseq.errors import UserError
from rsl_fairseq.storage import published, read_json, write_json
from rsl_fairseq.text.dictionary import Dictionary
from rsl_fairseq.text.language.codes import primary
from rsl_fairseq.text.language.forms import composed, tidy
from rsl_fairseq.text.language.tokenizers import (
    Diacritics,
    Tokenizer,
    TokenizerName,
    make_tokenizer,
)
from rsl_fairseq.text.segmented import Segmented
from rsl_fairseq.text.subwords import SUBWORDS, Escapes, SubwordsName, marked_as

SETTINGS = "text.json"
TOKENIZATION = 2
_WITH_ESCAPES = 3  # a format
# The only other spellings that tokenization 1 knows. With `ita`, it has no rules for Italian.
_FIRST_CODES = {"zho": "zh", "cmn": "zh", "jpn": "ja", "jp": "ja", "kor": "ko", "tha": "th"}
_FIRST_CODES |= {"ron": "ro", "eng": "en", "deu": "de", "fra": "fr", "vie": "vi"}


@dataclass(frozen=True)
class TextSettings:
    """The content of `text.json`: the languages, and how their text becomes subwords.

    A model keeps the `tokenization` that it was trained with: 1 is the tokenizers as their
    authors made them, and 2 is `language.lossless`. That is also the file's format, unless it has
    `escapes`, which are those of a vocabulary from elsewhere.
    """

    source: str
    target: str
    source_tokenizer: TokenizerName
    target_tokenizer: TokenizerName
    subwords: SubwordsName
    romanian_diacritics: Diacritics = "keep"
    tokenization: int = TOKENIZATION
    escapes: Escapes | None = None

    @classmethod
    def load(cls, folder: Path) -> "TextSettings":
        content = read_json(folder / SETTINGS, _WITH_ESCAPES)
        content.setdefault("tokenization", 1)
        return cls(**content)

    def save(self, folder: Path) -> None:
        content = asdict(self)
        if self.tokenization == 1:
            del content["tokenization"]
        if not self.escapes:
            del content["escapes"]
        write_json(folder / SETTINGS, content, _WITH_ESCAPES if self.escapes else self.tokenization)

    def reversed(self) -> "TextSettings":
        """Return the settings for translating in the other direction."""
        return replace(
            self,
            source=self.target,
            target=self.source,
            source_tokenizer=self.target_tokenizer,
            target_tokenizer=self.source_tokenizer,
        )

    def tokenizer(self, language: str, split_dashes: bool = False) -> Tokenizer:
        """Return the tokenizer of the source or the target language."""
        from rsl_fairseq.text.language.lossless import lossless_tokenizer

        name = self.source_tokenizer if language == self.source else self.target_tokenizer
        if self.tokenization > 1:
            return lossless_tokenizer(name, primary(language), self.romanian_diacritics)
        code = language.lower().replace("_", "-").split("-")[0]
        code = _FIRST_CODES.get(code, code)
        return make_tokenizer(name, code, self.romanian_diacritics, split_dashes)


class Codec:
    """Turns one language's sentences into subword ids and back.

    A data-bin may come without its subword model, whose file is then empty. Unless the dictionary
    holds whole words, `takes_raw_text` is then false, and only `Segmented` lines can be encoded.
    """

    def __init__(self, folder: Path, language: str, settings: TextSettings) -> None:
        dictionary, model = language_files(folder, language)
        self.dictionary = Dictionary(dictionary)
        # Only the dictionary of a model that was trained elsewhere can have that symbol.
        self.tokenizer = settings.tokenizer(language, "@-@" in self.dictionary.symbols)
        self.subwords = SUBWORDS[settings.subwords](
            model, self.dictionary.symbols, settings.escapes
        )
        self.takes_raw_text = bool(model.stat().st_size) or not marked_as(self.dictionary.symbols)
        self._model = model
        # Training text is composed as it is read, but a source to translate comes from anywhere.
        self._compose = settings.tokenization > 1 and language == settings.source

    def pieces(self, text: str) -> list[str]:
        """Return a sentence's subwords: those that it came with, if it is `Segmented`."""
        if isinstance(text, Segmented):
            return text.pieces
        if text and not self.takes_raw_text:
            raise UserError(
                f"{self._model} is empty, since the data came in subwords without their BPE codes"
                " or SentencePiece model. Copy that file there to translate raw text, or use"
                " fairseq-generate on binarized text."
            )
        return self.subwords.split(self.tokenizer.split(composed(text) if self._compose else text))

    def encode(self, text: str) -> list[int]:
        """Return the ids of a sentence's subwords, ending in EOS."""
        return self.dictionary.ids(self.pieces(text))

    def decode(self, ids: Iterable[int]) -> str:
        """Return the detokenized sentence that `ids` spell."""
        # A model can spell a line feed in bytes, and that must not become a line of its own.
        return tidy(self.tokenizer.join(self.subwords.join(self.dictionary.pieces(ids))))


class TextPipeline:
    """The source's and the target's `Codec`, from a model folder or a run's `data/`."""

    def __init__(self, folder: Path, reverse: bool = False) -> None:
        settings = TextSettings.load(folder)
        self.folder, self.settings = folder, settings.reversed() if reverse else settings
        self.source = Codec(folder, self.settings.source, self.settings)
        self.target = Codec(folder, self.settings.target, self.settings)

    def copy_to(self, folder: Path) -> None:
        """Write the dictionaries, the subword models and `text.json` into another folder."""
        for language in (self.settings.source, self.settings.target):
            for file in language_files(self.folder, language):
                with published(folder / file.name) as draft:
                    shutil.copyfile(file, draft)
        self.settings.save(folder)


def text_files(folder: Path, source: str, target: str) -> list[Path]:
    """Return the paths of all files that make up the text pipeline in `folder`."""
    return [folder / SETTINGS, *language_files(folder, source), *language_files(folder, target)]


def language_files(folder: Path, language: str) -> tuple[Path, Path]:
    """Return the paths of one language's dictionary and subword model."""
    return folder / f"dict.{language}.txt", folder / f"subwords.{language}"
