"""The rules that join several parts of an experiment file."""

from collections.abc import Iterator
from typing import Any

from rsl_fairseq.experiment.config.rounds import KINDS
from rsl_fairseq.text.language.codes import primary

# These are the names of other things in a run folder.
RUN_ENTRIES = (
    *("base", "best", "data", "logs", "reverse"),
    *("config.yaml", "environment.json", "results.json", "report.html"),
)
_ROUND_ENTRIES = ("pseudo", "scores", "test")


def problems(experiment: Any) -> Iterator[str]:
    """Lazily, since the later rules presume that the earlier ones hold."""
    for rules in (_names, _imports, _trainings, _methods):
        yield from rules(experiment)


def _names(experiment: Any) -> Iterator[str]:
    models, ensembles = experiment.models, experiment.evaluation.ensembles
    for section, names in {"models": models, "evaluation.ensembles": ensembles}.items():
        for name in names:
            taken = name in _ROUND_ENTRIES or name.endswith(".last")
            if taken or (names is ensembles and name in models):
                yield f"{section}.{name}: a run folder uses that name; choose another"
    lists = {f"evaluation.ensembles.{name}": members for name, members in ensembles.items()}
    for name, method in experiment.methods.items():
        if name in RUN_ENTRIES:
            yield f"methods.{name}: a run folder uses that name; choose another"
        if experiment.kind_name(name) not in KINDS:
            yield f"methods.{name}: name it, or give it a kind, among {', '.join(KINDS)}"
        lists |= {f"methods.{name}.{key}": getattr(method, key) for key in ("models", "teachers")}
    for place, names in lists.items():
        yield from (
            f"{place}: {name} is not among the models" for name in names if name not in models
        )


def _imports(experiment: Any) -> Iterator[str]:
    for name, model in experiment.models.items():
        if model.checkpoint and not experiment.text.existing:
            yield f"models.{name}.checkpoint: give its dictionaries and subwords in text.existing"
        if model.checkpoint and ("transformer" not in model.arch or model.direction != "l2r"):
            yield f"models.{name}.checkpoint: only a left-to-right rsl_transformer can have one"
    if experiment.reverse_model and experiment.reverse_model.checkpoint:
        yield "reverse_model.checkpoint: the reverse model is always trained by the run"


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
        whose, tuning = experiment.kind(name).teachers, experiment.tuning(name)
        if method.teachers and whose in ("none", "own"):
            yield f"methods.{name}.teachers: this kind of method has no other teachers"
        if whose == "all" and len(experiment.models) < 2:
            yield (
                f"methods.{name}: RSL needs at least two models. Add one, leave this method out of"
                " `methods`, or set rounds.count to 0"
            )
        beam = tuning.beam or experiment.decoding.beam
        if whose != "none" and tuning.pseudo_labels == "beam" and tuning.top_k > beam:
            yield f"methods.{name}: top_k ({tuning.top_k}) is above the beam ({beam})"
        for student in experiment.students(name) if whose in ("all", "direction") else ():
            teachers, own = experiment.teachers(name, student), tuning.own_outputs
            if whose == "direction" and not teachers:
                yield f"methods.{name}: no teacher has the direction of {student}"
            if (
                whose == "direction"
                and experiment.tuning_schedule(name, student).consistency.enabled
            ):
                yield f"methods.{name}: ML-NMT has no consistency term; set it to false here"
            if whose == "all" and own != "imitate" and teachers == [student]:
                yield f"methods.{name}: with own_outputs {own}, {student} needs another teacher"
            if whose == "all" and own != "imitate" and tuning.top_k > 1:
                yield f"methods.{name}: top_k above 1 needs own_outputs: imitate"
