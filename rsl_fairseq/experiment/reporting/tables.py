"""The tables of a run, as text cells, and their Markdown and LaTeX."""

from collections.abc import Sequence
from pathlib import Path
from statistics import stdev
from typing import Any, NamedTuple

from tabulate import tabulate

from rsl_fairseq.experiment.config.evaluation import METRIC_TITLES
from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.reporting.stored_results import Results, has_outdated_p_values
from rsl_fairseq.experiment.reporting.systems import Entry, by_identity, identity, mean
from rsl_fairseq.storage import read_json
from rsl_fairseq.text.removals import REASONS

OUTCOMES = {
    "empty": "empty",
    "held_out": "in dev or test",
    "in_training": "in the training text",
    "duplicate": "duplicates",
    "too_long": "too long",
    "ratio": "unequal lengths",
    "cut": "cut at the length limit",
    "looping": "looping",
    "copied": "copied from the source",
    "length_ratio": "unequal lengths",
    "similarity": "not similar",
} | {reason: words for reason, (words, _) in REASONS.items()}
P_VALUE_NOTE = (
    "p is two-sided, by paired approximate randomization of the sentences. With one seed on each"
    " side, it compares two models, and cannot tell a better method from a lucky seed. A score with"
    " ± has several seeds, and its p also covers their spread; a side with one seed is then assumed"
    " to vary as much. p never covers the luck of base models and pseudo-labels that seeds share."
)
_OUTDATED_P_VALUES = (
    "These p-values are from an earlier release's bootstrap, which finds too many gains"
    " significant. For valid ones, delete results.json and repeat `rsl run`. Nothing retrains."
)


class Table(NamedTuple):
    title: str
    headers: list[str]
    rows: list[list[str]]
    words: int  # The number of text columns. They come first, and the others hold numbers.
    notes: list[str]

    def render(self, style: str) -> str:
        """Return the table as text, in the `style` markdown or latex."""
        alignment = ["left"] * self.words + ["right"] * (len(self.headers) - self.words)
        kind, mark = {"markdown": ("pipe", ""), "latex": ("latex_booktabs", "% ")}[style]
        body = tabulate(self.rows, self.headers, kind, disable_numparse=True, colalign=alignment)
        notes = "\n".join(mark + note for note in self.notes)
        return "\n\n".join(filter(None, [f"{mark or '## '}{self.title}", body, notes]))


_COLUMNS = {"bleu": "BLEU", "chrf": "chrF", "chrf_pp": "chrF++"}


def all_tables(run: RunFolder, results: Results) -> list[Table]:
    """Return the tables of `rsl report`, except those that have no rows."""
    tables = scores_table(results), controls_table(results), labels_table(results["labels"])
    return [table for table in (*tables, reverse_table(results), removals_table(run)) if table.rows]


def scores_table(results: Results) -> Table:
    """Return each system's scores on each set, and what it cost."""
    scores, first = results["scores"], results["scores"][0]
    sets = {name: by_identity(scores, name) for name in dict.fromkeys(x["set"] for x in scores)}
    columns = {key: title for key, title in _COLUMNS.items() if key in first}
    notes = ["`*` marks the best model on dev."]
    if (seeds := max(map(len, sets["dev"].values()))) > 1:
        notes.append(
            f"A score with ± is the mean of up to {seeds} seeds, and their standard deviation."
        )
    notes += [f"{name}: {signatures(next(iter(each.values()))[0])}" for name, each in sets.items()]
    if "uncased_tokenized_bleu" in first:
        columns["uncased_tokenized_bleu"] = "uncased tokenized BLEU"
        notes.append(f"Uncased tokenized BLEU: `{first['uncased_tokenized_signature']}`")
    costs = {identity(entry): entry for entry in reversed(results["costs"])}
    units = [x for x in ("core", "gpu") if any(cost[f"{x}_hours"] for cost in costs.values())]
    if units:
        notes.append(
            "Hours are one seed's, beyond the base models. Shared work counts for each row."
        )
    rows = []
    for system in dict.fromkeys(map(identity, scores)):
        method, number, model = system
        row = [method, str(number), f"{model} *" if system == identity(results["best"]) else model]
        row += [spread(each.get(system, []), key) for each in sets.values() for key in columns]
        rows.append(
            row + [f"{costs[system][f'{x}_hours']:.2f}" if system in costs else "" for x in units]
        )
    headers = ["method", "round", "model"]
    headers += [f"{name} {title}" for name in sets for title in columns.values()]
    headers += [f"{unit.replace('gpu', 'GPU')}-hours" for unit in units]
    return Table("Scores", headers, rows, 3, notes)


