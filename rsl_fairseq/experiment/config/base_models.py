"""Deciding how a model is trained from new weights, or which weights stand in for that."""

import zlib

from rsl_fairseq.experiment.config.config_file import Config
from rsl_fairseq.experiment.config.defaults import Defaults, Settings
from rsl_fairseq.experiment.config.experiment import Phase, PlannedModel
from rsl_fairseq.experiment.config.models import Model
from rsl_fairseq.experiment.config.schedules import schedule_of, with_closing
from rsl_fairseq.models.families import Architecture

_REVERSE: Settings = {"consistency": {"enabled": False}, "back_translation": {"enabled": False}}
_REVERSE |= {"span_share": 0}  # It only ever translates plain sentences.


def base_model(
    name: str, model: Model, config: Config, defaults: Defaults, reverse: bool = False
) -> PlannedModel:
    """Return the plan of a model's section. With `reverse`, it translates into the source."""
    languages, *pairs = (
        x[::-1] if reverse else x for x in (config.pair, *config.data.related_pairs)
    )
    parent = model.folder if model.is_child(languages) else None
    folder = None if parent else model.folder
    architecture, is_imported = Architecture.parse(model.arch), folder or model.checkpoint
    usual = defaults.sizes[architecture.size].model_dump(
        include={"tokens_per_update", "learning_rate", "max_updates"}
    )
    usual["dropout"] = None if is_imported else defaults.dropout.get(model.arch)
    usual["span_share"] = defaults.span_share
    levels = defaults.keys["training"], usual, config.training.given(), model.training.given()
    schedule = schedule_of(defaults, *levels, _REVERSE if reverse else {})
    phases = [Phase(schedule, schedule.max_updates)]
    if pairs:
        early = phases[0]._replace(other_pairs=pairs)
        # At the rate that was reached, it would not learn its own pair well any more.
        phases = with_closing(early, 1 - defaults.related_share, defaults, schedule.learning_rate)
    # The seed follows the name, so that copies of one architecture differ.
    derived = zlib.crc32(f"{run_seed(config, defaults)} {name}".encode()) % 10**6
    return PlannedModel(
        architecture,
        model.direction,
        languages,
        model.flags,
        derived if model.seed is None else model.seed,
        "imported" if is_imported else "previous" if parent else "new",
        phases,
        folder,
        model.checkpoint,
        parent,
    )


def reverse_model(config: Config, defaults: Defaults) -> PlannedModel:
    """Return the target-to-source model, which learns from no monolingual text."""
    first = min(config.models.values(), key=lambda model: model.direction)
    like_first = first.model_copy(
        update={"checkpoint": None, "folder": None, "seed": None}
        | defaults.decided.get("reverse_model", {})
    )
    return base_model("reverse", config.reverse_model or like_first, config, defaults, reverse=True)


def run_seed(config: Config, defaults: Defaults) -> int:
    """Return the config's `seed`."""
    return int(config.seed if "seed" in config.model_fields_set else defaults.keys["seed"])
