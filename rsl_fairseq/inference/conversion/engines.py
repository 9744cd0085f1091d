"""Our search, fairseq's and the exports', as functions from a batch to its best translations."""

from argparse import Namespace
from pathlib import Path
from typing import Any, Protocol

from rsl_fairseq.inference.scoring import pad_lines
from rsl_fairseq.text.dictionary import EOS, PAD

Lines = list[list[int]]


class Engine(Protocol):
    """Translates a batch of sources, as subword ids, by beam search."""

    def __call__(self, sources: Lines, longest: int, shortest: int = 1) -> Lines:
        """Return each source's best translation, without EOS, within those lengths."""


def generator_engine(model: Any, task: Any, beam: int, penalty: float, **more: Any) -> Engine:
    """Return an engine that decodes with `model` and the generator that `task` builds.

    `model` may be a list, for an ensemble. `more` are further generation flags.
    """
    models = model if isinstance(model, list) else [model]

    def translate(sources: Lines, longest: int, shortest: int = 1) -> Lines:
        options = Namespace(beam=beam, lenpen=penalty, min_len=shortest, max_len_b=longest)
        vars(options).update(more)
        # Padded on the left, as by fairseq's commands.
        tokens = pad_lines([line[::-1] for line in sources], PAD).flip(1)
        tokens = tokens.to(next(models[0].parameters()).device)
        sample = {"net_input": {"src_tokens": tokens, "src_lengths": tokens.ne(PAD).sum(1)}}
        results = task.build_generator(models, options).generate(models, sample)
        return [row[0]["tokens"][:-1].tolist() for row in results]

    return translate


def ctranslate2_engine(model: Any, folder: Path, beam: int, penalty: float, **more: Any) -> Engine:
    """Return an engine that decodes with the CTranslate2 conversion of `model` in `folder`.

    `more` is passed to CTranslate2's `Translator`.
    """
    import ctranslate2

    translator = ctranslate2.Translator(str(folder), **more)
    source, target = model.encoder.dictionary, model.decoder.dictionary

    def translate(sources: Lines, longest: int, shortest: int = 1) -> Lines:
        results = translator.translate_batch(
            [[source[index] for index in line if index != EOS] for line in sources],
            beam_size=beam,
            length_penalty=penalty,
            min_decoding_length=shortest,
            max_decoding_length=longest + (shortest < longest),
        )
        return [[*map(target.index, result.hypotheses[0][:longest])] for result in results]

    return translate
