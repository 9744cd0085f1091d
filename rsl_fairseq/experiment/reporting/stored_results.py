"""Reading `results.json`, of this release or of release 1."""

from pathlib import Path
from typing import Any

from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.storage import read_json

Results = dict[str, Any]


def read_results(run: Path) -> Results:
    """Return a run's results. Keys that release 1 did not write are derived from those it did."""
    results = read_json(run / layout.RESULTS)
    if "metric" in results:
        return results
    # There, a method was named as a control only if it had as many updates.
    controls = {each["control"] for each in results["comparisons"]}
    for each in results["comparisons"]:
        number = 0 if each["control"] == "base" else each["round"]
        each |= {"control_round": number, "control_model": each["model"]}
    for each in (results["best"], *results["scores"], *results["costs"]):
        each["seed"] = None
    for score in results["scores"]:
        method, number = score["method"], score["round"]
        kind = "bitext" if method in ("base", "continued") else "one_model"
        folder = str(layout.round_folder(method, number) / score["model"])
        score |= {"control": kind if method in {"base", "continued", *controls} else None}
        score |= {"updates": number, "fault": None, "folder": folder}
    return results | {"metric": "bleu", "labels": [], "copying": [], "unscored": {}}
