"""The settings of the input files, their cleaning and their subwords."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator, model_validator

from rsl_fairseq.schema import Count, Encoding, File, Name, Section, as_list
from rsl_fairseq.text.filters import FILTERS
from rsl_fairseq.text.language.codes import language_pair, primary
from rsl_fairseq.text.language.tokenizers import Diacritics, TokenizerName
from rsl_fairseq.text.readers.corpus import Corpus, sacrebleu_files
from rsl_fairseq.text.readers.formats import Format
from rsl_fairseq.text.subwords import SubwordsName
from rsl_fairseq.text.text_pipeline import TextSettings

Language = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]*$", max_length=60)]
_Labels = Annotated[list[Annotated[str, Field(max_length=1000)]], BeforeValidator(as_list)]


class Languages(Section):
    source: Language
    """The language to translate from: a code such as `en`, `spa`, `pt-BR` or `zho_Hans`."""
    target: Language
    """The language to translate into."""

    @model_validator(mode="after")
    def _differ(self) -> "Languages":
        if self.source.lower() == self.target.lower():
            raise ValueError("source and target must have different names")
        return self


class _Reading(Section):
    format: Format | None = None
    """The kind of file. By default it follows from the file's name."""
    encoding: Encoding = "utf-8"
    """The text's encoding, by any name that Python knows. TMX, XLIFF and WMT's XML declare their
    own."""
    tokenized: bool | None = None
    """`true` undoes Moses's tokenization and escapes, and `false` keeps them. By default they are
    undone only in text that also has subword marks."""
    segmented: bool | None = None
    """`true` joins subwords that are marked with `@@` or `▁`, and `false` keeps those marks as
    text. By default the first 1,000 lines decide."""
    members: _Labels = []
    """The files to read inside a zip archive, the source's first. By default the two whose names
    differ only in the language, or the only one."""

    def _settings(self) -> dict[str, Any]:
        """Those of this section's keys that `Corpus` has too."""
        others = {"source", "target", "file", "sacrebleu", "overlap", "weight"}
        given = self.model_dump(exclude=others)
        return {key: tuple(x) if isinstance(x, list) else x for key, x in given.items()}


class Pair(_Reading):
    source: File | None = None
    """The file of the source side: text, or a binarized split's `.bin` file."""
    target: Annotated[list[File], BeforeValidator(as_list)] = []
    """The file of the target side. Dev and test sets may list several references."""
    file: File | None = None
    """One file with both sides, in place of `source` and `target`. A path alone stands for this."""
    sacrebleu: str | None = None
    """The name of one of sacreBLEU's test sets, such as `wmt14/full`, in place of files."""
    columns: _Labels = []
    """The source's and the target's column in a `file`, as numbers from 1, header names or JSON
    keys. By default those that are named for the languages, or the two that hold text."""
    header: bool = False
    """Skip a table's first line. A header that names the two sides is skipped anyway."""
    delimiter: str | None = Field(None, pattern=r'^[^"\r\n ]$')
    """The character between a CSV file's cells. By default a comma, a semicolon, a tab or a bar,
    whichever splits the lines evenly."""
    sheet: str | None = None
    """The sheet to read in a workbook. It is needed if several sheets have two columns of text."""

    @model_validator(mode="before")
    @classmethod
    def _one_file(cls, content: Any) -> Any:
        return {"file": content} if isinstance(content, str) else content

    @model_validator(mode="after")
    def _one_way(self) -> "Pair":
        ways = sum(map(bool, (self.source, self.file, self.sacrebleu)))
        if ways != 1 or (bool(self.source) != bool(self.target) and not self.sources_only):
            raise ValueError("give `source` and `target`, or `file`, or `sacrebleu`")
        if self.columns and (len(self.columns) < 2 or len(set(self.columns)) < len(self.columns)):
            raise ValueError("`columns` needs a different one for each side")
        return self

    @property
    def sources_only(self) -> bool:
        return False

    def files(self) -> list[Path]:
        """Return the user's files, the source's first."""
        return [path for path in (self.file, self.source, *self.target) if path]

    def corpus(self, languages: Sequence[str]) -> Corpus:
        """Return the reader of these files. A set of sacreBLEU's is downloaded if need be."""
        files = sacrebleu_files(self.sacrebleu, languages) if self.sacrebleu else self.files()
        sides = languages[:1] if self.sources_only else languages
        return Corpus(tuple(files), tuple(sides), **self._settings())


