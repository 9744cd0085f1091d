"""Whether the user's text suits a vocabulary that the run takes over, and keeps its subwords."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.experiment import Experiment
from rsl_fairseq.text.dictionary import UNK, Dictionary
from rsl_fairseq.text.language.codes import primary
from rsl_fairseq.text.language.tokenizers import TokenizerName, make_tokenizer
from rsl_fairseq.text.readers.binarized import dictionary_file
from rsl_fairseq.text.readers.corpus import Corpus
from rsl_fairseq.text.readers.preprocessed import FIRST_LINES
from rsl_fairseq.text.segmented import Segmented
from rsl_fairseq.text.text_pipeline import Codec, TextPipeline
from rsl_fairseq.text.vocabulary import adopt_vocabulary

_SIDES = "source", "target"
_MOST_UNKNOWN = 0.1  # of a text's subwords
_COMPARED = 100  # lines are enough to tell one tokenizer from another
_NO_MODEL = (
    "the run has no BPE codes or SentencePiece model to split that. Give it as"
    " text.existing.source_subwords and target_subwords"
)


@contextmanager
def pipeline_folder(experiment: Experiment) -> Iterator[Path]:
    """Yield a folder with the text pipeline that `from` or `text.existing` gives a run."""
    if experiment.text_folder:
        yield experiment.text_folder
        return
    text = experiment.text
    assert text.existing
    with tempfile.TemporaryDirectory() as folder:
        adopt_vocabulary(Path(folder), text.settings(*experiment.pair), text.existing.files())
        yield Path(folder)


class FixedVocabulary:
    """The vocabulary of `from` or `text.existing`. In a run that learns its own, it does nothing.

    Making one refuses settings that need a subword model, if there is none.
    """

    def __init__(self, experiment: Experiment) -> None:
        self._experiment, self._codecs = experiment, list[Codec]()
        if experiment.text_folder or experiment.text.existing:
            with pipeline_folder(experiment) as folder:
                text = TextPipeline(folder)
            self._codecs = [text.source, text.target]
        self._takes_raw_text = all(codec.takes_raw_text for codec in self._codecs)
        if not self._takes_raw_text:
            makers = [f"outside_teachers.{name}" for name in experiment.outside_teachers]
            makers += [
                f"Consistency in the {place}"
                for place, model in experiment.trainings()
                if model.schedule.consistency.stored
            ]
            for maker in makers:
                raise UserError(f"{maker} gives raw text, and {_NO_MODEL}.")

    def fitted(self, corpus: Corpus, sides: Sequence[int]) -> Corpus:
        """Return `corpus`, set to keep its subwords if it comes in those of this vocabulary.

        `sides` say which of its first columns are encoded, and as what: 0 is the source and 1 the
        target. Text that cannot get the right ids raises a `UserError`.
        """
        if not self._codecs:
            return corpus
        keeping = replace(corpus, keep_subwords=self._may_keep(corpus, sides))
        rows, kept = list(islice(keeping.rows(), FIRST_LINES)), False
        for at, side in enumerate(sides):
            file = corpus.files[min(at, len(corpus.files) - 1)]
            lines = [row[at] for row in rows if row[at]]
            if segmented := [line for line in lines if isinstance(line, Segmented)]:
                if file not in corpus.binarized_files():
                    self._check_dictionary(file, side, segmented)
                self._check_tokenizer(file, side, segmented[:_COMPARED])
                kept = True
            elif lines and not self._codecs[side].takes_raw_text:
                raise UserError(
                    f"{file} is not in the run's subwords, and {_NO_MODEL}. If it is in them, set"
                    " `segmented: true` on it."
                )
            elif self._experiment.data.bin:
                self._check_case(file, side, lines)
        return keeping if kept else corpus

    def check_subword_models(self, dev: Sequence[Sequence[str]]) -> None:
        """Raise a `UserError` if dev came in subwords that the run's codes would not give.

        Training text cannot tell, since it may have been split with dropout.
        """
        for side, codec in enumerate(self._codecs):
            if not codec.takes_raw_text:
                continue
            given = [x.pieces for row in dev if isinstance(x := row[side], Segmented)]
            given = [pieces for pieces in given if UNK not in codec.dictionary.ids(pieces)]
            given, model = given[:_COMPARED], codec.subwords
            if 2 * (same := sum(model.split(model.join(x)) == x for x in given)) < len(given):
                raise UserError(
                    f"The run's {_SIDES[side]} subword model splits only {same} of {len(given)}"
                    " lines of dev as they are split. Give the BPE codes or the SentencePiece model"
                    f" that made them as text.existing.{_SIDES[side]}_subwords."
                )

    def encodes_references(self, rows: Sequence[Sequence[str]]) -> bool:
        """Return whether a set's first references can be turned into ids."""
        return self._takes_raw_text or all(isinstance(x[1], Segmented) or not x[1] for x in rows)

    def _may_keep(self, corpus: Corpus, sides: Sequence[int]) -> bool:
        """A data-bin's dictionary tells. A model folder of ours has subwords that no text has."""
        if not (binarized := corpus.binarized_files()):
            return bool(self._experiment.text.existing) or not self._takes_raw_text
        next(corpus.rows(), None)  # It names a missing dictionary.
        return all(
            Dictionary(dictionary_file(file)).symbols == self._codecs[side].dictionary.symbols
            for file, side in zip(corpus.files, sides, strict=False)
            if file in binarized
        )

    def _check_dictionary(self, file: Path, side: int, lines: Sequence[Segmented]) -> None:
        ids = [token for line in lines for token in self._codecs[side].encode(line)[:-1]]
        if ids.count(UNK) > _MOST_UNKNOWN * len(ids):
            raise UserError(
                f"{file} is in subwords, but the run's {_SIDES[side]} dictionary lacks"
                f" {ids.count(UNK):,} of its first {len(ids):,}. Give the dictionary of these"
                " subwords, or give raw text, which `rsl corpus` makes of them."
            )

    def _check_case(self, file: Path, side: int, lines: Sequence[str]) -> None:
        lowercased = "".join(self._codecs[side].dictionary.symbols).islower()
        if lowercased and 2 * sum(line != line.lower() for line in lines) > len(lines):
            raise UserError(
                f"{file} has capitals, but data.bin was made from lowercased text, so each would be"
                " <unk>. Lowercase that file too."
            )

    def _check_tokenizer(self, file: Path, side: int, lines: Sequence[Segmented]) -> None:
        """With the wrong one, translations would be spaced unlike their references."""
        codec, text = self._codecs[side], self._experiment.text
        key, language = f"{_SIDES[side]}_tokenizer", self._experiment.pair[side]
        chosen = text.tokenizer(getattr(text, key), language)
        other: TokenizerName = "jieba" if primary(language) == "zh" else "moses"
        other = other if chosen == "none" else "none"
        words = [codec.subwords.join(line.pieces).split() for line in lines]
        ours, better = (
            sum(each.split(line).split() == x for line, x in zip(lines, words, strict=True))
            for each in (codec.tokenizer, make_tokenizer(other, primary(language)))
        )
        if better - ours > len(lines) / 4:
            state = "not tokenized" if other == "none" else "tokenized"
            raise UserError(
                f"{file} was {state} before it was split into"
                f" subwords, but text.{key} is {chosen}. Set it to {other}."
            )
