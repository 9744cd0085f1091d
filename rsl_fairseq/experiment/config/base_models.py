"""Deciding how a model is trained from new weights, or which weights stand in for that."""

import zlib
from dataclasses import replace

from rsl_fairseq.experiment.config.config_file import Config
from rsl_fairseq.experiment.config.defaults import Defaults, Settings
from rsl_fairseq.experiment.config.experiment import Phase, PlannedModel
from rsl_fairseq.experiment.config.models import Model
from rsl_fairseq.experiment.config.schedules import schedule_of
from rsl_fairseq.models.families import Architecture


def base_model(
    name: str, model: Model, config: Config, defaults: Defaults, *more: Settings
) -> PlannedModel:
    """Return the plan of a model's section. `more` are levels of training above the config's."""
    architecture, is_imported = Architecture.parse(model.arch), model.folder or model.checkpoint
    usual = defaults.sizes[architecture.size].model_dump(
        include={"tokens_per_update", "learning_rate", "max_updates"}
    )
    usual["dropout"] = None if is_imported else defaults.dropout.get(model.arch)
    usual["span_share"] = defaults.span_share
    levels = defaults.keys["training"], usual, config.training.given(), model.training.given()
    schedule = schedule_of(defaults, *levels, *more)
    # The seed follows the name, so that copies of one architecture differ.
    derived = zlib.crc32(f"{run_seed(config, defaults)} {name}".encode()) % 10**6
    return PlannedModel(
        architecture,
        model.direction,
        (config.languages.source, config.languages.target),
        model.flags,
        derived if model.seed is None else model.seed,
        "imported" if is_imported else "new",
        [Phase(schedule, schedule.max_updates)],
        model.folder,
        model.checkpoint,
    )


def reverse_model(config: Config, defaults: Defaults) -> PlannedModel:
    """Return the target-to-source model, which learns from the bitext alone."""
    first = min(config.models.values(), key=lambda model: model.direction)
    like_first = first.model_copy(
        update={"checkpoint": None, "folder": None, "seed": None}
        | defaults.decided.get("reverse_model", {})
    )
    plain: Settings = {"consistency": {"enabled": False}, "back_translation": {"enabled": False}}
    plain |= {"span_share": 0}  # It only ever translates plain sentences.
    model = base_model("reverse", config.reverse_model or like_first, config, defaults, plain)
    return replace(model, languages=model.languages[::-1])


def run_seed(config: Config, defaults: Defaults) -> int:
    """Return the config's `seed`."""
    return int(config.seed if "seed" in config.model_fields_set else defaults.keys["seed"])
