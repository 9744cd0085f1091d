"""The steps that a training's `back_translation` and `consistency` need."""

import json
from pathlib import Path

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.training import BackTranslation, Schedule
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.fairseq_commands import decoding_hardware
from rsl_fairseq.experiment.planning.label_steps import Committee, model_teacher
from rsl_fairseq.experiment.planning.model_steps import ExtraData, Phase, Trained, imported, train
from rsl_fairseq.experiment.planning.planner import ON_DEMAND, Planner
from rsl_fairseq.experiment.planning.step import make_key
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
    experiment, folder = planner.experiment, layout.round_folder("base", 0) / name
    model, schedule = experiment.models[name], experiment.schedule(name)
    if model.imported:
        return imported(planner, folder, "base", model)
    phase = Phase(schedule, schedule.max_updates, augmentation(planner, schedule, ["train"]))
    return train(planner, folder, "base", model, experiment.model_seed(name, model), [phase])


def augmentation(planner: Planner, schedule: Schedule, splits: list[str]) -> ExtraData:
    """Add the steps that make a training's back-translations and paraphrases, and return that data.

    `splits` are those whose sources the training sees.
    """
    extra, term = ExtraData(), schedule.consistency
    if term.idle_keys:
        raise UserError(
            f"training.consistency: `{term.idle_keys[0]}` needs an `augmentation`, such as"
            " round_trip or swap. Without one there are no paraphrases."
        )
    if schedule.back_translation.enabled:
        extra += _back_translations(planner, schedule.back_translation)
    if term.enabled and term.augmentation != "none":
        extra += ExtraData(
            flags(paraphrases_per_pair=term.paraphrases, paraphrases_as_pairs=term.supervised)
        )
        rate = term.rate if term.augmentation == "word_dropout" else None
        fresh = ExtraData(flags(augmentation=term.augmentation, word_dropout=rate))
        extra += _paraphrases(planner, term, splits) if term.stored else fresh
    return extra


def reverse_model(planner: Planner) -> Trained:
    """Add the steps that train or import the target-to-source model."""
    model, schedule = planner.experiment.reverse()
    if model.imported:
        return imported(planner, layout.REVERSE, ON_DEMAND, model)
    seed = planner.experiment.model_seed("reverse", model)
    phases = [Phase(schedule, schedule.max_updates)]
    return train(planner, layout.REVERSE, ON_DEMAND, model, seed, phases)


def _back_translations(planner: Planner, settings: BackTranslation) -> ExtraData:
    search, folder = settings.search.removeprefix("noised_"), layout.REVERSE / "back_translations"
    teacher = model_teacher(planner, [reverse_model(planner)], search)
    sources = Committee(planner, ON_DEMAND, {search: teacher}).join("mono_target", folder)
    return ExtraData(
        flags(back_translation_tag=settings.tag, back_translation_noise=search != settings.search),
        flags(back_translations=folder / search),
        [*sources, *planner.split_files("mono_target")],
    )


def _paraphrases(planner: Planner, term: Consistency, splits: list[str]) -> ExtraData:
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
            work=[Work("outside", split, planner.lines(split), copies=2 + 2 * term.paraphrases)],
        )
    files = [file for split in splits for file in layout.indexed_files(folder / split)]
    return ExtraData([], flags(paraphrase_data=folder), files)


def _forward_model(planner: Planner) -> Trained:
    """The first base model that does not itself wait for this round trip."""
    terms = {
        name: planner.experiment.schedule(name).consistency for name in planner.experiment.models
    }
    waiting = {
        name
        for name, term in terms.items()
        if term.enabled and term.augmentation == "round_trip" and not term.forward
    }
    return base_model(planner, next(name for name in terms if name not in waiting))


def _by_content(value: object, planner: Planner) -> object:
    """A file, or a model's folder, counts by what is in it."""
    if isinstance(value, dict):
        return {name: _by_content(each, planner) for name, each in value.items()}
    if isinstance(value, str) and Path(value).is_absolute() and Path(value).exists():
        return planner.digest(Path(value))
    return value
