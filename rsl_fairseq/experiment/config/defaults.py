"""The settings that a run fills in once it knows how much text there is.

A key that the config gives, at any level, is left as it is. docs/method.md has the reasons.
"""

import math
import statistics
from collections.abc import Mapping
from typing import Any

from rsl_fairseq.experiment.config.coherence import MOST_CANDIDATES
from rsl_fairseq.experiment.config.experiment import Experiment
from rsl_fairseq.experiment.config.rounds import Method, Rounds
from rsl_fairseq.experiment.config.training import Training
from rsl_fairseq.labels.selectors import SELECTORS
from rsl_fairseq.schema import merged

Settings = dict[str, Any]
# The papers' kinds keep the papers' settings.
_TAUGHT = ("rsl", "bt_rsl", "self_training", "bt_self_training")
_OURS = (*_TAUGHT, "back_translation", "continued")
# For each size: the dropout with much synthetic text, and in a long training on the bitext alone.
_DROPOUT = {"micro": (0.1, 0.3), "tiny": (0.2, 0.3), "iwslt": (0.2, 0.3), "big": (0.2, 0.3)}
_MUCH = 2  # synthetic pairs for each real one
_LEAST_REAL = 0.25  # real pairs for each synthetic one
_MOST_RANKS = 5


def completed(experiment: Experiment, lines: Mapping[str, int]) -> Experiment:
    """Return the experiment with those settings. `lines` counts each part of `data`."""
    automatic = [name for name in experiment.methods if experiment.tuning(name).auto_settings]
    if not experiment.rounds.count or not automatic:
        return experiment
    if lines["mono_target"] and not _back_translates(experiment):
        on = {"training": {"back_translation": {"enabled": True}}}
        taught = (x for x in automatic if experiment.kind_name(x) in _TAUGHT)
        experiment = _filled(experiment, dict.fromkeys(taught, on))
    ours = [name for name in automatic if experiment.kind_name(name) in _OURS]
    experiment = _filled(experiment, {name: _labelling(experiment, name) for name in ours})
    most = max(_synthetic_share(experiment, name, lines) for name in experiment.methods)
    updates = _rounded(_base_updates(experiment) * 2 / 3 * math.sqrt(1 + most))
    if most >= _MUCH and experiment.rounds.training.max_updates is None:
        longer = [name for name in automatic if not experiment.tuning(name).from_scratch]
        more = max(map(experiment.teacher_updates, experiment.methods))
        budgets = {x: updates + more * (not experiment.teacher_updates(x)) for x in longer}
        experiment = _filled(experiment, {x: _training(max_updates=y) for x, y in budgets.items()})
    return _filled(experiment, {name: _mixing(experiment, name, lines) for name in ours})


def as_in_release_1(experiment: Experiment) -> Experiment:
    """Return the experiment for a run that release 1 began, so that its finished steps stay so.

    That release chose no least length, its `rsl_paper` had Eq. 4 as printed, and its consistency
    term swapped words and held the source's branch fixed.
    """
    methods, decoding = dict(experiment.methods), experiment.decoding
    for name in (x for x in experiment.methods if experiment.kind_name(x) == "rsl_paper"):
        settings = merged({"reverse_kl": {"form": "exact"}}, methods[name].given())
        methods[name] = Method.model_validate(settings)
    if decoding.chooses_min_length:
        decoding = decoding.model_copy(update={"min_length_ratio": 0.0})
    term = {"consistency": {"enabled": False, "augmentation": "swap", "symmetric": False}}
    training = Training.model_validate(merged(term, experiment.training.given()))
    changes = {"decoding": decoding, "methods": methods, "training": training}
    return experiment.model_copy(update=changes)


