"""The models that an experiment takes from elsewhere."""

from collections.abc import Sequence

from rsl_fairseq.experiment.config.experiment import Experiment
from rsl_fairseq.experiment.planning.step import Step
from rsl_fairseq.inference.hardware import Hardware


def check_outside_models(experiment: Experiment, pending: Sequence[Step]) -> None:
    """Open each that a pending step needs. One from the hub is so fetched for the steps."""
    names = [step.name for step in pending]
    if any(name.startswith("data/paraphrases/") for name in names):
        _check_augmentations(experiment)
    for name, model in experiment.models.items():
        if model.checkpoint and experiment.text.existing and f"base/{name}/import" in names:
            from rsl_fairseq.inference.conversion.importing import convert
            from rsl_fairseq.inference.loading import dictionary_task

            existing = experiment.text.existing
            task = dictionary_task(existing.source_dictionary, existing.target_dictionary)
            convert(model.checkpoint, task)


def _check_augmentations(experiment: Experiment) -> None:
    from rsl_fairseq.labels.paraphrases.filters import ParaphraseFilter
    from rsl_fairseq.labels.paraphrases.masked_lm import MaskedLM
    from rsl_fairseq.labels.paraphrases.round_trip import open_leg
    from rsl_fairseq.text.language.tokenizers import Tokenizer

    terms = [x.consistency for _, _, x in experiment.trainings() if x.consistency.stored]
    for filters in {term.filters for term in terms}:
        ParaphraseFilter(filters, Tokenizer(), "cpu")
    for name in {term.masked_lm for term in terms if term.augmentation == "masked_lm"}:
        MaskedLM(name, Tokenizer(), 0, "cpu")
    trips = [term for term in terms if term.augmentation == "round_trip"]
    legs = {(x.forward, "source") for x in trips} | {(x.backward, "target") for x in trips}
    for model, side in legs:
        if model:
            open_leg(model, False, Hardware(), **{side: experiment.languages.source})
