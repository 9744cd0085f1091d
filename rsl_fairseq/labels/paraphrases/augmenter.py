"""One augmentation and the filters, over a stream of lines."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from random import Random

from rsl_fairseq.errors import UserError
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.labels.paraphrases.file import StoredParaphrases
from rsl_fairseq.labels.paraphrases.filters import OUTCOMES, ParaphraseFilter
from rsl_fairseq.labels.paraphrases.settings import Consistency
from rsl_fairseq.storage import write_lines
from rsl_fairseq.text.indexed import indexed_writer
from rsl_fairseq.text.language.codes import primary
from rsl_fairseq.text.language.noise import drop_words, swap_words
from rsl_fairseq.text.language.tokenizers import Jieba, Tokenizer
from rsl_fairseq.text.parallel import chunks
from rsl_fairseq.text.text_pipeline import Codec

Method = Callable[[Sequence[str], int, Random], list[list[str]]]
_LINES_AT_ONCE = 2000
_SAMPLES = 3


class Augmenter:
    """Makes paraphrases by one augmentation, and filters them. Creating it loads its models.

    `counts` tells how many were kept, and how many each filter removed. `samples` has a few of
    each.
    """

    def __init__(self, settings: Consistency, language: str, hardware: Hardware) -> None:
        self.settings = settings
        self.words = Jieba() if primary(language) == "zh" else Tokenizer()
        self.method = self._method(language, hardware)
        self.filter = ParaphraseFilter(settings.filters, self.words, hardware.device)
        self.counts = Counter(dict.fromkeys(OUTCOMES, 0))
        self.samples: dict[str, list[tuple[str, str]]] = {}

    def __call__(self, lines: Iterable[str], seed: int) -> Iterator[tuple[str, list[str]]]:
        """Yield each line with its mu paraphrases, of which the rejected ones are empty."""
        draws = Random(seed)
        for sources in chunks(lines, _LINES_AT_ONCE):
            rows = self.method(sources, self.settings.paraphrases, draws)
            judged = zip(sources, rows, self.filter(sources, rows), strict=True)
            for source, row, outcomes in judged:
                kept = []
                for text, outcome in zip(row, outcomes, strict=True):
                    kept.append(text if outcome == "kept" else "")
                    self.counts[outcome] += 1
                    if self.counts[outcome] <= _SAMPLES:
                        self.samples.setdefault(outcome, []).append((source, text))
                yield source, kept

    def write(self, lines: Iterable[list[int]], codec: Codec, prefix: Path, seed: int) -> None:
        """Write the paraphrases of `lines` as `.bin` and `.idx` to train on, and `.tsv` to read."""
        with indexed_writer(prefix, len(codec.dictionary.symbols)) as append:

            def rows() -> Iterator[str]:
                for source, paraphrases in self(map(codec.decode, lines), seed):
                    for each in paraphrases:
                        append(codec.encode(each))
                    yield "\t".join([source, *paraphrases])

            write_lines(Path(f"{prefix}.tsv"), rows())

    def _method(self, language: str, hardware: Hardware) -> Method:
        settings = self.settings
        if settings.file:
            return StoredParaphrases(settings.file, language)
        if settings.augmentation == "round_trip":
            from rsl_fairseq.labels.paraphrases.round_trip import RoundTrip

            if not (settings.forward and settings.backward):
                raise UserError("A round trip needs a forward and a backward model.")
            sampling = settings.search == "sampling"
            return RoundTrip(settings.forward, settings.backward, language, sampling, hardware)
        one: Callable[[Sequence[str], Random], list[str]] = self._by_words
        if settings.augmentation == "masked_lm":
            from rsl_fairseq.labels.paraphrases.masked_lm import MaskedLM

            one = MaskedLM(settings.masked_lm, self.words, settings.rate, hardware.device)
        return lambda lines, count, draws: list(
            map(list, zip(*(one(lines, draws) for _ in range(count)), strict=True))
        )

    def _by_words(self, lines: Sequence[str], draws: Random) -> list[str]:
        def change(words: list[str]) -> list[str]:
            if self.settings.augmentation == "swap":
                return swap_words(words, draws)
            return drop_words(words, self.settings.rate, draws)

        return [self.words.join(" ".join(change(self.words.split(x).split()))) for x in lines]
