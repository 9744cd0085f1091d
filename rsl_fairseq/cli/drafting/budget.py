"""Fitting a drafted config to a wall time, by giving up what helps least for its cost."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from rsl_fairseq.cli.checks.costs.seconds import StepTimer
from rsl_fairseq.cli.checks.costs.table import wall_time
from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.config_file import Config
from rsl_fairseq.experiment.config.defaults import Defaults
from rsl_fairseq.experiment.config.experiment import Experiment
from rsl_fairseq.experiment.config.loading import validate
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.config.resolving import resolve
from rsl_fairseq.experiment.planning.inputs import Inputs, inspect_inputs
from rsl_fairseq.experiment.planning.plan import Choices, make_plan
from rsl_fairseq.experiment.planning.planner import Planner
from rsl_fairseq.experiment.reporting.progress import duration
from rsl_fairseq.schema import merged

Settings = dict[str, Any]
_FEWEST_UPDATES, _MOST_GROWTH = 0.05, 3.0  # over those of the full config
_TIMING_SECONDS_PER_HOUR, _MOST_TIMING_SECONDS = 8, 10  # for each of about eight timings


class Estimator:
    """Estimates the wall time of configs that have the same data. It reads that only once.

    It times the machine for longer if there are `hours` to meet.
    """

    def __init__(self, settings: Settings, machine: Machine, hours: float = 0) -> None:
        self._machine = machine
        self.inputs: Inputs = inspect_inputs(first := self._resolved(settings, None))
        timing = min(hours * _TIMING_SECONDS_PER_HOUR, _MOST_TIMING_SECONDS)
        self._timer = StepTimer(first, self.inputs, machine, timing)

    @property
    def can_time(self) -> bool:
        return self._timer.has_devices

    def seconds(self, settings: Settings) -> float:
        """Return the wall time of a run of these settings, if dev stops none of its rounds."""
        inputs = self.inputs.sampled(settings["data"].get("mono_sample"))
        experiment = self._resolved(settings, inputs)
        # The likeliest student is the model that trains longest.
        ranking = sorted(
            experiment.models, key=lambda x: -experiment.models[x].schedule.max_updates
        )
        choices = Choices.open(experiment)._replace(ranking=ranking)
        steps = make_plan(Planner(experiment, self._machine, inputs), choices)
        return wall_time(steps, self._timer.seconds(steps), experiment.rounds, self._machine)

    def _resolved(self, settings: Settings, inputs: Inputs | None) -> Experiment:
        config = validate(Config, settings, Path(), name := "The new config")
        return resolve(config, inputs.sizes() if inputs else None, Defaults(), name)


class Saving(NamedTuple):
    loss: str  # what it gives up, or empty if the config has nothing of the kind
    settings: Settings


def text_size(settings: Settings) -> int:
    """Return the bytes of a config's training text."""
    data = validate(Config, settings, Path(), "The new config").data
    files = [path for each in (*data.train, *data.related) for path in each.files()]
    files += (each.file for each in (*data.mono_source, *data.mono_target))
    return sum(path.stat().st_size for path in files)


def describe_cost(settings: Settings, estimator: Estimator) -> str:
    """Return a sentence on how long the run will take, and how much of that is its controls'."""
    whole = estimator.seconds(settings)
    sentence = f"The run will take about {duration(whole)}"
    if len(methods := settings.get("methods", ())) > 1 and "rsl" in methods:
        alone = {"rsl": methods["rsl"]} if isinstance(methods, dict) else ["rsl"]
        controls = whole - estimator.seconds(settings | {"methods": alone})
        sentence += f", of which the methods besides rsl take {duration(controls)}"
    return f"{sentence}."


def fitted(settings: Settings, estimator: Estimator, hours: float) -> tuple[Settings, list[str]]:
    """Return `rsl init`'s own settings, cut down to so many hours, and what they have lost."""
    limit, lost, whole = 3600 * hours, list[str](), settings
    if estimator.seconds(settings) <= limit:
        return settings, lost
    pairs = estimator.inputs.training["train"].rows
    savings: list[Callable[[Settings], Saving]] = [
        lambda x: _without_method(x, "self_training"),
        lambda x: _less_text(x, 4 * pairs, estimator.inputs),
        lambda x: _less_text(x, 2 * pairs, estimator.inputs),
        lambda x: _without_method(x, "continued"),
        _two_models,
    ]
    for save in savings:
        loss, settings = save(settings)
        lost += [loss] if loss and loss not in lost else []
        if estimator.seconds(settings) <= limit:
            break
    else:
        settings = _one_model(whole)
        lost = ["RSL, its controls and all monolingual text, which leaves one base model"]
    # The updates then take up what time is left, or give up what is still lacking.
    low, high = _FEWEST_UPDATES, _MOST_GROWTH
    if (shortest := estimator.seconds(_scaled(settings, low))) > limit:
        raise UserError(f"--hours must be at least {math.ceil(shortest / 36) / 100} for this data.")
    while high > 1.03 * low:
        middle = math.sqrt(low * high)
        fits = estimator.seconds(_scaled(settings, middle)) <= limit
        low, high = (middle, high) if fits else (low, middle)
    if low < 0.95:
        lost.append(f"{1 - low:.0%} of the updates")
    return _scaled(settings, low), lost


def _without_method(settings: Settings, name: str) -> Saving:
    return Saving(
        f"the control {name}", settings | {"methods": [x for x in settings["methods"] if x != name]}
    )


def _less_text(settings: Settings, lines: int, inputs: Inputs) -> Saving:
    used = inputs.sampled(settings["data"].get("mono_sample")).sizes()
    if max(used.mono_source, used.mono_target) <= lines:
        return Saving("", settings)
    return Saving(
        "a part of the monolingual text", merged(settings, {"data": {"mono_sample": lines}})
    )


def _two_models(settings: Settings) -> Saving:
    models = {x: y for x, y in settings["models"].items() if x.startswith("dynamicconv")}
    return Saving("the models other than DynamicConv", settings | {"models": models})


def _one_model(settings: Settings) -> Settings:
    kept = {key: x for key, x in settings.items() if key not in ("methods", "reverse_model")}
    models = {"dynamicconv": settings["models"]["dynamicconv"]}
    return kept | {"models": models, "rounds": {"count": 0}}


def _scaled(settings: Settings, factor: float) -> Settings:
    """The settings with each `max_updates`, at any level, times `factor`."""
    found = {x: _scaled(y, factor) if isinstance(y, dict) else y for x, y in settings.items()}
    if "max_updates" in found:
        found["max_updates"] = max(int(float(f"{settings['max_updates'] * factor:.2g}")), 10)
    return found