class Bitext(Pair):
    weight: float = Field(1.0, gt=0, le=1000)
    """How often each of its pairs comes in an epoch. With 0.5, a random half of them does."""


def _two_languages(value: Any) -> Any:
    return language_pair(value) if isinstance(value, str) else value


class Related(Pair):
    languages: Annotated[tuple[Language, Language], BeforeValidator(_two_languages)]
    """Its source and target language, such as `es-nah` or `es,pt-BR`."""

    def _settings(self) -> dict[str, Any]:
        return {key: x for key, x in super()._settings().items() if key != "languages"}


class TestSet(Pair):
    overlap: Literal["drop_from_training", "drop_from_test"] = "drop_from_training"
    """What to do with lines that are also in the training text. Dropping them from training keeps
    the set whole, but trains the models again if it is added to a finished run. Dropping them from
    the test set keeps the models, and scores the other lines."""

    @model_validator(mode="after")
    def _whole(self) -> "TestSet":
        if self.sources_only and self.overlap == "drop_from_test":
            raise ValueError("a set without `target` is translated whole, so leave out `overlap`")
        return self

    @property
    def sources_only(self) -> bool:
        """Whether it has no references, as in a shared task. It is then only translated."""
        return bool(self.source and not self.target)


class Mono(_Reading):
    file: File
    """One sentence a line, or a binarized split's `.bin` file. A path alone stands for this
    section."""

    @model_validator(mode="before")
    @classmethod
    def _one_file(cls, content: Any) -> Any:
        return {"file": content} if isinstance(content, str) else content

    def corpus(self, language: str) -> Corpus:
        """Return the reader of this file."""
        return Corpus((self.file,), (language,), **self._settings())


class Data(Section):
    bin: File | None = None
    """A [data-bin](data.md#a-data-bin) of `fairseq-preprocess`. Its splits stand for `train`, `dev`
    and `test` where those are left out, and its dictionaries are the run's."""
    train: Annotated[list[Bitext], BeforeValidator(as_list), Field(min_length=1)]
    """The bitext: sentences with their translations, in one or more corpora."""
    dev: Pair
    """The validation set. It chooses length penalties and the best model, and when to stop."""
    test: dict[Name, TestSet] = {}
    """Test sets, by name. They are scored, and decide nothing. One with only a `source` is just
    translated."""
    mono_source: Annotated[list[Mono], BeforeValidator(as_list)] = []
    """Untranslated text in the source language, which the models translate for each other (the
    E-step). Without it, they translate only the bitext's sources."""
    mono_target: Annotated[list[Mono], BeforeValidator(as_list)] = []
    """Text in the target language, for back-translation."""
    mono_sample: Count | None = None
    """Use only so many random lines of `mono_source`, and as many of `mono_target`. A larger
    sample holds every line of a smaller one, so raising it translates only the new lines."""
    related: Annotated[list[Related], BeforeValidator(as_list), Field(max_length=100)] = []
    """[Corpora of other language pairs](data.md#related-languages), from which the base models
    learn first. Their sources in the run's own source language are monolingual text too."""
    maybe_trained_on: Annotated[list[Name], BeforeValidator(as_list)] = []
    """The sets (`dev`, or a test set's name) that a `from` model may have trained on. The report
    says beside their scores that they may be too high. `rsl init --from` writes this key."""

    @property
    def is_weighted(self) -> bool:
        return any(each.weight != 1 for each in self.train)

    @property
    def related_pairs(self) -> list[tuple[str, str]]:
        return list(dict.fromkeys(each.languages for each in self.related))

    @model_validator(mode="after")
    def _known_sets(self) -> "Data":
        if unknown := [name for name in self.maybe_trained_on if name not in ("dev", *self.test)]:
            raise ValueError(f"maybe_trained_on names {unknown[0]}, which is no dev or test set")
        return self

    @field_validator("test")
    @classmethod
    def _not_dev(cls, sets: dict[str, TestSet]) -> dict[str, TestSet]:
        if "dev" in sets:
            raise ValueError("a test set cannot be named dev")
        return sets

    @field_validator("train", "related")
    @classmethod
    def _one_target(cls, pairs: list[Pair]) -> list[Pair]:
        if any(len(pair.target) > 1 or len(pair.columns) > 2 for pair in pairs):
            raise ValueError("a pair has one target; give each further one as a pair of its own")
        return pairs


