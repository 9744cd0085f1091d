"""The rules that join several parts of an experiment file."""

import re
from collections.abc import Iterator
from typing import Any

from rsl_fairseq.experiment.config.kinds import KINDS
from rsl_fairseq.labels.selectors import SELECTORS
from rsl_fairseq.text.language.codes import primary

# These are the names of other things in a run folder.
RUN_ENTRIES = (
    *("base", "best", "data", "logs", "reverse", "teachers", "outside", "outside_teachers"),
    *("config.yaml", "environment.json", "results.json", "report.html"),
)
_ROUND_ENTRIES = ("pseudo", "scores", "test", "l2r_ensemble", "r2l_ensemble")
MOST_CANDIDATES = 255


def problems(experiment: Any) -> Iterator[str]:
    """Yield each conflict between keys. Take only the first: later rules presume earlier ones."""
    for rules in (_names, _imports, _trainings, _methods, _students):
        yield from rules(experiment)


def _names(experiment: Any) -> Iterator[str]:
    models, ensembles = experiment.models, experiment.evaluation.ensembles
    outside = experiment.outside_teachers
    sections = {"models": models, "evaluation.ensembles": ensembles, "outside_teachers": outside}
    for section, names in sections.items():
        for name in names:
            taken = name in _ROUND_ENTRIES or re.search(r"\.(last|seed_\d+)$", name)
            if taken or (names is not models and name in models):
                yield f"{section}.{name}: a run folder uses that name; choose another"
    for system, files in experiment.evaluation.systems.items():
        if set(files) - set(scored := experiment.scored_sets) or not files:
            yield f"evaluation.systems.{system}: give files for some of {', '.join(scored)}"
    lists: dict[str, Any] = {f"evaluation.ensembles.{x}": (y, ()) for x, y in ensembles.items()}
    for name, method in experiment.methods.items():
        if name in RUN_ENTRIES:
            yield f"methods.{name}: a run folder uses that name; choose another"
        if experiment.kind_name(name) not in KINDS:
            yield f"methods.{name}: name it, or give it a kind, among {', '.join(KINDS)}"
        lists[f"methods.{name}.models"] = method.models, ()
        lists[f"methods.{name}.teachers"] = method.teachers, outside
        lists[f"methods.{name}.scorers"] = experiment.tuning(name).scorers, ["reverse"]
    for place, (names, others) in lists.items():
        for name in names:
            if name not in models and name not in others:
                yield f"{place}: {name} is not among the models"


def _imports(experiment: Any) -> Iterator[str]:
    for name, model in experiment.models.items():
        if model.checkpoint and not (experiment.text.existing or experiment.text_folder):
            yield (
                f"models.{name}.checkpoint: give its dictionaries and subwords in text.existing,"
                " or its data-bin as data.bin. For a model folder of ours, use `from` instead"
            )
    if experiment.data.bin and experiment.text.size:
        yield "text.size: the run has the vocabulary of data.bin, and learns none; leave this out"
    if experiment.reverse_model and experiment.reverse_model.checkpoint:
        yield "reverse_model.checkpoint: the reverse model is trained by the run, or has `from`"
    if experiment.reverse_model and experiment.reverse_model.folder and not experiment.text_folder:
        yield "reverse_model.from: a base model must have `from` too, for the same text pipeline"


def _trainings(experiment: Any) -> Iterator[str]:
    text, source = experiment.text, experiment.languages.source
    wordless = primary(source) == "zh" and text.source_tokenizer == "none"
    for place, _, schedule in experiment.trainings():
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
        term = schedule.consistency
        if term.enabled and not term.stored and term.augmentation != "none" and wordless:
            yield f"{place}: {term.augmentation} needs words; set text.source_tokenizer to jieba"
    terms = [experiment.schedule(name).consistency for name in experiment.models]
    if all(
        term.enabled and term.augmentation == "round_trip" and not term.forward for term in terms
    ):
        yield (
            "training.consistency: a round trip needs a `forward` model, or one base model that is"
            " trained without it. A method with `from_scratch` can use any base model"
        )


def _methods(experiment: Any) -> Iterator[str]:
    for name, method in experiment.methods.items() if experiment.rounds.count else ():
        kind, tuning = experiment.kind(name), experiment.tuning(name)
        if method.teachers and kind.teachers in ("none", "own"):
            yield f"methods.{name}.teachers: this kind of method has no other teachers"
        if kind.teachers == "all" and len([*experiment.models, *experiment.outside_teachers]) < 2:
            yield (
                f"methods.{name}: RSL needs at least two models. Add one, leave this method out of"
                " `methods`, or set rounds.count to 0"
            )
        beam = tuning.beam or experiment.decoding.beam
        if kind.teachers != "none" and tuning.pseudo_labels == "beam" and tuning.top_k > beam:
            yield f"methods.{name}: top_k ({tuning.top_k}) is above the beam ({beam})"
        eq_4 = kind.teachers == "all" and tuning.own_outputs == "reverse_kl"
        outside = [x for x in experiment.outside_teachers if x in (method.teachers or [x])]
        if outside and (eq_4 or kind.loss == "distillation"):
            yield (
                f"methods.{name}: its loss needs each teacher's probabilities, which {outside[0]}"
                " does not give. List the models under this method's `teachers`"
            )
        if eq_4 and tuning.top_k > 1:
            yield f"methods.{name}: with own_outputs reverse_kl, top_k must be 1"
        if eq_4 and tuning.ensemble_teachers:
            yield f"methods.{name}: own_outputs reverse_kl cannot be used with ensemble_teachers"
        if method.ensemble_teachers and kind.teachers != "all":
            yield f"methods.{name}.ensemble_teachers: only the kinds of RSL have this key"


def idle_settings(experiment: Any) -> Iterator[str]:
    """Yield each key that cannot act. That is known only once the automatic settings are in."""
    methods = experiment.methods if experiment.rounds.count else {}
    needs = "this needs a method with both teachers and back-translation, such as bt_rsl"
    for name, method in methods.items():
        if (
            method.scorers
            and not SELECTORS[selector := experiment.tuning(name).selector].uses_scores
        ):
            yield f"methods.{name}.scorers: the selector {selector} uses no scores"
        if method.teacher_updates and not experiment.teacher_updates(name):
            yield f"methods.{name}.teacher_updates: {needs}"
    if experiment.rounds.teacher_updates and not any(map(experiment.teacher_updates, methods)):
        yield f"rounds.teacher_updates: {needs}"


def _students(experiment: Any) -> Iterator[str]:
    for name in experiment.methods if experiment.rounds.count else ():
        kind, tuning = experiment.kind(name), experiment.tuning(name)
        for student in experiment.students(name):
            teachers, own = experiment.teachers(name, student), tuning.own_outputs
            if kind.teachers == "direction" and not teachers:
                yield f"methods.{name}: no teacher has the direction of {student}"
            consistency = experiment.tuning_schedule(name, student).consistency
            if kind.loss == "distillation" and consistency.enabled:
                yield f"methods.{name}: ML-NMT has no consistency term; set it to false here"
            if kind.teachers == "all" and own != "imitate" and teachers == [student]:
                yield f"methods.{name}: with own_outputs {own}, {student} needs another teacher"
            if len(teachers) * tuning.top_k > MOST_CANDIDATES:
                yield f"methods.{name}: teachers times top_k may be at most {MOST_CANDIDATES}"
