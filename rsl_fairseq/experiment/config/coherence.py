"""The rules that join several parts of a config. Each raises `ValueError` at the first conflict."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from rsl_fairseq.experiment.config.config_file import Config
from rsl_fairseq.experiment.config.defaults import Defaults
from rsl_fairseq.experiment.config.experiment import Experiment, PlannedMethod, PlannedModel
from rsl_fairseq.experiment.config.methods import MOST_CANDIDATES, new_student_name
from rsl_fairseq.experiment.config.models import Model
from rsl_fairseq.experiment.config.rounds import Method
from rsl_fairseq.labels.scorers import SCORERS
from rsl_fairseq.labels.selectors import SELECTORS
from rsl_fairseq.text.language.codes import primary

# These are the names of other things in a run folder.
RUN_ENTRIES = (
    *("base", "best", "data", "logs", "reverse", "teachers", "outside", "outside_teachers"),
    *("config.yaml", "environment.json", "results.json", "report.html"),
)
_ROUND_ENTRIES = ("pseudo", "scores", "test", "l2r_ensemble", "r2l_ensemble")
_TAKEN = "a run folder uses that name; choose another"


def check_names(config: Config, methods: Mapping[str, Method], defaults: Defaults) -> None:
    """Check that each name is free, and that each one that is referred to exists."""
    for problem in _names(config, methods, defaults):
        raise ValueError(problem)


def check_plan(experiment: Experiment, config: Config, methods: Mapping[str, Method]) -> None:
    """Check that the plan can be carried out, and that each key of its config acts."""
    problems = [_imports(experiment, config), _trainings(experiment)]
    problems += [_method(experiment, each) for each in experiment.methods.values()]
    problems += [check(experiment, config, methods) for check in (_idle_keys, _idle_paraphrases)]
    for each in problems:
        for problem in each:
            raise ValueError(problem)


def _names(config: Config, methods: Mapping[str, Method], defaults: Defaults) -> Iterator[str]:
    models, ensembles, outside = config.models, config.evaluation.ensembles, config.outside_teachers
    sections: dict[str, Mapping[str, object]]
    sections = {"models": models, "evaluation.ensembles": ensembles, "outside_teachers": outside}
    for section, names in sections.items():
        for name in names:
            taken = name in _ROUND_ENTRIES or re.search(r"\.(last|seed_\d+)$", name)
            if taken or (names is not models and name in models):
                yield f"{section}.{name}: {_TAKEN}"
    references = [(f"evaluation.ensembles.{x}", y, list[str]()) for x, y in ensembles.items()]
    for name, method in methods.items():
        if name in RUN_ENTRIES:
            yield f"methods.{name}: {_TAKEN}"
        if (method.kind or name) not in defaults.kinds:
            yield f"methods.{name}: name it, or give it a kind, among {', '.join(defaults.kinds)}"
        if method.matches and method.matches not in methods:
            yield f"methods.{name}.matches: {method.matches} is not among the methods"
        if method.models and "students" in method.model_fields_set:
            yield f"methods.{name}: give `models` or `students`, not both"
        teachers = method.teachers if isinstance(method.teachers, list) else []
        references += [
            (f"methods.{name}.models", method.models, []),
            (f"methods.{name}.teachers", teachers, list(outside)),
        ]
    for place, level in [
        ("rounds", config.rounds),
        *((f"methods.{x}", y) for x, y in methods.items()),
    ]:
        references.append((f"{place}.scorers", level.scorers, ["reverse", *SCORERS]))
        if isinstance(level.students, Model):
            name = new_student_name(level.students)
            if any(name in names for names in sections.values()):
                yield f"{place}.students: that student is named {name}, so rename the other {name}"
    for place, wanted, others in references:
        for name in wanted:
            if name not in models and name not in others:
                yield f"{place}: {name} is not among the models"


def _imports(experiment: Experiment, config: Config) -> Iterator[str]:
    for name, model in experiment.models.items():
        if model.checkpoint and not (experiment.text.existing or experiment.text_folder):
            yield (
                f"models.{name}.checkpoint: give its dictionaries and subwords in text.existing,"
                " or its data-bin as data.bin. For a model folder of ours, use `from` instead"
            )
    for pair in experiment.data.related_pairs:
        if {x.lower() for x in pair} <= {x.lower() for x in experiment.pair} or pair[0] == pair[1]:
            yield f"data.related: {' and '.join(pair)} is no other pair. Put that in data.train"
        if pair[::-1] in experiment.data.related_pairs:
            yield f"data.related: give {' and '.join(pair)} in one direction only"
        if experiment.text_folder or experiment.text.existing or not experiment.text.joint:
            yield (
                "data.related needs a joint vocabulary that the run learns itself, so no"
                " text.existing, data.bin, `joint: false`, or `from` of the run's own pair"
            )
    if experiment.data.bin and experiment.text.size:
        yield "text.size: the run has the vocabulary of data.bin, and learns none; leave this out"
    if experiment.reverse_model.checkpoint:
        yield "reverse_model.checkpoint: the reverse model is trained by the run, or has `from`"
    if experiment.reverse_model.folder and not experiment.text_folder:
        yield "reverse_model.from: a base model must have `from` too, for the same text pipeline"
    for system, files in config.evaluation.systems.items():
        if set(files) - set(scored := experiment.scored_sets) or not files:
            yield f"evaluation.systems.{system}: give files for some of {', '.join(scored)}"


def _trainings(experiment: Experiment) -> Iterator[str]:
    text = experiment.text
    wordless = primary(experiment.pair[0]) == "zh" and text.source_tokenizer == "none"
    for place, model in experiment.trainings():
        schedule, term = model.schedule, model.schedule.consistency
        if schedule.tokens_per_update <= text.max_length:
            yield (
                f"{place}: tokens_per_update ({schedule.tokens_per_update}) must be above"
                f" text.max_length ({text.max_length}), or long pairs would fit no batch"
            )
        if schedule.schedule == "linear" and schedule.warmup_updates >= schedule.max_updates:
            yield (
                f"{place}: warmup_updates ({schedule.warmup_updates}) must be below max_updates"
                f" ({schedule.max_updates})"
            )
        if schedule.back_translation.enabled and not experiment.data.mono_target:
            yield f"{place}: back-translation needs data.mono_target"
        if schedule.span_share and not experiment.placeholders:
            yield f"{place}: span_share needs placeholders, which this run's vocabulary lacks"
        if term.enabled and not term.stored and term.augmentation != "none" and wordless:
            yield f"{place}: {term.augmentation} needs words; set text.source_tokenizer to jieba"
    if all(model.schedule.consistency.needs_base_model for model in experiment.models.values()):
        yield (
            "training.consistency: a round trip needs a `forward` model, or one base model that is"
            " trained without it. A method with `from_scratch` can use any base model"
        )


def _method(experiment: Experiment, method: PlannedMethod) -> Iterator[str]:
    place, search = f"methods.{method.name}", method.search
    if method.teachers and search.kind == "beam" and search.top_k > search.beam:
        yield f"{place}: top_k ({search.top_k}) is above the beam ({search.beam})"
    if method.reverse_kl.form == "tokens" and method.reverse_kl.clip != 1:
        yield f"{place}.reverse_kl: `clip` needs `form: robust`"
    distils = method.loss == "distillation"
    if distils and not method.has_committee:
        yield f"{place}: the loss `distillation` needs other models as `teachers`"
    if not method.has_committee:
        return
    models = {**experiment.models, **method.models}
    if not distils and len([*models, *experiment.outside_teachers]) < 2:
        yield (
            f"{place}: RSL needs at least two models. Add one, leave this method out of"
            " `methods`, or set rounds.count to 0"
        )
    eq_4 = not distils and method.own_outputs == "reverse_kl"
    outside = [name for name in method.teachers if name not in models]
    if outside and (eq_4 or distils):
        yield (
            f"{place}: its loss needs each teacher's probabilities, which {outside[0]} does not"
            " give. List the models under this method's `teachers`"
        )
    if eq_4 and search.top_k > 1:
        yield f"{place}: with own_outputs reverse_kl, top_k must be 1"
    if eq_4 and method.ensemble_teachers:
        yield f"{place}: own_outputs reverse_kl cannot be used with ensemble_teachers"
    if len(method.teachers) * search.top_k > MOST_CANDIDATES:
        yield f"{place}: teachers times top_k may be at most {MOST_CANDIDATES}"
    for name, student in method.models.items():
        directions = {x.direction for y, x in experiment.models.items() if y in method.teachers}
        if distils and student.direction not in directions:
            yield f"{place}: no teacher has the direction of {name}"
        if distils and student.schedule.consistency.enabled:
            yield f"{place}: ML-NMT has no consistency term; set it to false here"
        if not distils and method.own_outputs != "imitate" and method.teachers == [name]:
            yield f"{place}: with own_outputs {method.own_outputs}, {name} needs another teacher"


def _idle_keys(
    experiment: Experiment, config: Config, methods: Mapping[str, Method]
) -> Iterator[str]:
    planned = experiment.methods
    needs = "this needs a method with both teachers and back-translation, such as bt_rsl"
    for name, method in planned.items():
        given = methods[name]
        if given.scorers and not SELECTORS[method.selector].uses_scores:
            yield f"methods.{name}.scorers: the selector {method.selector} uses no scores"
        if given.teacher_updates and not method.tuned_teachers:
            yield f"methods.{name}.teacher_updates: {needs}"
        if given.reverse_updates and not method.reverse_model:
            yield f"methods.{name}.reverse_updates: {needs}, and several rounds"
        if given.ensemble_teachers and not method.ensemble_teachers:
            yield f"methods.{name}.ensemble_teachers: only the kinds of RSL have this key"
    if config.rounds.teacher_updates and not any(x.tuned_teachers for x in planned.values()):
        yield f"rounds.teacher_updates: {needs}"
    if config.rounds.reverse_updates and not any(x.reverse_model for x in planned.values()):
        yield f"rounds.reverse_updates: {needs}, and several rounds"
    for name in experiment.outside_teachers:
        if not any(x.has_committee and name in x.teachers for x in planned.values()):
            yield (
                f"outside_teachers.{name}: no method has it among its `teachers`. Add such a"
                " method, for example `rsl`, or leave this teacher out"
            )


def _idle_paraphrases(
    experiment: Experiment, config: Config, methods: Mapping[str, Method]
) -> Iterator[str]:
    """Keys for paraphrases may be meant for another level, but one level must name their kind."""
    trainings: list[tuple[str, PlannedModel, list[Any]]]
    trainings = [(name, model, []) for name, model in experiment.models.items()]
    for method in experiment.methods.values():
        levels: list[Any] = [config.rounds, methods[method.name]]
        trainings += [(name, model, levels) for name, model in method.models.items()]
    for name, model, levels in trainings:
        term, levels = (
            model.schedule.consistency,
            [config, config.models.get(name, config), *levels],
        )
        named = any("augmentation" in x.training.consistency.model_fields_set for x in levels)
        keys = term.paraphrase_keys if term.enabled and term.augmentation == "none" else []
        if keys and (term.supervised or not named):
            yield (
                f"training.consistency: `{keys[0]}` needs an `augmentation`, such as round_trip or"
                " swap. Without one there are no paraphrases"
            )
