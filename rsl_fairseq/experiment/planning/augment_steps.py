"""The steps that a training's `back_translation` and `consistency` need."""

import json
from pathlib import Path

from rsl_fairseq.experiment.config.training import BackTranslation, Schedule
from rsl_fairseq.experiment.planning import fairseq_commands as commands
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.inputs import digest_of
from rsl_fairseq.experiment.planning.label_steps import translations
from rsl_fairseq.experiment.planning.model_steps import ExtraData, Phase, Trained, imported, train
from rsl_fairseq.experiment.planning.planner import ON_DEMAND, Planner
from rsl_fairseq.experiment.planning.step import Step, make_key
from rsl_fairseq.labels.paraphrases.settings import Consistency
from rsl_fairseq.shell import flags, tool

# The settings that decide each augmentation's stored paraphrases.
_DECISIVE = {
    "word_dropout": {"rate"},
    "swap": set(),
    "masked_lm": {"rate", "masked_lm"},
    "round_trip": {"search", "forward", "backward"},
}


def base_model(planner: Planner, name: str) -> Trained:
    experiment, folder = planner.experiment, layout.round_folder("base", 0) / name
    model, schedule = experiment.models[name], experiment.schedule(name)
    if model.checkpoint:
        return imported(planner, folder, model.checkpoint)
    phase = Phase(schedule, schedule.max_updates, augmentation(planner, schedule, ["train"]))
    return train(planner, folder, "base", model, experiment.model_seed(name, model), [phase])


def augmentation(planner: Planner, schedule: Schedule, splits: list[str]) -> ExtraData:
    """`splits` are those whose sources the training sees."""
    extra = ExtraData()
    if schedule.back_translation.enabled:
        extra += _back_translations(planner, schedule.back_translation)
    if (term := schedule.consistency).enabled and term.augmentation != "none":
        extra += ExtraData(
            flags(paraphrases_per_pair=term.paraphrases, paraphrases_as_pairs=term.supervised)
        )
        rate = term.rate if term.augmentation == "word_dropout" else None
        fresh = ExtraData(flags(augmentation=term.augmentation, word_dropout=rate))
        extra += _paraphrases(planner, term, splits) if term.stored else fresh
    return extra


def _reverse_model(planner: Planner) -> Trained:
    model, schedule = planner.experiment.reverse()
    seed = planner.experiment.model_seed("reverse", model)
    phases = [Phase(schedule, schedule.max_updates)]
    return train(planner, layout.REVERSE, ON_DEMAND, model, seed, phases)


def _back_translations(planner: Planner, settings: BackTranslation) -> ExtraData:
    search = settings.search.removeprefix("noised_")
    prefix = layout.REVERSE / "back_translations" / search
    return ExtraData(
        flags(back_translation_tag=settings.tag, back_translation_noise=search != settings.search),
        flags(back_translations=prefix),
        translations(planner, _reverse_model(planner), ON_DEMAND, [prefix], search),
    )


def _paraphrases(planner: Planner, term: Consistency, splits: list[str]) -> ExtraData:
    decisive = {"augmentation", "paraphrases", "filters"} | _DECISIVE[term.augmentation]
    settings, needs = term.model_dump(include=decisive), list[Step]()
    identity = json.dumps(_by_content(settings))
    if term.augmentation == "round_trip":
        makers = {"forward": _forward_model, "backward": _reverse_model}
        for leg in (leg for leg in makers if not settings[leg]):
            model = makers[leg](planner)
            settings[leg] = str(model.folder)
            needs.append(model.calibrate)
    folder = layout.DATA / "paraphrases" / f"{term.augmentation}_{make_key(identity)[:8]}"
    steps, seed = [], planner.experiment.seed
    for split in splits:
        prefix, hardware = folder / split, commands.tool_hardware(planner.machine)
        # The controller has fetched any pretrained model, so a compute node needs no internet.
        script = tool("paraphrase", split, prefix, json.dumps(settings), *hardware, seed=seed)
        outputs = [*layout.indexed_files(prefix), f"{prefix}.tsv", layout.counts_file(prefix)]
        steps.append(
            planner.add(
                prefix,
                ON_DEMAND,
                f"HF_HUB_OFFLINE=1 {script}",
                outputs,
                flags(paraphrases=identity, seed=seed),
                [planner.data(split), *needs],
                uses="device",
            )
        )
    return ExtraData([], flags(paraphrase_data=folder), steps)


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


def _by_content(value: object) -> object:
    """A model's folder counts by what is in it."""
    if isinstance(value, dict):
        return {name: _by_content(each) for name, each in value.items()}
    if isinstance(value, str) and Path(value).is_absolute() and Path(value).is_dir():
        return digest_of(Path(value))
    return value
