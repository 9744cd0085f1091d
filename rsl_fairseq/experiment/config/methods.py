"""Deciding one method's settings, from its own keys and the sizes of the data alone.

Each automatic setting is a function of the values that were decided before it, whoever gave them.
So writing out a value that a key would have had changes nothing. docs/method.md lists the rules.
"""

import math
import statistics
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from rsl_fairseq.experiment.config.base_models import base_model
from rsl_fairseq.experiment.config.config_file import Config
from rsl_fairseq.experiment.config.defaults import Defaults, Settings
from rsl_fairseq.experiment.config.experiment import Phase, PlannedMethod, PlannedModel, Search
from rsl_fairseq.experiment.config.models import Model
from rsl_fairseq.experiment.config.rounds import Method, ReverseKL, Tuning
from rsl_fairseq.experiment.config.schedules import (
    inherited,
    schedule_of,
    with_closing,
    without_warmup,
)
from rsl_fairseq.labels.selectors import SELECTORS
from rsl_fairseq.schema import merged

MOST_CANDIDATES = 255


class Sizes(NamedTuple):
    """The lines of each part of `data`."""

    train: int
    mono_source: int
    mono_target: int


class Context(NamedTuple):
    """All that a method depends on, besides its own keys."""

    config: Config
    defaults: Defaults
    sizes: Sizes
    base: Mapping[str, PlannedModel]
    reverse: PlannedModel
    beam: int
    rounds: int
    seeds: list[int]


