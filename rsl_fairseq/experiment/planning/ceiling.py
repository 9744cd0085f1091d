"""The BLEU that a perfect model would get, once its output has been through the text pipeline."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain, islice

from rsl_fairseq.experiment.config.experiment import Experiment
from rsl_fairseq.experiment.planning.fixed_vocabulary import pipeline_folder
from rsl_fairseq.text.readers.corpus import Corpus
from rsl_fairseq.text.text_pipeline import TextPipeline

_LINES = 2000
_TRAINING_LINES = 200_000


def round_trip_bleu(
    experiment: Experiment,
    bitext: Sequence[Corpus],
    sets: Mapping[str, Sequence[Sequence[str]]],
    tokenizer: str | None,
) -> dict[str, float]:
    """Return, for each set, the BLEU of its references after they became subwords and text again.

    `tokenizer` is BLEU's. No subwords are learned for this: they lose only the characters that
    BPE has not seen.
    """
    round_trip, found = _round_trip(experiment, bitext), dict.fromkeys(sets, 100.0)
    for name, rows in sets.items():
        references = [row[1] for row in rows[:_LINES]]
        if (returned := list(map(round_trip, references))) != references:
            from rsl_fairseq.inference.metrics import Scorer

            scorer = Scorer([[line] for line in references], experiment.pair[1], tokenizer)
            found[name] = scorer.bleu(returned)
    return found


def _round_trip(experiment: Experiment, bitext: Sequence[Corpus]) -> Callable[[str], str]:
    text, (source, target) = experiment.text, experiment.pair
    if text.existing:
        with pipeline_folder(experiment) as folder:
            codec = TextPipeline(folder).target
        return lambda line: codec.decode(codec.encode(line))
    words, known = text.settings(source, target).tokenizer(target), set(" ")
    if text.subwords != "bpe":
        return lambda line: words.join(words.split(line))
    for row in islice(chain.from_iterable(corpus.rows() for corpus in bitext), _TRAINING_LINES):
        known.update(row[0] + row[1] if text.joint else row[1])
    letters = words.letters or {}
    known = set("".join(known).translate(letters))
    return lambda line: words.join(
        words.split("".join(filter(known.__contains__, line.translate(letters))))
    )
