"""Raw text to ids and back, from the files that a run and a model folder both hold."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from rsl_fairseq.corpus.dictionary import Dictionary, write_dictionary
from rsl_fairseq.corpus.lines import read_pairs, tidy
from rsl_fairseq.corpus.subwords import SUBWORDS, SubwordsName
from rsl_fairseq.corpus.tokenizers import TokenizerName, make_tokenizer
from rsl_fairseq.storage import published, read_json, write_json


@dataclass(frozen=True)
class TextSettings:
    """The content of `text.json`."""

    source: str
    target: str
    source_tokenizer: TokenizerName
    target_tokenizer: TokenizerName
    subwords: SubwordsName


class Codec:
    """One language's tokenizer, subwords and dictionary."""

    def __init__(
        self, folder: Path, language: str, tokenizer: TokenizerName, subwords: SubwordsName
    ) -> None:
        dictionary, model = _language_files(folder, language)
        self.dictionary = Dictionary(dictionary)
        self._tokenizer = make_tokenizer(tokenizer, language)
        self._subwords = SUBWORDS[subwords](model, self.dictionary.symbols)

    def encode(self, text: str) -> list[int]:
        return self.dictionary.ids(self._subwords.split(self._tokenizer.split(text)))

    def decode(self, ids: Iterable[int]) -> str:
        # A model can spell a line feed in bytes, and that must not become a line of its own.
        return tidy(self._tokenizer.join(self._subwords.join(self.dictionary.pieces(ids))))


class TextPipeline:
    def __init__(self, folder: Path) -> None:
        self.settings = s = TextSettings(**read_json(folder / "text.json"))
        self.source = Codec(folder, s.source, s.source_tokenizer, s.subwords)
        self.target = Codec(folder, s.target, s.target_tokenizer, s.subwords)


def text_files(folder: Path, source: str, target: str) -> list[Path]:
    return [
        folder / "text.json",
        *_language_files(folder, source),
        *_language_files(folder, target),
    ]


def learn_text_pipeline(
    folder: Path,
    settings: TextSettings,
    bitext: Sequence[tuple[Path, Path]],
    size: int,
    joint: bool,
) -> None:
    """Learn from the bitext alone, so that new monolingual text leaves the base models valid."""
    languages = settings.source, settings.target
    names = settings.source_tokenizer, settings.target_tokenizer
    tokenizers = [make_tokenizer(*each) for each in zip(names, languages, strict=True)]
    for sides in [(0, 1)] if joint else [(0,), (1,)]:
        pairs = (pair for files in bitext for pair in read_pairs(*files) if all(pair))
        lines = (tokenizers[side].split(pair[side]) for pair in pairs for side in sides)
        _, model = _language_files(folder, languages[sides[0]])
        with published(model) as draft:
            symbols = SUBWORDS[settings.subwords].learn(lines, size, draft)
        for side in sides:
            dictionary, copy = _language_files(folder, languages[side])
            write_dictionary(dictionary, symbols)
            with published(copy) as draft:
                draft.write_bytes(model.read_bytes())
    write_json(folder / "text.json", asdict(settings))


def _language_files(folder: Path, language: str) -> tuple[Path, Path]:
    return folder / f"dict.{language}.txt", folder / f"subwords.{language}"
