"""The sizes of a run's models and vocabulary, before any is made. This needs no torch."""

import re
from argparse import Namespace
from functools import cache

from rsl_fairseq.experiment.config.experiment import Experiment, PlannedModel
from rsl_fairseq.experiment.planning.inputs import Inputs
from rsl_fairseq.inference.architecture import stored_settings
from rsl_fairseq.text.dictionary import Dictionary
from rsl_fairseq.text.text_pipeline import language_files
from rsl_fairseq.text.vocabulary import default_size

_SIZES = r"(?:en|de)coder.(?:layers|embed.dim|ffn.embed.dim|attention.heads)"
_BYTE_SYMBOLS = 256
_stored_settings = cache(stored_settings)


def vocabulary_size(experiment: Experiment, inputs: Inputs) -> int:
    """Return about how many symbols the target's dictionary will have."""
    text, folder = experiment.text, experiment.text_folder
    if folder:
        return len(Dictionary(language_files(folder, experiment.pair[1])[0]).symbols)
    if text.existing:
        return len(Dictionary(text.existing.target_dictionary).symbols)
    subwords = text.size or default_size(experiment.pair, inputs.training["train"].rows)
    return subwords + _BYTE_SYMBOLS


def shape(model: PlannedModel) -> Namespace:
    """Return a model's `family`, and its settings as far as they decide its size."""
    flags = re.findall(rf"--({_SIZES})[ =](\d+)", f"{model.flags} {model.schedule.flags}")
    sizes = {name.replace("-", "_"): int(value) for name, value in flags}
    if model.sized_by:
        stored = _stored_settings(model.sized_by).items()
        sizes = {x: y for x, y in stored if re.fullmatch(_SIZES, x) and isinstance(y, int)}
    return Namespace(family=model.architecture.family, **model.architecture.preset() | sizes)


def weights(shape: Namespace, vocabulary: int, joint: bool) -> int:
    """Return about how many weights a model of that shape has."""
    source, target = shape.encoder_embed_dim, shape.decoder_embed_dim
    encoder = 4 * source**2 + 2 * source * shape.encoder_ffn_embed_dim
    decoder = 8 * target**2 + 2 * target * shape.decoder_ffn_embed_dim
    if shape.family == "rsl_hybrid_rnmt":
        decoder = 12 * target**2
    elif shape.family == "rsl_convs2s":
        encoder, decoder = 6 * source**2, 8 * target**2
    layers = shape.encoder_layers * encoder + shape.decoder_layers * decoder
    embeddings = vocabulary * (target if joint else target + source)
    return int(layers + embeddings)
