"""The last step of a run: `results.json` and `best/`."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.evaluation import METRIC_KEYS
from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.sets import read_set
from rsl_fairseq.experiment.planning.step import with_ancestors
from rsl_fairseq.experiment.reporting.stored_results import write_results
from rsl_fairseq.experiment.reporting.systems import (
    OUTSIDE,
    Entry,
    Identity,
    System,
    by_identity,
    identity,
    mean,
    strongest_controls,
)
from rsl_fairseq.inference.health import DIVERGED
from rsl_fairseq.inference.metrics import Scorer
from rsl_fairseq.inference.model_folder import DECODING, DecodingSettings, is_model_folder
from rsl_fairseq.inference.significance import p_value
from rsl_fairseq.storage import copy_file, read_json
from rsl_fairseq.text.loops import is_looping
from rsl_fairseq.text.readers.lines import read_lines
from rsl_fairseq.text.text_pipeline import TextSettings, text_files

Outputs = dict[Identity, list[list[str]]]  # each system's translations of one set, by seed


class Scoring(NamedTuple):
    metric: Any
    bleu_tokenizer: Any
    uncased_tokenized: bool


def publish_results(
    run: RunFolder,
    systems: Sequence[System],
    outside: Sequence[Sequence[str]],
    sets: Sequence[str],
    unscored: Sequence[str],
    scoring: Scoring,
    more: Entry,
) -> None:
    """Score every system on every set, of which dev is the first, and keep the best on dev.

    `outside` has a system's name and a set for each file of `evaluation.systems`. `more` has
    further keys for `results.json`.
    """
    language, key = TextSettings.load(run.path / layout.DATA).target, METRIC_KEYS[scoring.metric]
    scores, comparisons, copying = list[Entry](), list[Entry](), list[Entry]()
    for name in sets:
        rows = read_set(name, run.path)
        references = [row[1:] for row in rows]
        scorer, outputs = Scorer(references, language, scoring.bleu_tokenizer), Outputs()
        copying.append({"set": name} | scorer.score([row[0] for row in rows])._asdict())
        others = [_outside(system) for system, its_set in outside if its_set == name]
        for system in (*systems, *others):
            lines = list(read_lines(layout.translation_file(system.path(run.path), name)))
            outputs.setdefault(system.identity, []).append(lines)
            entry = system.entry | {"set": name} | scorer.score(lines)._asdict()
            entry["looping_share"] = sum(map(is_looping, lines, references)) / len(lines)
            entry |= scorer.uncased_tokenized(lines) if scoring.uncased_tokenized else {}
            scores.append(entry | _description(system, run.path))
        if name == "dev":
            best, diversity = _best(scores, key), _diversity(systems, outputs, language, scoring)
        groups = by_identity(scores, name)
        rivals = [*map(identity, strongest_controls(scores, best, name, key))]
        rivals += (each.identity for each in others)
        pairs = [*_usual_pairs(systems, outputs), *((identity(best), each) for each in rivals)]
        for ours, theirs in dict.fromkeys(pairs):
            entry = dict(zip(("method", "round", "model"), ours, strict=True)) | {"set": name}
            entry |= zip(("control", "control_round", "control_model"), theirs, strict=True)
            entry["gain"] = mean(groups[ours], key) - mean(groups[theirs], key)
            entry["p_value"] = p_value(scorer, scoring.metric, outputs[ours], outputs[theirs])
            comparisons.append(entry)
    kept = next(x for x in systems if (x.identity, x.seed) == (identity(best), best["seed"]))
    _keep(kept.path(run.path), run.path / layout.BEST)
    results: Entry = {"best": kept.entry, "metric": scoring.metric, "scores": scores}
    results |= {"comparisons": comparisons} | more
    results |= {"copying": copying, "diversity": diversity, "costs": _costs(run, systems)}
    files = (layout.translation_file(Path(kept.folder), name) for name in unscored)
    results["unscored"] = dict(zip(unscored, map(str, files), strict=True))
    results["ctranslate2"] = _best_for_ctranslate2(scores, systems, key)
    write_results(run.path, results)


def label_scores(run: Path, judged: Iterable[Entry]) -> list[Entry]:
    """Return the scores of labels on dev, for each method, round and file of `judged_labels`."""
    return [
        {"method": each["method"], "round": each["round"]} | read_json(run / each["file"])
        for each in judged
    ]


def reverse_scores(run: Path, sets: Iterable[str]) -> list[Entry]:
    """Return the reverse model's score on each set, whose sources are its references."""
    language, found = TextSettings.load(run / layout.DATA).source, []
    for name in sets:
        scorer = Scorer([row[:1] for row in read_set(name, run)], language)
        lines = list(read_lines(layout.translation_file(run / layout.REVERSE, name)))
        found.append({"set": name} | scorer.score(lines)._asdict())
    return found


