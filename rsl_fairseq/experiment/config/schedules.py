"""Deciding the settings of one training, from the levels of a config."""

from rsl_fairseq.experiment.config.defaults import Defaults, Settings
from rsl_fairseq.experiment.config.experiment import Phase, PlannedModel
from rsl_fairseq.experiment.config.training import BackTranslation, Schedule
from rsl_fairseq.schema import merged

FOLLOW_UPDATES = {"warmup_updates", "checkpoint_every"}  # unless the config gives them


def schedule_of(defaults: Defaults, *levels: Settings) -> Schedule:
    """Return the schedule of these levels, of which a later one wins."""
    settings = merged(*levels)
    return Schedule.model_validate(_following(settings["max_updates"], defaults) | settings)


def inherited(base: PlannedModel, from_scratch: bool, defaults: Defaults) -> Settings:
    """Return what a round's training has from the model's base training."""
    settings = base.schedule.model_dump()
    if from_scratch:
        usual = _following(base.schedule.max_updates, defaults)
        return {key: value for key, value in settings.items() if (key, value) not in usual.items()}
    rate = base.schedule.learning_rate * defaults.tuning_rate
    return without_warmup(settings) | {"learning_rate": float(f"{rate:.3g}")}


def without_warmup(settings: Settings) -> Settings:
    """Return the settings without those that suit only one number of updates."""
    return {key: value for key, value in settings.items() if key not in FOLLOW_UPDATES}


def with_closing(
    first: Phase, share: float, defaults: Defaults, rate: float | None = None
) -> list[Phase]:
    """Give that share of a phase's updates to a last one on the bitext alone.

    Its learning rate falls to zero from `rate`, or by default from the one that was reached.
    """
    if not (updates := int(first.updates * share)):
        return [first]
    stop = first.updates - updates
    changes = {
        "max_updates": updates,
        "learning_rate": rate or float(f"{first.schedule.rate_after(stop):.3g}"),
        "schedule": "linear",
        "warmup_updates": int(updates * defaults.closing_warmup_share),
        "back_translation": BackTranslation(enabled=False),
    }
    return [first._replace(updates=stop), Phase(first.schedule.model_copy(update=changes), updates)]


def _following(updates: int, defaults: Defaults) -> Settings:
    fewest, most = defaults.checkpoint_interval
    return {
        "warmup_updates": min(int(updates * defaults.warmup_share), defaults.most_warmup_updates),
        "checkpoint_every": min(max(updates // defaults.checkpoints, fewest), most),
    }