def controls_table(results: Results) -> Table:
    """Return each tuned system's gain over each of its controls, with its significance."""
    sets = list(dict.fromkeys(score["set"] for score in results["scores"]))
    order = list(dict.fromkeys(map(identity, results["scores"])))
    found: dict[tuple[Any, str], dict[str, list[str]]] = {}
    for each in results["comparisons"]:
        rival = each["control"]
        if each["control_round"] not in (0, each["round"]):
            rival += f" round {each['control_round']}"
        if each["control_model"] != each["model"]:
            rival += f" {each['control_model']}"
        cells = [f"{each['gain']:+.2f}", f"{each['p_value']:.3f}"]
        found.setdefault((identity(each), rival), {})[each["set"]] = cells
    rows = []
    for system, rival in sorted(found, key=lambda pair: order.index(pair[0])):
        cells = [x for name in sets for x in found[system, rival].get(name, ["", ""])]
        rows.append([*map(str, system), rival, *cells])
    headers = ["method", "round", "model", "over"]
    headers += [x for name in sets for x in (f"{name} {METRIC_TITLES[results['metric']]}", "p")]
    note = _OUTDATED_P_VALUES if has_outdated_p_values(results) else P_VALUE_NOTE
    return Table("Gains", headers, rows, 4, [note])


def labels_table(entries: Sequence[Entry]) -> Table:
    """Return the dev scores of each method's pseudo-labels, and of each teacher's first choices."""
    rows = []
    for entry in entries:
        chosen = {f"selected by {entry['selector']}": entry["labels"]}
        for name, score in (chosen | entry["teachers"]).items():
            cells = (f"{score[key]:.2f}" for key in (*_COLUMNS, "length_ratio"))
            rows.append([entry["method"], str(entry["round"]), name, *cells])
    headers = ["method", "round", "translations", *_COLUMNS.values(), "length ratio"]
    notes = ["A selector that is fitted on dev is cross-validated here, in five folds."]
    notes += [signatures(entry["labels"]) for entry in entries[:1]]
    return Table("Pseudo-labels on dev", headers, rows, 3, notes)


def reverse_table(results: Results) -> Table:
    """Return the scores of the model that back-translates, if the run has one."""
    scores = results.get("reverse", [])
    rows = [[each["set"], *(f"{each[key]:.2f}" for key in _COLUMNS)] for each in scores]
    notes = [f"It is the model folder `{layout.REVERSE}`, and has seen no monolingual text."]
    notes += ["`rsl init --from RUN/reverse` writes the config of a run for its direction."]
    notes += map(signatures, scores[:1])
    return Table("The other direction", ["set", *_COLUMNS.values()], rows, 1, notes)


def spread(seeds: Sequence[Entry], key: str) -> str:
    """Return the mean of a score over seeds, with its standard deviation if there are several."""
    deviation = f" ± {stdev(x[key] for x in seeds):.2f}" if len(seeds) > 1 else ""
    return f"{mean(seeds, key):.2f}{deviation}" if seeds else ""


def signatures(score: Entry) -> str:
    """Return sacreBLEU's signature of each metric in a stored score."""
    names = {"BLEU": "signature", "chrF": "chrf_signature", "chrF++": "chrf_pp_signature"}
    return ", ".join(f"{title} `{score[key]}`" for title, key in names.items() if key in score)


def counted(run: RunFolder) -> dict[str, dict[str, Any]]:
    """Return what each step that filters has noted, by the step's name."""
    files = {step.name: run.path / layout.counts_file(Path(step.name)) for step in run.plan()}
    return {name: read_json(file) for name, file in files.items() if file.exists()}


def removals_table(run: RunFolder) -> Table:
    """Return how many lines each step has left out, and why."""
    rows = []
    for name, noted in counted(run).items():
        counts = noted["counts"]
        if removed := [f"{counts[x]:,} {words}" for x, words in OUTCOMES.items() if counts.get(x)]:
            rows.append([name, ", ".join(removed), f"{counts['kept']:,}"])
    note = "`data/valid` only gives the logged loss. Dev is scored with every line."
    notes = [note] if any(row[0] == "data/valid" for row in rows) else []
    return Table("Lines left out", ["step", "left out", "kept"], rows, 2, notes)