def _outside(name: str) -> System:
    return System(OUTSIDE, 0, name, None, OUTSIDE, str(layout.OUTSIDE / name), 0, (), None, False)


def _description(system: System, run: Path) -> Entry:
    penalty, fault = None, ""
    if system.role != OUTSIDE:
        penalty = DecodingSettings.load(system.path(run)).length_penalty
        fault = (system.path(run) / layout.FAULT).read_text(encoding="utf-8").strip()
    found = {"role": system.role, "length_penalty": penalty, "updates": system.updates}
    return found | {"control": system.control, "fault": fault or None, "folder": system.folder}


def _best(scores: Sequence[Entry], key: str) -> Entry:
    """The best seed of the model whose seeds have the best mean on dev."""
    models = [x for x in scores if x["role"] == "model" and DIVERGED not in (x["fault"] or "")]
    if not models:
        raise UserError("Every model has diverged, so there is none to keep.")
    # If all have collapsed, as in a trial of a few updates, the verdict says so.
    usable = [score for score in models if not score["fault"]] or models
    seeds = max(by_identity(usable, "dev").values(), key=lambda group: mean(group, key))
    return max(seeds, key=lambda score: score[key])


def _best_for_ctranslate2(
    scores: Sequence[Entry], systems: Sequence[System], key: str
) -> Entry | None:
    able = {each.identity for each in systems if each.ctranslate2 and each.role == "model"}
    usable = [x for x in scores if identity(x) in able and not x["fault"]]
    if not usable:
        return None
    best = _best(usable, key)
    return {name: best[name] for name in systems[0].entry}


def _keep(model: Path, best: Path) -> None:
    """File by file, since the user may have put others there, such as a model card or an export."""

    def names(folder: Path) -> set[str]:
        text = TextSettings.load(folder)
        return {
            layout.MODEL,
            DECODING,
            *(x.name for x in text_files(folder, text.source, text.target)),
        }

    try:
        outdated = names(best) - names(model) if is_model_folder(best) else set()
    except ValueError:  # Its text.json is damaged.
        outdated = set()
    for name in outdated | {DECODING}:  # Without that, half a replacement is no model folder.
        (best / name).unlink(missing_ok=True)
    for name in sorted(names(model), key=DECODING.__eq__):
        copy_file(model / name, best / name)


def _usual_pairs(
    systems: Sequence[System], outputs: Outputs
) -> Iterator[tuple[Identity, Identity]]:
    """Each tuned system with its base model, and with each of its controls in the same round."""
    for system in systems:
        rivals = [("base", 0), *((method, system.round) for method in system.controls)]
        for rival in ((*each, system.model) for each in rivals if system.round):
            if rival in outputs:
                yield system.identity, rival


def _diversity(
    systems: Sequence[System], outputs: Outputs, language: str, scoring: Scoring
) -> list[Entry]:
    """For each round, `bleu[i][j]` scores model j's output with model i's as the reference."""
    models, found = dict.fromkeys(x.identity for x in systems if x.role == "model"), []
    for (method, number), each in groupby(models, lambda system: system[:2]):
        if len(group := list(each)) > 1:
            texts = [outputs[system][0] for system in group]
            scorers = (
                Scorer([[x] for x in lines], language, scoring.bleu_tokenizer) for lines in texts
            )
            matrix = [list(map(scorer.bleu, texts)) for scorer in scorers]
            names = [system[2] for system in group]
            found.append({"method": method, "round": number, "models": names, "bleu": matrix})
    return found


def _costs(run: RunFolder, systems: Sequence[System]) -> list[Entry]:
    """What each system took, beyond the data and, after round 0, the base models.

    Work that several systems share, such as an E-step, counts in full for each.
    """
    statuses, found = run.survey(plan := run.plan()), []
    for system in systems:
        given = ("prepare", "base") if system.round else ("prepare",)
        shared = with_ancestors(plan, (step.name for step in plan if step.stage in given))
        names = with_ancestors(plan, [f"{system.folder}/calibrate"]) - shared
        own = [statuses[name].usage for name in names]
        if all("core_seconds" in usage for usage in own):
            seconds = {unit: sum(x[f"{unit}_seconds"] for x in own) for unit in ("core", "gpu")}
            found.append(system.entry | {f"{x}_hours": y / 3600 for x, y in seconds.items()})
    return found
