"""The BLEU that a perfect model would get, once its output has been through the text pipeline."""

import tempfile
from itertools import chain, islice
from pathlib import Path

from rsl_fairseq.experiment.config.experiment import Experiment
from rsl_fairseq.experiment.planning.inputs import Inputs
from rsl_fairseq.inference.metrics import Scorer
from rsl_fairseq.text.text_pipeline import TextPipeline, TextSettings
from rsl_fairseq.text.vocabulary import adopt_vocabulary

_LINES = 2000
_TRAINING_LINES = 200_000


def round_trip_bleu(experiment: Experiment, inputs: Inputs) -> dict[str, float]:
    """For each set, of its references' round trip against themselves.

    No subwords are learned for this. They lose only the characters that BPE has not seen.
    """
    text, (source, target) = experiment.text, experiment.pair
    tokenizers = (
        text.tokenizer(text.source_tokenizer, source),
        text.tokenizer(text.target_tokenizer, target),
    )
    settings = TextSettings(source, target, *tokenizers, text.subwords, text.romanian_diacritics)
    tokenizer, known = settings.tokenizer(target), set(" ␣")
    if text.subwords == "bpe":
        rows = chain(*(corpus.rows() for corpus in inputs.training["train"].corpora))
        for row in islice(rows, _TRAINING_LINES):
            known.update("".join(row[not text.joint :]).translate(tokenizer.letters or {}))
    codec = None
    if text.existing:
        with tempfile.TemporaryDirectory() as folder:
            adopt_vocabulary(Path(folder), settings, text.existing.files())
            codec = TextPipeline(Path(folder)).target

    def round_trip(line: str) -> str:
        if codec:
            return codec.decode(codec.encode(line))
        words = tokenizer.split(line)
        return tokenizer.join("".join(x for x in words if x in known or text.subwords != "bpe"))

    found = {}
    for name, content in inputs.sets.items():
        references = [row[1] for row in islice(content.corpora[0].rows(), _LINES)]
        scorer = Scorer([[line] for line in references], target)
        found[name] = scorer.bleu(list(map(round_trip, references)))
    return found
