"""The settings of the input files, their cleaning and their subwords."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator, model_validator

from rsl_fairseq.schema import Count, Encoding, File, Name, Section, as_list
from rsl_fairseq.text.language.codes import primary
from rsl_fairseq.text.language.tokenizers import Diacritics, TokenizerName
from rsl_fairseq.text.readers.corpus import Corpus, Format, sacrebleu_files
from rsl_fairseq.text.subwords import SubwordsName

Language = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]*$")]


class Languages(Section):
    source: Language
    """A code such as `en`, `zh` or `pt-BR`."""
    target: Language
    """The same."""

    @model_validator(mode="after")
    def _differ(self) -> "Languages":
        if self.source.lower() == self.target.lower():
            raise ValueError("source and target must have different names")
        return self


class _Reading(Section):
    format: Format | None = None
    """By default from the file's name."""
    encoding: Encoding = "utf-8"
    """Any that Python knows. TMX and WMT's XML declare their own."""
    tokenized: bool = False
    """The text is as Moses leaves it, and that is to be undone."""


class Pair(_Reading):
    source: File | None = None
    """The file of the source side."""
    target: Annotated[list[File], BeforeValidator(as_list)] = []
    """The file of the target side. Dev and test sets may list several references."""
    file: File | None = None
    """Instead, one file with both sides."""
    sacrebleu: str | None = None
    """Instead, the name of one of sacreBLEU's sets, such as `wmt14/full`."""
    columns: list[str] = []
    """Of a `file`: the source's and the target's, as numbers from 1, header names or JSON keys."""
    header: bool = False
    """A TSV's first line is no pair. One that names the languages is skipped anyway."""

    @model_validator(mode="before")
    @classmethod
    def _one_file(cls, content: Any) -> Any:
        return {"file": content} if isinstance(content, str) else content

    @model_validator(mode="after")
    def _one_way(self) -> "Pair":
        ways = sum(map(bool, (self.source, self.file, self.sacrebleu)))
        if ways != 1 or bool(self.source) != bool(self.target):
            raise ValueError("give `source` and `target`, or `file`, or `sacrebleu`")
        if self.columns and (len(self.columns) < 2 or len(set(self.columns)) < len(self.columns)):
            raise ValueError("`columns` needs a different one for each side")
        return self

    def files(self) -> list[Path]:
        return [path for path in (self.file, self.source, *self.target) if path]

    def corpus(self, languages: Sequence[str]) -> Corpus:
        files = sacrebleu_files(self.sacrebleu, languages) if self.sacrebleu else self.files()
        reading = self.format, tuple(self.columns), self.header, self.encoding, self.tokenized
        return Corpus(tuple(files), tuple(languages), *reading)


class Mono(_Reading):
    file: File
    """One sentence a line. A path alone stands for this section."""

    @model_validator(mode="before")
    @classmethod
    def _one_file(cls, content: Any) -> Any:
        return {"file": content} if isinstance(content, str) else content

    def corpus(self, language: str) -> Corpus:
        reading = self.format, (), False, self.encoding, self.tokenized
        return Corpus((self.file,), (language,), *reading)


class Data(Section):
    train: Annotated[list[Pair], BeforeValidator(as_list), Field(min_length=1)]
    """The bitext."""
    dev: Pair
    """For length penalties, stopping, and the choice of the best model."""
    test: dict[Name, Pair] = {}
    """Test sets, by name."""
    mono_source: Annotated[list[Mono], BeforeValidator(as_list)] = []
    """For the E-step. Without it, that translates the bitext's sources alone."""
    mono_target: Annotated[list[Mono], BeforeValidator(as_list)] = []
    """For back-translation."""

    @field_validator("test")
    @classmethod
    def _not_dev(cls, sets: dict[str, Pair]) -> dict[str, Pair]:
        if "dev" in sets:
            raise ValueError("a test set cannot be named dev")
        return sets

    @field_validator("train")
    @classmethod
    def _one_target(cls, pairs: list[Pair]) -> list[Pair]:
        if any(len(pair.target) > 1 or len(pair.columns) > 2 for pair in pairs):
            raise ValueError("a pair has one target; give each further one as a pair of its own")
        return pairs


class Cleaning(Section):
    duplicates: bool = True
    """Keep only the first of equal pairs, and of equal monolingual lines."""
    held_out: bool = True
    """Remove training lines that are in dev or a test set, whatever their case."""
    max_ratio: float = Field(3.0, gt=1)
    """Remove pairs in which one side has over this many times the other's subwords."""
    pseudo: bool = True
    """Drop models' translations that loop or copy their source. Empty ones always go."""


class Existing(Section):
    source_dictionary: File
    """fairseq's `dict.LANG.txt`."""
    source_subwords: File
    """A SentencePiece model or BPE codes."""
    target_dictionary: File
    """The same, for the target."""
    target_subwords: File
    """The same, for the target."""

    def files(self) -> list[Path]:
        return list(self.model_dump().values())


class Text(Section):
    subwords: SubwordsName = "sentencepiece"
    """`bpe` is subword-nmt. SentencePiece changes no character, and spells new ones in bytes."""
    size: Count | None = None
    """Pieces (besides 256 bytes) or merges. By default 20 √pairs, from 1,000 (8,000 for Chinese,
    Japanese and Korean) to 32,000."""
    joint: bool = True
    """One vocabulary and one embedding table for both languages."""
    source_tokenizer: TokenizerName | None = None
    """Words before subwords. By default `jieba` for Chinese; else `moses` with BPE, or `none`."""
    target_tokenizer: TokenizerName | None = None
    """The same."""
    max_length: int = Field(250, gt=0, le=500)
    """Training lines with more subwords are left out."""
    romanian_diacritics: Diacritics = "keep"
    """`comma` writes ş and ţ as ș and ț in all that a model reads; `cedilla` does the reverse.
    References stay as they are, so choose their spelling."""
    existing: Existing | None = None
    """Use the vocabulary of a model that was trained elsewhere, and learn none."""

    def tokenizer(self, given: TokenizerName | None, language: str) -> TokenizerName:
        if given or primary(language) == "zh":
            return given or "jieba"
        return "none" if self.subwords == "sentencepiece" else "moses"
