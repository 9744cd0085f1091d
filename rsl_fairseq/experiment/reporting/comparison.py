"""The kept models of several runs, side by side."""

from collections.abc import Sequence
from pathlib import Path

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.evaluation import METRIC_KEYS, METRIC_TITLES
from rsl_fairseq.experiment.config.loading import read_yaml
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.sets import read_set
from rsl_fairseq.experiment.reporting.stored_results import Results
from rsl_fairseq.experiment.reporting.systems import by_identity, identity, mean
from rsl_fairseq.experiment.reporting.tables import P_VALUE_NOTE, Table, signatures, spread
from rsl_fairseq.inference.metrics import Scorer
from rsl_fairseq.inference.model_folder import DecodingSettings
from rsl_fairseq.inference.significance import p_value
from rsl_fairseq.storage import checksum
from rsl_fairseq.text.readers.lines import read_lines
from rsl_fairseq.text.text_pipeline import TextSettings

Rows = list[list[str]]


def runs_table(runs: Sequence[tuple[Path, Results]]) -> Table:
    """Return each run's kept model on each of the first run's sets, with its gain over the first.

    Sets are matched by their text, not their names, and all are scored as the first run scores.
    """
    first, results = runs[0]
    language, metric = TextSettings.load(first / layout.DATA).target, results["metric"]
    tokenizer = (read_yaml(first / layout.CONFIG).get("evaluation") or {}).get("bleu_tokenizer")
    key, title = METRIC_KEYS[metric], METRIC_TITLES[metric]
    rows = [[str(run), _description(run, its)] for run, its in runs]
    headers = ["run", "kept model"]
    notes = [
        "Gains are over the first run. An empty score is of a set that the run does not have.",
        P_VALUE_NOTE,
    ]
    weights = [checksum(_kept_folder(run, its) / layout.MODEL) for run, its in runs]
    for (run, _), digest in zip(runs[1:], weights[1:], strict=True):
        if digest == weights[0]:
            notes.insert(0, f"{run} has the same weights as {first}: only the search can differ.")
    for name, lines in _sets(first, results).items():
        scorer = Scorer([row[1:] for row in lines], language, tokenizer)
        outputs = [_translations(run, its, lines) for run, its in runs]
        scores = [[scorer.score(seed)._asdict() for seed in seeds] for seeds in outputs]
        for row, seeds, own in zip(rows, outputs, scores, strict=True):
            if seeds and row is not rows[0]:
                gain = mean(own, key) - mean(scores[0], key)
                p = p_value(scorer, metric, seeds, outputs[0])
                row += [spread(own, key), f"{gain:+.2f}", f"{p:.3f}"]
            else:
                row += [spread(own, key), "", ""]
        headers += [f"{name} {title}", "gain", "p"]
        notes.append(f"{name}: {signatures(scores[0][0])}")
    for label, _, *cells in rows:
        if not any(cells):
            raise UserError(
                f"{label} has no dev or test set with the same text as one of {first}'s."
            )
    return Table("Runs", headers, rows, 2, notes)


def _kept_folder(run: Path, results: Results) -> Path:
    kept = next(x for x in results["scores"] if results["best"].items() <= x.items())
    return run / str(kept["folder"])


def _description(run: Path, results: Results) -> str:
    method, number, model = identity(results["best"])
    search = DecodingSettings.load(_kept_folder(run, results))
    return f"{method} {number} {model}, beam {search.beam}, length penalty {search.length_penalty}"


def _sets(run: Path, results: Results) -> dict[str, Rows]:
    return {
        name: read_set(name, run) for name in dict.fromkeys(x["set"] for x in results["scores"])
    }


def _translations(run: Path, results: Results, lines: Rows) -> Rows:
    """Return each seed's translations by the kept model, if the run has a set with these lines."""
    name = next((name for name, own in _sets(run, results).items() if own == lines), "")
    seeds = by_identity(results["scores"], name).get(identity(results["best"]), [])
    files = (layout.translation_file(Path(seed["folder"]), name) for seed in seeds)
    return [list(read_lines(run / file)) for file in files]