class Cleaning(Section):
    duplicates: bool = True
    """Keep only the first of equal pairs, and of equal monolingual lines."""
    held_out: bool = True
    """Remove training lines that are in dev or a test set, whatever their spacing, punctuation,
    escapes, case and Unicode form."""
    max_ratio: float = Field(3.0, gt=1, le=10**6)
    """Remove pairs in which one side has over this many times the other's subwords."""
    pseudo: bool = True
    """Drop models' translations that loop or copy their source. Empty ones always go."""
    copies: bool = True
    """Remove pairs whose target is their source, unless it is a name, a number or the like."""
    wrong_language: bool = True
    """Remove lines in another language and pairs with swapped sides, and check that each whole file
    is in its language."""
    misaligned: bool = True
    """Remove pairs whose sides do not translate each other."""
    numbers: bool = True
    """Remove pairs in which each side has a number that the other lacks."""
    markup: bool = True
    """Remove code, HTML that is no part of a translated sentence, and Bible exports' `<range>`
    lines."""
    mojibake: bool = True
    """Repair UTF-8 that was once read in another encoding, such as `fÃ¼r`."""
    split_sentences: bool = True
    """Split monolingual lines into sentences."""
    list_removed: bool = True
    """Write each removed line, with its reason, to the run's `data/removed` folder."""
    refuse_suspect_files: bool = True
    """Stop at a file that seems shifted, in the wrong language or mostly junk. With `false`, these
    are warnings."""

    def filters(self) -> list[str]:
        """Return the names of the filters and repairs that are on."""
        return [name for name in FILTERS if getattr(self, name)]


class Existing(Section):
    source_dictionary: File
    """The source language's dictionary: fairseq's `dict.LANG.txt`. `data.bin` supplies it."""
    source_subwords: File | None = None
    """The source language's SentencePiece model, or its BPE codes from subword-nmt or fastBPE.
    Without it, all text must be in subwords already."""
    target_dictionary: File
    """The target language's dictionary."""
    target_subwords: File | None = None
    """The target language's SentencePiece model or BPE codes."""

    @model_validator(mode="after")
    def _both_or_neither(self) -> "Existing":
        if bool(self.source_subwords) != bool(self.target_subwords):
            raise ValueError("give source_subwords and target_subwords, which may be one file")
        return self

    def files(self) -> list[Path]:
        """Return the files that are given, in the order of the keys."""
        return list(filter(None, self.model_dump().values()))


class Text(Section):
    subwords: SubwordsName = "sentencepiece"
    """How words are split into subwords. SentencePiece spells unseen characters in bytes; `bpe` is
    subword-nmt, as in the papers, and loses them."""
    size: int | None = Field(None, gt=0, le=10**6)
    """The number of SentencePiece's subwords (besides 256 bytes), or of BPE's merges. By default
    20 √pairs of the cleaned bitext, from 1,000 (8,000 for Chinese, Japanese and Korean) to
    32,000, and half as many more with `data.related`."""
    joint: bool = True
    """One vocabulary and one embedding table for both languages."""
    source_tokenizer: TokenizerName | None = None
    """How the source is split into words before subwords. By default `jieba` for Chinese;
    otherwise `moses` with BPE, and `none` with SentencePiece."""
    target_tokenizer: TokenizerName | None = None
    """How the target is split into words, with the same default."""
    max_length: int = Field(250, gt=0, le=500)
    """Training lines with more subwords are left out."""
    romanian_diacritics: Diacritics = "keep"
    """`comma` writes ş and ţ as ș and ț in all that a model reads; `cedilla` does the reverse.
    References stay as they are, so choose their spelling."""
    existing: Existing | None = None
    """Use the vocabulary of a model that was trained elsewhere, and learn none."""

    def settings(self, source: str, target: str) -> TextSettings:
        """Return the settings of a new text pipeline for these languages."""
        tokenizers = (
            self.tokenizer(self.source_tokenizer, source),
            self.tokenizer(self.target_tokenizer, target),
        )
        return TextSettings(source, target, *tokenizers, self.subwords, self.romanian_diacritics)

    def tokenizer(self, given: TokenizerName | None, language: str) -> TokenizerName:
        """Return the tokenizer that the user gave, or else the default for the language."""
        if given or primary(language) == "zh":
            return given or "jieba"
        return "none" if self.subwords == "sentencepiece" else "moses"
