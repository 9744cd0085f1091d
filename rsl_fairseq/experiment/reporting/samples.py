"""Sentences as the best model translated them before and after its rounds."""

from pathlib import Path
from typing import NamedTuple

from rsl_fairseq.experiment.config.evaluation import METRIC_KEYS
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.sets import read_set
from rsl_fairseq.experiment.reporting.stored_results import Results
from rsl_fairseq.experiment.reporting.systems import identity
from rsl_fairseq.text.readers.lines import read_lines


class Sample(NamedTuple):
    source: str
    reference: str
    before: str
    after: str


def changed_translations(run: Path, results: Results) -> list[Sample]:
    """Return the last set's sentences whose translation changed either way, or else all."""
    best, name = results["best"], results["scores"][-1]["set"]
    stored = {(identity(x), x["seed"]): Path(x["folder"]) for x in results["scores"]}
    base = {x["model"]: x for x in results["scores"] if x["set"] == "dev" and not x["round"]}
    models = (x for x in base.values() if x["role"] == "model")
    key = METRIC_KEYS[results["metric"]]
    # A new student has no base model of its own, so it is set against the best one.
    before = base.get(best["model"]) or max(models, key=lambda score: score[key])
    folders = Path(before["folder"]), stored[identity(best), best["seed"]]
    outputs = (read_lines(run / layout.translation_file(folder, name)) for folder in folders)
    rows = zip(read_set(name, run), *outputs, strict=True)
    samples = [Sample(row[0], row[1], before, after) for row, before, after in rows]
    return [sample for sample in samples if sample.before != sample.after] or samples
