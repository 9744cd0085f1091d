"""Writing `results.json`, and reading it as any release has stored it."""

from pathlib import Path
from typing import Any

from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.storage import read_json, write_json

Results = dict[str, Any]
_SIGNIFICANCE_TEST = "randomization_with_seeds"


def write_results(run: Path, results: Results) -> None:
    """Store a run's results, with the name of the test that gave their p-values."""
    write_json(run / layout.RESULTS, results | {"significance_test": _SIGNIFICANCE_TEST})


def has_outdated_p_values(results: Results) -> bool:
    """Return whether the p-values are from the bootstrap of releases 1 and 2, and so too low."""
    return results.get("significance_test") != _SIGNIFICANCE_TEST


def read_results(run: Path) -> Results:
    """Return a run's results. Keys that release 1 did not write are derived from those it did."""
    results = read_json(run / layout.RESULTS)
    if "metric" in results:
        return results
    # In release 1, a method was named as a control only if it had as many updates.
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
