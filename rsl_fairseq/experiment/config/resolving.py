"""`resolve`: a config, the sizes of its data and a run's defaults become an explicit plan."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config import coherence
from rsl_fairseq.experiment.config.base_models import base_model, reverse_model, run_seed
from rsl_fairseq.experiment.config.config_file import Config
from rsl_fairseq.experiment.config.defaults import Defaults, Settings
from rsl_fairseq.experiment.config.experiment import Experiment, PlannedMethod
from rsl_fairseq.experiment.config.methods import Context, MethodDraft, Sizes
from rsl_fairseq.experiment.config.rounds import Method
from rsl_fairseq.experiment.config.schedules import without_warmup
from rsl_fairseq.experiment.config.stored_models import (
    has_placeholders,
    search_of_folders,
    text_of_folders,
)
from rsl_fairseq.schema import Section, merged

AnySection = TypeVar("AnySection", bound=Section)
# The keys of a method that RUN/config.yaml shows only if it has teachers.
_TEACHING = {
    *("teacher_updates", "ensemble_teachers", "pseudo_labels", "beam", "top_k", "selector"),
    *("own_outputs", "loss", "reverse_updates"),
}


def resolve(
    config: Config, sizes: Sizes | None, defaults: Defaults, name: object = "The config"
) -> Experiment:
    """Return the plan of a config, or raise a `UserError` that calls it `name`.

    Without `sizes`, the plan is only good for finding conflicts and for reading the data, since
    its budgets are those of one line in each file.
    """
    try:
        return _resolve(config, sizes, defaults)
    except ValidationError as error:  # Two levels of one section do not fit together.
        problem = error.errors()[0]["msg"].removeprefix("Value error, ")
    except ValueError as error:
        problem = str(error)
    raise UserError(f"{name} has errors:\n  {problem}")


def _resolve(config: Config, sizes: Sizes | None, defaults: Defaults) -> Experiment:
    data, keys = config.data, defaults.keys
    sizes = sizes or Sizes(1, min(len(data.mono_source), 1), min(len(data.mono_target), 1))
    given, methods = config.given(), config.methods
    if "methods" not in given:
        methods = dict.fromkeys(keys["methods"], Method())
    coherence.check_names(config, methods, defaults)
    rounds = _filled(config.rounds, keys["rounds"])
    search = defaults.decided.get("decoding") or search_of_folders(config)
    decoding = _filled(config.decoding, keys["decoding"] | search)
    placeholders = has_placeholders(config, defaults)
    if not placeholders:
        defaults = defaults.model_copy(update={"span_share": 0})
    base = {name: base_model(name, x, config, defaults) for name, x in config.models.items()}
    seeds = config.seeds if "seeds" in given else keys["seeds"]
    reverse = reverse_model(config, defaults)
    context = Context(config, defaults, sizes, base, reverse, decoding.beam, rounds.count, seeds)
    drafts = {name: MethodDraft(name, x, context) for name, x in methods.items() if rounds.count}
    planned = _finished(drafts, defaults)
    written = config.model_dump(mode="json", exclude_unset=True)
    if planned:
        written["methods"] = {x: _written_out(methods[x], drafts[x], planned[x]) for x in planned}
    experiment = Experiment(
        config.pair,
        data,
        _filled(config.cleaning, keys["cleaning"]),
        _filled(text_of_folders(config), keys["text"]),
        placeholders,
        decoding,
        _filled(config.evaluation, keys["evaluation"]),
        run_seed(config, defaults),
        base,
        reverse,
        config.outside_teachers,
        planned,
        rounds.count,
        rounds.min_gain,
        rounds.shard_lines,
        defaults.ensemble_search,
        written,
    )
    coherence.check_plan(experiment, config, methods)
    return experiment


def _filled(section: AnySection, defaults: Settings) -> AnySection:
    return section.model_validate(merged(defaults, section.given()))


def _finished(drafts: Mapping[str, MethodDraft], defaults: Defaults) -> dict[str, PlannedMethod]:
    """Finish each method after the one that it matches, which is the only link between two."""
    planned: dict[str, PlannedMethod] = {}

    def finish(name: str, waiting: tuple[str, ...]) -> PlannedMethod:
        if name in waiting:
            raise ValueError(f"methods.{name}.matches: {' and '.join(waiting)} match in a circle")
        if name not in planned:
            other = drafts[name].values.get("matches") or _usual_match(name, drafts, defaults)
            planned[name] = drafts[name].finish(finish(other, (*waiting, name)) if other else None)
        return planned[name]

    return {name: finish(name, ()) for name in drafts}


def _usual_match(name: str, drafts: Mapping[str, MethodDraft], defaults: Defaults) -> str | None:
    """A method without teachers is a control for the run's main method."""
    control = drafts[name]
    if control.teachers or not control.auto_budget:
        return None
    others = [
        draft
        for draft in drafts.values()
        if not draft.values["from_scratch"]
        and not draft.values.get("matches")
        and (draft.teachers or (draft.back_translates and not control.back_translates))
    ]
    # The sort is stable, so of equals the first in the config is taken.
    others.sort(
        key=lambda x: (x.name != defaults.matched_method, not x.has_committee, not x.teachers)
    )
    return others[0].name if others else None


def _written_out(method: Method, draft: MethodDraft, planned: PlannedMethod) -> Settings:
    """A method's resolved keys. A training key that differs between its models is left out."""
    hidden = {"training", "reverse_kl", "agent_share", "students", "budget_only", "from_scratch"}
    hidden |= set() if planned.teachers else _TEACHING
    shown = {x: y for x, y in draft.values.items() if x not in hidden and y not in (None, [])}
    if planned.own_outputs == "reverse_kl" and planned.has_committee:
        shown["reverse_kl"] = planned.reverse_kl.model_dump(exclude_none=True)
    if planned.matches:
        shown["matches"] = planned.matches
    students = [_shown_training(x.schedule.model_dump()) for x in planned.models.values()]
    teachers = [_shown_training(x.schedule.model_dump()) for x in planned.tuned_teachers.values()]
    shown["training"] = {
        key: value
        for key, value in students[0].items()
        if all(each.get(key) == value for each in students)
        and (key == "max_updates" or all(each.get(key) == value for each in teachers))
    }
    found = Method.model_validate(merged(shown, method.given()))
    return found.model_dump(mode="json", exclude_unset=True)


def _shown_training(schedule: Settings) -> dict[str, Any]:
    shown = {x: y for x, y in without_warmup(schedule).items() if y not in (None, "")}
    shown["consistency"] = {"enabled": schedule["consistency"]["enabled"]}
    if not schedule["back_translation"]["enabled"]:
        shown["back_translation"] = {"enabled": False}
    return shown
