"""The scores of a run as a Markdown table, which also reads well on a terminal."""

from typing import Any

from tabulate import tabulate


def results_table(results: dict[str, Any]) -> str:
    scores, best = results["scores"], results["best"]
    sets = list(dict.fromkeys(score["set"] for score in scores))
    by_model: dict[tuple[str, int, str], dict[str, dict[str, Any]]] = {}
    for score in scores:
        by_model.setdefault(_identity(score), {})[score["set"]] = score
    rows = []
    for (method, number, model), own in by_model.items():
        row = [method, str(number), model + " *" * ((method, number, model) == _identity(best))]
        for name in sets:
            gain = own[name]["bleu"] - by_model["base", 0, model][name]["bleu"]
            row += [f"{own[name]['bleu']:.2f}", f"{gain:+.2f}" if number else ""]
            row.append(f"{own[name]['chrf']:.2f}")
        rows.append(row)
    headers = ["method", "round", "model"]
    headers += [title for name in sets for title in (f"{name} BLEU", "gain", "chrF")]
    alignment = ["left", "right", "left"] + ["right"] * 3 * len(sets)
    return (
        f"{tabulate(rows, headers, 'pipe', disable_numparse=True, colalign=alignment)}\n\n"
        "* is the best on dev. A gain is over the same base model.\n"
        f"BLEU: {scores[0]['signature']}\nchrF: {scores[0]['chrf_signature']}"
    )


def _identity(score: dict[str, Any]) -> tuple[str, int, str]:
    return score["method"], score["round"], score["model"]