class MethodDraft:
    """Making one decides the method's data and labels. `finish` then decides its budget."""

    def __init__(self, name: str, method: Method, context: Context) -> None:
        self.name, self.context, self.defaults = name, context, context.defaults
        shared = context.config.rounds.model_dump(
            exclude_unset=True, include=set(Tuning.model_fields)
        )
        self.given = merged(shared, self.defaults.kinds[method.kind or name], method.given())
        plain = {x: y for x, y in self.defaults.keys["rounds"].items() if x in Tuning.model_fields}
        plain |= self.defaults.keys["method"] | {"training": {}}
        automatic = merged(plain, self.given)["auto_settings"]
        if automatic and name in (decided := self.defaults.decided.get("methods", {})):
            self.given, automatic = merged(decided[name], self.given), False
        self.values = merged(plain, self.given)
        self.auto_budget = automatic and not self.values["from_scratch"]
        self.automatic = automatic and not self.values["budget_only"]
        # The median, so that one model with a long training of its own changes no budget.
        self.base_updates = statistics.median_high(
            model.schedule.max_updates for model in context.base.values()
        )
        self._choose_models()
        self._choose_data()
        self._choose_labels()

    def finish(self, matched: PlannedMethod | None) -> PlannedMethod:
        """Return the method's plan. A control gets the budget of the method that it matches."""
        self._choose_budget(matched)
        self._choose_mixing()
        self.values = Method.model_validate(self.values).given()  # with each key's own type
        values, by_rank = self.values, self.values["students"] != "all"
        return PlannedMethod(
            self.name,
            values.get("seeds") or self.context.seeds,
            {name: self._student(name) for name in self.trained},
            self.students,
            self.tunes_teachers,
            self.teachers,
            {name: self._tuned_teacher(name) for name in self._first_tuned()},
            self._tuned_reverse(),
            values["ensemble_teachers"],
            Search(
                values["pseudo_labels"],
                values["beam"],
                values["top_k"],
                values.get("length_penalty"),
            ),
            values.get("mono_lines"),
            values["selector"],
            values["scorers"] or ("best_teachers" if by_rank else "teachers"),
            values["loss"],
            values["own_outputs"],
            ReverseKL(**values["reverse_kl"]),
            values["agent_share"],
            matched.name if matched else None,
        )

    def _decide(self, key: str, value: Any) -> None:
        if key not in self.given:
            self.values[key] = value

    def _choose_models(self) -> None:
        """Who learns, and who teaches."""
        values, context = self.values, self.context
        self.models, self.new = dict(context.base), None
        self.students: Any = [x for x in self.models if x in (values["models"] or [x])]
        one_student = not values["models"] and values["students"] != "all"
        if one_student and values["students"] == "best":
            self.students = "best"
        elif one_student:
            section = Model.model_validate(values["students"])
            self.new = new_student_name(section)
            self.models[self.new] = base_model(self.new, section, context.config, self.defaults)
            self.students = [self.new]
        everyone = [*self.models, *context.config.outside_teachers]
        self.teachers: Any = values["teachers"]
        if self.teachers != "own":
            names = {"all": everyone, "none": []}.get(str(self.teachers), self.teachers)
            self.teachers = sorted(set(names))
        self.has_committee = bool(self.teachers) and self.teachers != "own"
        learners = list(self.models) if self.students == "best" else self.students
        self.tunes_teachers = one_student and self.has_committee and context.rounds > 1
        if self.tunes_teachers:
            learners = [*learners, *self.teachers]
        self.trained = [name for name in self.models if name in learners]

    def _choose_data(self) -> None:
        """Whether the method back-translates, and how many synthetic pairs it has."""
        sizes, self.auto_training = self.context.sizes, Settings()
        self.base_back_translates = any(
            model.schedule.back_translation.enabled for model in self.context.base.values()
        )
        if self.automatic and self.teachers and sizes.mono_target:
            self.auto_training["back_translation"] = {"enabled": True}
        self.back_translates = any(
            self._training(name)["back_translation"]["enabled"] for name in self.trained
        )
        if self.automatic and self.back_translates and not self.base_back_translates:
            self.auto_training = merged(self.auto_training, {"back_translation": {"tag": True}})
        pairs = sizes.mono_target if self.back_translates else 0
        if self.teachers:  # They label the bitext's sources too.
            pairs += sizes.train + min(sizes.mono_source, self.values.get("mono_lines", math.inf))
        self.synthetic_per_real = pairs / sizes.train
        self.much_synthetic = self.synthetic_per_real >= self.defaults.many_synthetic_pairs

    def _choose_labels(self) -> None:
        values, defaults = self.values, self.defaults
        is_rsl = self.has_committee and values["loss"] == "likelihood"
        self._decide("selector", defaults.plain_selector if is_rsl else "random")
        self._decide("beam", self.context.beam)
        if self.automatic and self.teachers and values["own_outputs"] != "reverse_kl":
            has_models = self.teachers == "own" or set(self.teachers) & set(self.models)
            if has_models and values["pseudo_labels"] == "beam":
                self._decide("selector", defaults.selector)
            if has_models and values["pseudo_labels"] == "restricted_sampling":
                self._choose_sampling()
            elif SELECTORS[values["selector"]].uses_scores:
                room = MOST_CANDIDATES // (len(self.teachers) if self.has_committee else 1)
                self._decide("top_k", min(values["beam"], defaults.most_ranks, room))
                if is_rsl:
                    self._decide("own_outputs", "imitate")
                    self._decide("ensemble_teachers", values["own_outputs"] == "imitate")
        # What `rounds` sets for all methods acts only on those that have a use for it.
        if not is_rsl:
            values["ensemble_teachers"] = False
        if not (self.teachers and SELECTORS[values["selector"]].uses_scores):
            values["scorers"] = []

    def _choose_sampling(self) -> None:
        """One model gets as many samples to choose from as a committee does."""
        teachers = len(self.teachers) if self.has_committee else 1
        self._decide("selector", "mbr")
        self._decide("top_k", math.ceil(self.defaults.samples / teachers))
        self._decide("closing_share", 0)  # The bitext would undo what the consensus has taught.
        if self.has_committee:
            self._decide("own_outputs", "imitate")

    def _choose_budget(self, matched: PlannedMethod | None) -> None:
        defaults, self.updates = self.defaults, dict[str, int]()
        if self.auto_budget and self.much_synthetic and not matched:
            growth = math.sqrt(1 + self.synthetic_per_real)
            updates = _rounded(self.base_updates * defaults.round_length * growth)
            self.updates = dict.fromkeys(self.trained, updates)
            if self.new:  # It makes up for the base training that it never had.
                self.updates[self.new] += self.models[self.new].schedule.max_updates
        if not (self.teachers and self.back_translates):
            self.values["teacher_updates"] = 0
        elif matched:
            tuned = [model.schedule.max_updates for model in matched.tuned_teachers.values()]
            self._decide("teacher_updates", max(tuned, default=0))
        elif self.automatic and not self.base_back_translates:
            usual = self.base_updates * defaults.teacher_length
            self._decide("teacher_updates", _rounded(min(usual, self._round_updates())))
        if not (self.teachers and self.back_translates and self.context.rounds > 1):
            self.values["reverse_updates"] = 0
        elif self.automatic:
            usual = self.context.reverse.schedule.max_updates * defaults.teacher_length
            self._decide("reverse_updates", _rounded(min(usual, self._round_updates())))
        if matched:
            self.updates = {name: self._matching_updates(name, matched) for name in self.trained}

    def _matching_updates(self, name: str, matched: PlannedMethod) -> int:
        """The updates of a round with which this model ends with as many as in `matched`."""

        def total(other: str) -> int:
            rounds = matched.models[other].schedule.max_updates * self.context.rounds
            before = matched.tuned_teachers.get(other)
            return rounds + (before.schedule.max_updates if before else 0)

        wanted = total(name) if name in matched.models else max(map(total, matched.models))
        before = self.values["teacher_updates"] if name in self._first_tuned() else 0
        return max(math.ceil((wanted - before) / self.context.rounds), 1)

    def _choose_mixing(self) -> None:
        fewest, updates = self.defaults.fewest_real_pairs, self._round_updates()
        if self.automatic and self.synthetic_per_real * fewest > 1:
            self._decide("real_per_pseudo", fewest)
        is_long = self.synthetic_per_real and updates > self.base_updates
        if self.automatic and is_long and self.values["closing_share"]:
            # The closing phase stays as long as in a round of the base training's length.
            share = self.defaults.keys["rounds"]["closing_share"] * self.base_updates / updates
            self._decide("closing_share", float(f"{share:.2g}"))

    def _round_updates(self) -> int:
        given = self.values["training"].get("max_updates")
        return statistics.median_high(
            given or self.updates.get(name) or self.models[name].schedule.max_updates
            for name in self.trained
        )

    def _first_tuned(self) -> list[str]:
        """The base models that get `teacher_updates` before the first round."""
        if not self.values["teacher_updates"]:
            return []
        if self.teachers == "own" and self.new:  # The best of them teaches the new student.
            return list(self.context.base)
        teachers = self.teachers if self.has_committee else []
        return [name for name in self.context.base if name in self.trained or name in teachers]

    def _training(self, name: str, *automatic: Settings, as_teacher: bool = False) -> Settings:
        from_scratch = name == self.new or (self.values["from_scratch"] and not as_teacher)
        base = inherited(self.models[name], from_scratch, self.defaults)
        return merged(base, self.auto_training, *automatic, self.values["training"])

    def _against_overfitting(self, name: str, updates: int) -> Settings:
        """The automatic dropout and weight decay, and whether R-Drop goes on."""
        base, found = self.models[name], Settings()
        term = base.schedule.consistency
        has_r_drop = term.enabled and term.augmentation == "none"
        if has_r_drop and self.much_synthetic:  # That text does as much, at half the cost.
            found["consistency"] = {"enabled": False}
        if base.schedule.optimizer == "muon" and self.much_synthetic:
            found["weight_decay"] = base.schedule.weight_decay * self.defaults.synthetic_decay
        ends_r_drop = has_r_drop and not self._training(name, found)["consistency"]["enabled"]
        # A dropout that was chosen for the model stays, unless it was chosen for R-Drop.
        usual = None, base.architecture.preset()["dropout"]
        if ends_r_drop or base.schedule.dropout in usual:
            size, dropout = self.defaults.sizes[base.architecture.size], None
            if self.much_synthetic:
                dropout = size.dropout_with_synthetic_text
            elif not self.synthetic_per_real and updates > base.schedule.max_updates:
                dropout = size.dropout_on_bitext_alone
            found |= {"dropout": dropout} if dropout else {}
        return found if self.automatic else {}

    def _student(self, name: str) -> PlannedModel:
        values = self.values
        budget = {"max_updates": self.updates[name]} if name in self.updates else {}
        updates = self._training(name, budget)["max_updates"]
        settings = self._training(name, budget, self._against_overfitting(name, updates))
        first = self._first_phase(settings, pseudo_labels=bool(self.teachers))
        closing = 0 if values["from_scratch"] else values["closing_share"]
        return replace(
            self.models[name],
            start="new" if values["from_scratch"] else "previous",
            phases=with_closing(first, closing, self.defaults),
        )

    def _tuned_teacher(self, name: str) -> PlannedModel:
        updates = self.values["teacher_updates"]
        settings = self._training(name, self._against_overfitting(name, updates), as_teacher=True)
        first = self._first_phase(without_warmup(settings) | {"max_updates": updates}, False)
        phases = with_closing(first, self.defaults.teachers_closing_share, self.defaults)
        return replace(self.models[name], start="previous", phases=phases)

    def _tuned_reverse(self) -> PlannedModel | None:
        """To the reverse model, the forward labels are back-translations."""
        if not (updates := self.values["reverse_updates"]):
            return None
        base, tagged = self.context.reverse, {"enabled": True, "tag": True}
        changes = {"max_updates": updates, "back_translation": tagged}
        settings = merged(inherited(base, False, self.defaults), changes)
        phases = with_closing(
            self._first_phase(settings, False), self.defaults.teachers_closing_share, self.defaults
        )
        return replace(base, start="previous", phases=phases)

    def _first_phase(self, settings: Settings, pseudo_labels: bool) -> Phase:
        schedule = schedule_of(self.defaults, settings)
        ratio = self.values.get("real_per_pseudo")
        return Phase(schedule, schedule.max_updates, pseudo_labels, ratio)


def new_student_name(model: Model) -> str:
    """Return the name of a student that is no base model, such as `transformer_tiny_r2l`."""
    name = model.arch.removeprefix("rsl_")
    return name if model.direction == "l2r" else f"{name}_r2l"


def _rounded(updates: float) -> int:
    """To two digits, so that a few more lines of text change nothing."""
    return math.ceil(float(f"{updates:.2g}"))
