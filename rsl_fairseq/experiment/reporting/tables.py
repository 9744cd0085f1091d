"""The tables of a run, as text cells, and their Markdown and LaTeX."""

from pathlib import Path
from typing import Any, NamedTuple

from tabulate import tabulate

from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.storage import read_json

Results = dict[str, Any]
FATES = {
    "empty": "empty",
    "held_out": "in dev or test",
    "duplicate": "duplicates",
    "too_long": "too long",
    "ratio": "unequal lengths",
    "looping": "looping",
    "copied": "copied from the source",
    "length_ratio": "unequal lengths",
    "similarity": "not similar",
}


class Table(NamedTuple):
    title: str
    headers: list[str]
    rows: list[list[str]]
    words: int  # So many columns are words, and the rest numbers.
    notes: list[str]

    def render(self, style: str) -> str:
        """`style` is markdown or latex."""
        alignment = ["left"] * self.words + ["right"] * (len(self.headers) - self.words)
        kind, mark = {"markdown": ("pipe", ""), "latex": ("latex_booktabs", "% ")}[style]
        body = tabulate(self.rows, self.headers, kind, disable_numparse=True, colalign=alignment)
        notes = "\n".join(mark + note for note in self.notes)
        return "\n\n".join(filter(None, [f"{mark or '## '}{self.title}", body, notes]))


def all_tables(run: RunFolder, results: Results) -> list[Table]:
    tables = scores_table(results), controls_table(results), removals_table(run)
    return [table for table in tables if table.rows]


def identity(entry: dict[str, Any]) -> tuple[str, int, str]:
    return entry["method"], entry["round"], entry["model"]


def scores_table(results: Results) -> Table:
    scores, first = results["scores"], results["scores"][0]
    sets = list(dict.fromkeys(score["set"] for score in scores))
    columns = {"bleu": "BLEU", "chrf": "chrF"}
    notes = ["`*` marks the best model on dev."]
    for name in sets:
        own = next(score for score in scores if score["set"] == name)
        notes.append(f"{name}: BLEU `{own['signature']}`, chrF `{own['chrf_signature']}`")
    if "uncased_tokenized_bleu" in first:
        columns["uncased_tokenized_bleu"] = "uncased tokenized BLEU"
        notes.append(f"Uncased tokenized BLEU: `{first['uncased_tokenized_signature']}`")
    costs = {identity(entry): entry for entry in results["costs"]}
    units = [x for x in ("core", "gpu") if any(cost[f"{x}_hours"] for cost in costs.values())]
    if units:
        notes.append("Hours are those beyond the base models. Shared work counts for each row.")
    found = {(identity(score), score["set"]): score for score in scores}
    rows = []
    for system in dict.fromkeys(map(identity, scores)):
        row = [system[0], str(system[1]), system[2] + " *" * (system == identity(results["best"]))]
        row += [f"{found[system, name][key]:.2f}" for name in sets for key in columns]
        rows.append(
            row + [f"{costs[system][f'{x}_hours']:.2f}" if system in costs else "" for x in units]
        )
    headers = ["method", "round", "model"]
    headers += [f"{name} {title}" for name in sets for title in columns.values()]
    headers += [f"{unit.replace('gpu', 'GPU')}-hours" for unit in units]
    return Table("Scores", headers, rows, 3, notes)


def controls_table(results: Results) -> Table:
    sets = list(dict.fromkeys(score["set"] for score in results["scores"]))
    order = list(dict.fromkeys(map(identity, results["scores"])))
    found = {(identity(x), x["control"], x["set"]): x for x in results["comparisons"]}
    rows = []
    pairs = dict.fromkeys(key[:2] for key in found)
    for system, control in sorted(pairs, key=lambda pair: order.index(pair[0])):
        entries = (found[system, control, name] for name in sets)
        cells = (text for x in entries for text in (f"{x['gain']:+.2f}", f"{x['p_value']:.3f}"))
        rows.append([*map(str, system), control, *cells])
    headers = ["method", "round", "model", "over"]
    headers += [title for name in sets for title in (f"{name} BLEU", "p")]
    note = "p is by paired bootstrap, with 1,000 samples. It does not cover the choice of seed."
    return Table("Gains", headers, rows, 4, [note])


def counted(run: RunFolder) -> dict[str, dict[str, Any]]:
    """What each step that filters has noted, by the step's name."""
    files = {step.name: run.path / layout.counts_file(Path(step.name)) for step in run.plan()}
    return {name: read_json(file) for name, file in files.items() if file.exists()}


def removals_table(run: RunFolder) -> Table:
    rows = []
    for name, noted in counted(run).items():
        counts = noted["counts"]
        if removed := [f"{counts[x]:,} {words}" for x, words in FATES.items() if counts.get(x)]:
            rows.append([name, ", ".join(removed), f"{counts['kept']:,}"])
    note = "`data/valid` only gives the logged loss. Dev and test are scored with every line."
    notes = [note] * any(row[0] == "data/valid" for row in rows)
    return Table("Lines left out", ["step", "left out", "kept"], rows, 2, notes)
