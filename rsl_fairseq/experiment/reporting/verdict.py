"""A run's outcome in a few sentences: the kept model against the strongest control."""

from collections.abc import Iterator
from statistics import stdev

from rsl_fairseq.experiment.config.evaluation import METRIC_KEYS, METRIC_TITLES
from rsl_fairseq.experiment.reporting.stored_results import Results
from rsl_fairseq.experiment.reporting.systems import (
    Entry,
    by_identity,
    identity,
    mean,
    strongest_controls,
)

_SIGNIFICANT = 0.05
_KINDS = {"bitext": "on the bitext alone", "one_model": "with one model and monolingual text"}


def verdict(results: Results) -> list[str]:
    """Return which model is kept, its gain on each test set, and what limits that claim."""
    scores, best = results["scores"], results["best"]
    method, number, model = identity(best)
    after = f"after round {number} of {method}" if number else "as a base model"
    lines = [f"The best model on dev is {model}, {after}."]
    sets = list(dict.fromkeys(score["set"] for score in scores))
    for name in sets[1:] or sets:
        lines += _on_set(results, name)
    if len(sets) == 1:
        lines.append("There is no test set. Dev chose this model, so its score is optimistic.")
    models = [x for x in scores if x["set"] == "dev" and x["role"] == "model"]
    kept = next(x for x in models if (identity(x), x["seed"]) == (identity(best), best["seed"]))
    tried = dict.fromkeys(
        x["method"] for x in models if x["round"] and not (number and x["control"])
    )
    longer = [x for x in models if x["control"] == "bitext" and x["model"] == model and x["round"]]
    if kept["control"] and tried:
        lines.append(f"It is a control, and {' and '.join(tried)} did not beat it on dev: no gain.")
    elif number and all(each["updates"] < kept["updates"] for each in longer):
        lines.append(
            f"No control on the bitext tuned {model} for as long, so any gain may be from more"
            " updates alone."
        )
    for each in (each for each in models if each["fault"]):
        fate = "All others have too" if each is kept else "It did not teach, and could not be kept"
        lines.append(f"{each['folder']} has {each['fault']}. {fate}.")
    return lines


def _on_set(results: Results, name: str) -> Iterator[str]:
    best, groups = results["best"], by_identity(results["scores"], name)
    key, title = METRIC_KEYS[results["metric"]], METRIC_TITLES[results["metric"]]
    seeds = groups[identity(best)]
    own = next(score for score in seeds if score["seed"] == best["seed"])
    second = f"{own[key]:.2f} {title}" if key == "chrf_pp" else f"{own['chrf']:.2f} chrF"
    yield f"On {name} it has {own['bleu']:.2f} BLEU and {second}."
    for copied in results["copying"]:
        if copied["set"] == name and copied[key] >= own[key]:
            yield f"It does not beat copying the source, which gets {copied[key]:.2f} {title}."
    if len(seeds) > 1:
        yield (
            f"The mean of its {len(seeds)} seeds is {mean(seeds, key):.2f} {title}, with a standard"
            f" deviation of {stdev(score[key] for score in seeds):.2f}."
        )
    for at, control in enumerate(strongest_controls(results["scores"], best, name, key)):
        gain, p = mean(seeds, key) - mean(groups[identity(control)], key), _p(results, control)
        rival = "the strongest control" + f" {_KINDS[control['control']]}" * bool(at)
        sure = (
            "not tested"
            if p is None
            else f"{'not ' * (p >= _SIGNIFICANT)}significant (p = {p:.3f})"
        )
        yield (
            f"That is {abs(gain):.2f} {title} {'above' if gain >= 0 else 'below'} {rival},"
            f" {control['model']} of {control['method']}: {sure}."
        )
        if not at and (gain <= 0 or (p or 0) >= _SIGNIFICANT):
            yield f"So {name} shows no clear gain from {best['method']}."


def _p(results: Results, control: Entry) -> float | None:
    wanted = identity(results["best"]), control["set"], identity(control)
    for each in results["comparisons"]:
        theirs = each["control"], each["control_round"], each["control_model"]
        if (identity(each), each["set"], theirs) == wanted:
            return float(each["p_value"])
    return None
