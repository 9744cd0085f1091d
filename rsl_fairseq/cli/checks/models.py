"""The models that an experiment takes from elsewhere."""

import math
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.experiment import Experiment
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.fixed_vocabulary import FixedVocabulary, pipeline_folder
from rsl_fairseq.experiment.planning.step import Step
from rsl_fairseq.inference.architecture import stored_settings
from rsl_fairseq.inference.hardware import Hardware


def check_outside_models(experiment: Experiment, pending: Sequence[Step]) -> None:
    """Raise a `UserError` if a model that a pending step takes from elsewhere cannot be used.

    Each is opened, which also downloads one from Hugging Face before the steps need it.
    """
    names = [step.name for step in pending]
    if any(name.startswith("data/paraphrases/") for name in names):
        _check_augmentations(experiment)
    for name, teacher in experiment.outside_teachers.items():
        if any(step.startswith(f"{layout.OUTSIDE_TEACHERS}/{name}/") for step in names):
            teacher.fetch(experiment.pair)
    for name, model in experiment.models.items():
        if model.checkpoint and f"base/{name}/import" in names:
            _check_import(experiment, model.checkpoint)


def _check_import(experiment: Experiment, checkpoint: Path) -> None:
    from rsl_fairseq.inference.conversion.fit import PAIRS, check_fit

    settings, longest = stored_settings(checkpoint), experiment.text.max_length
    for key in ("max_source_positions", "max_target_positions") if experiment.rounds else ():
        if (settings.get(key) or math.inf) <= longest:
            raise UserError(
                f"{checkpoint} has {key} = {settings[key]}, so it cannot be tuned on lines of"
                f" {longest} subwords. Set text.max_length to {settings[key] - 1}."
            )
    dev = FixedVocabulary(experiment).fitted(experiment.data.dev.corpus(experiment.pair), (0, 1))
    with pipeline_folder(experiment) as folder:
        check_fit(checkpoint, folder, list(islice(dev.rows(), PAIRS)))


def _check_augmentations(experiment: Experiment) -> None:
    from rsl_fairseq.labels.paraphrases.filters import ParaphraseFilter
    from rsl_fairseq.labels.paraphrases.masked_lm import MaskedLM
    from rsl_fairseq.labels.paraphrases.round_trip import open_leg
    from rsl_fairseq.text.language.tokenizers import Tokenizer

    terms = [model.schedule.consistency for _, model in experiment.trainings()]
    terms = [term for term in terms if term.stored]
    for filters in {term.filters for term in terms}:
        ParaphraseFilter(filters, Tokenizer(), "cpu")
    for name in {term.masked_lm for term in terms if term.augmentation == "masked_lm"}:
        MaskedLM(name, Tokenizer(), 0, "cpu")
    trips = [term for term in terms if term.augmentation == "round_trip"]
    legs = {(x.forward, "source") for x in trips} | {(x.backward, "target") for x in trips}
    for model, side in legs:
        if model:
            open_leg(model, False, Hardware(), **{side: experiment.pair[0]})