def _labelling(experiment: Experiment, name: str) -> Settings:
    """How a method makes its synthetic pairs."""
    given, tuning, wanted = _given(experiment, name), experiment.tuning(name), Settings()
    students, kind = experiment.students(name), experiment.kind(name)
    in_base = any(experiment.schedule(x).back_translation.enabled for x in experiment.models)
    if experiment.tuning_schedule(name, students[0]).back_translation.enabled and not in_base:
        wanted |= _training(back_translation={"tag": True})
        if kind.teachers != "none":
            most = tuning.training.max_updates or math.inf
            wanted["teacher_updates"] = _rounded(min(_base_updates(experiment) * 2 / 3, most))
    if kind.teachers == "none" or tuning.own_outputs == "reverse_kl":
        return wanted
    teachers = experiment.teachers(name, students[0])
    if (
        "selector" not in given
        and tuning.pseudo_labels == "beam"
        and set(teachers) & {*experiment.models}
    ):
        wanted["selector"] = "rerank"
    if SELECTORS[given.get("selector") or wanted.get("selector", "random")].uses_scores:
        beam = tuning.beam or experiment.decoding.beam
        wanted["top_k"] = min(beam, _MOST_RANKS, MOST_CANDIDATES // len(teachers))
        if kind.teachers == "all" and "own_outputs" not in given:
            wanted |= {"ensemble_teachers": True, "own_outputs": "imitate"}
    return wanted


def _mixing(experiment: Experiment, name: str, lines: Mapping[str, int]) -> Settings:
    """How a method's students weigh real and synthetic pairs, and are kept from overfitting."""
    students, share = experiment.students(name), _synthetic_share(experiment, name, lines)
    updates = experiment.tuning_schedule(name, students[0]).max_updates
    wanted, base = Settings(), _base_updates(experiment)
    if share * _LEAST_REAL > 1:
        wanted["real_per_pseudo"] = _LEAST_REAL
    if share and updates > base:
        wanted["closing_share"] = float(f"{Rounds().closing_share * base / updates:.2g}")
    bases = [experiment.schedule(x) for x in students]
    if _ends_r_drop(experiment, name, share):
        wanted |= _training(consistency={"enabled": False})
        bases = [x for x in bases if not x.consistency.enabled]  # Their dropout was for R-Drop.
    size, *others = {experiment.models[x].size for x in students}
    if size in _DROPOUT and not others and all(x.dropout is None for x in bases):
        if share >= _MUCH:
            wanted = merged(wanted, _training(dropout=_DROPOUT[size][0]))
        elif not share and updates > base:
            wanted |= _training(dropout=_DROPOUT[size][1])
    return wanted


def _ends_r_drop(experiment: Experiment, name: str, share: float) -> bool:
    """R-Drop is against overfitting, which much synthetic text prevents at half the cost."""
    terms = (experiment.schedule(x).consistency for x in experiment.students(name))
    used = {term.augmentation for term in terms if term.enabled}
    asked = _given(experiment, name).get("training", {}).get("consistency", {}).get("enabled")
    return share >= _MUCH and used == {"none"} and not asked


def _synthetic_share(experiment: Experiment, name: str, lines: Mapping[str, int]) -> float:
    """A method's synthetic pairs for each real one. The bitext's sources are labelled too."""
    limit, count = experiment.tuning(name).mono_lines, 0
    if experiment.kind(name).teachers != "none":
        count = lines["train"] + (
            lines["mono_source"] if limit is None else min(limit, lines["mono_source"])
        )
    if experiment.tuning_schedule(name, experiment.students(name)[0]).back_translation.enabled:
        count += lines["mono_target"]
    return count / lines["train"]


def _back_translates(experiment: Experiment) -> bool:
    return any(schedule.back_translation.enabled for _, _, schedule in experiment.trainings())


def _base_updates(experiment: Experiment) -> int:
    """The usual budget, which one model with a long training of its own does not change."""
    return statistics.median_high(experiment.schedule(x).max_updates for x in experiment.models)


def _given(experiment: Experiment, name: str) -> Settings:
    levels = experiment.rounds.level(), experiment.kind(name).settings
    return merged(*levels, experiment.methods[name].level())


def _filled(experiment: Experiment, wanted: Mapping[str, Settings]) -> Experiment:
    """The experiment, with each method's wanted keys added where no level gives them."""
    methods = dict(experiment.methods)
    for name, settings in wanted.items():
        own = merged(_missing(settings, _given(experiment, name)), methods[name].given())
        methods[name] = Method.model_validate(own)
    return experiment.model_copy(update={"methods": methods})


def _missing(wanted: Settings, given: Settings) -> Settings:
    inner = {x: _missing(y, given[x]) for x, y in wanted.items() if isinstance(given.get(x), dict)}
    return {x: y for x, y in wanted.items() if x not in given} | {
        x: y for x, y in inner.items() if y
    }


def _training(**settings: Any) -> Settings:
    return {"training": settings}


def _rounded(updates: float) -> int:
    """To two digits, so that a few more lines of text change nothing."""
    return math.ceil(float(f"{updates:.2g}"))
