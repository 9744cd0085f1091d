"""The steps that a training's `back_translation` and `consistency` need."""

import json
from pathlib import Path

from rsl_fairseq.experiment.config.experiment import PlannedModel, Search
from rsl_fairseq.experiment.config.training import BackTranslation, Schedule
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.fairseq_commands import decoding_hardware
from rsl_fairseq.experiment.planning.label_steps import Committee, model_member
from rsl_fairseq.experiment.planning.model_steps import (
    Trained,
    TrainingData,
    imported,
    train,
    transferred,
)
from rsl_fairseq.experiment.planning.planner import ON_DEMAND, Planner
from rsl_fairseq.experiment.planning.step import Place, make_key
from rsl_fairseq.experiment.planning.work import Work
from rsl_fairseq.labels.paraphrases.settings import Consistency
from rsl_fairseq.shell import flags, tool

# The settings that decide each augmentation's stored paraphrases.
_DECISIVE = {
    "word_dropout": {"rate"},
    "swap": set(),
    "file": {"file"},
    "masked_lm": {"rate", "masked_lm"},
    "round_trip": {"search", "forward", "backward"},
}


def base_model(planner: Planner, name: str) -> Trained:
    """Add the steps that train or import a base model, and whatever its training needs."""
    folder, place = layout.round_folder("base", 0) / name, Place("base", 0, name)
    return _first_version(planner, folder, "base", place, planner.experiment.models[name])


def reverse_model(planner: Planner) -> Trained:
    """Add the steps that train or import the target-to-source model."""
    model, place = planner.experiment.reverse_model, Place("reverse", 0, "reverse")
    return _first_version(planner, layout.REVERSE, ON_DEMAND, place, model)


def _first_version(
    planner: Planner, folder: Path, stage: str, place: Place, model: PlannedModel
) -> Trained:
    if model.start == "imported":
        return imported(planner, folder, stage, model)
    parent = transferred(planner, folder, stage, model) if model.parent else None
    data = [augmentation(planner, phase.schedule, ["train"]) for phase in model.phases]
    return train(planner, folder, stage, place, model, data, parent)


def augmentation(
    planner: Planner, schedule: Schedule, splits: list[str], reverse: Trained | None = None
) -> TrainingData:
    """Add the steps that make a training's back-translations and paraphrases, and return that data.

    `splits` are those whose sources the training sees. `reverse` is a tuned reverse model.
    """
    extra, term = TrainingData(), schedule.consistency
    if schedule.back_translation.enabled:
        extra += _back_translations(
            planner, schedule.back_translation, reverse or reverse_model(planner)
        )
    if term.enabled and term.augmentation != "none":
        extra += TrainingData(
            flags(paraphrases_per_pair=term.paraphrases, paraphrases_as_pairs=term.supervised)
        )
        rate = term.rate if term.augmentation == "word_dropout" else None
        fresh = TrainingData(flags(augmentation=term.augmentation, word_dropout=rate))
        extra += _paraphrases(planner, term, splits) if term.stored else fresh
    return extra


def _back_translations(
    planner: Planner, settings: BackTranslation, reverse: Trained
) -> TrainingData:
    kind, folder = settings.search.removeprefix("noised_"), reverse.folder / "back_translations"
    search = Search(kind, planner.experiment.decoding.beam)
    teacher = model_member(planner, [reverse], search)
    committee = Committee(planner, ON_DEMAND, {kind: teacher})
    return TrainingData(
        flags(back_translation_tag=settings.tag, back_translation_noise=kind != settings.search),
        flags(back_translations=folder / kind),
        [*committee.join("mono_target", folder), *planner.split_files("mono_target")],
        checks=[committee.label_check(folder, [kind])],
    )


def _paraphrases(planner: Planner, term: Consistency, splits: list[str]) -> TrainingData:
    decisive = {"augmentation", "paraphrases", "filters"} | _DECISIVE[term.augmentation]
    settings, models = term.model_dump(mode="json", include=decisive), list[Path]()
    identity = json.dumps(_by_content(settings, planner))
    if term.augmentation == "round_trip":
        makers = {"forward": _forward_model, "backward": reverse_model}
        for leg in (leg for leg in makers if not settings[leg]):
            model = makers[leg](planner)
            settings[leg] = str(model.folder)
            models += model.files
    folder = layout.DATA / "paraphrases" / f"{term.augmentation}_{make_key(identity)[:8]}"
    seed, hardware = planner.experiment.seed, decoding_hardware(planner.machine).tool
    for split in splits:
        prefix = folder / split
        # The controller has fetched any pretrained model, so a compute node needs no internet.
        script = tool("paraphrase", split, prefix, json.dumps(settings), *hardware, seed=seed)
        planner.add(
            prefix,
            ON_DEMAND,
            f"HF_HUB_OFFLINE=1 {script}",
            [*layout.indexed_files(prefix), f"{prefix}.tsv", layout.counts_file(prefix)],
            flags(paraphrases=identity, seed=seed),
            [*planner.split_files(split)[:2], *planner.text_files, *models],
            uses="device",
            tools=[script.name],
            work=[Work("outside", split, planner.lines(split), copies=2 + 2 * term.paraphrases)],
        )
    files = [file for split in splits for file in layout.indexed_files(folder / split)]
    return TrainingData([], flags(paraphrase_data=folder), files)


def _forward_model(planner: Planner) -> Trained:
    """The first base model that does not itself wait for this round trip."""
    models = planner.experiment.models
    free = (name for name, x in models.items() if not x.schedule.consistency.needs_base_model)
    return base_model(planner, next(free))


def _by_content(value: object, planner: Planner) -> object:
    """A file, or a model's folder, counts by what is in it."""
    if isinstance(value, dict):
        return {name: _by_content(each, planner) for name, each in value.items()}
    if isinstance(value, str) and Path(value).is_absolute() and Path(value).exists():
        return planner.digest(Path(value))
    return value
