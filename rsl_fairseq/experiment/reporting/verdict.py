"""A run's outcome in a few sentences: the kept model against the strongest control."""

from collections.abc import Iterator
from statistics import stdev

from rsl_fairseq.experiment.config.evaluation import METRIC_KEYS, METRIC_TITLES
from rsl_fairseq.experiment.reporting.stored_results import Results
from rsl_fairseq.experiment.reporting.systems import (
    OUTSIDE,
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
        lacking = "No test set has references" if results["unscored"] else "There is no test set"
        lines.append(f"{lacking}. Dev chose this model, so its score is optimistic.")
    lines += (f"Its translation of {x} is the run's {y}." for x, y in results["unscored"].items())
    lines += (line for name in sets for line in _against_outside(results, name))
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
    return [*lines, *_for_ctranslate2(results)]


def _against_outside(results: Results, name: str) -> Iterator[str]:
    groups = by_identity(results["scores"], name)
    key, title = METRIC_KEYS[results["metric"]], METRIC_TITLES[results["metric"]]
    for other, *_ in groups.values():
        if other["role"] == OUTSIDE:
            gain = mean(groups[identity(results["best"])], key) - other[key]
            yield (
                f"On {name} it is {_distance(gain, title)} the outside system {other['model']}:"
                f" {_certainty(_p(results, other))}."
            )


def _for_ctranslate2(results: Results) -> Iterator[str]:
    if "ctranslate2" not in results:  # Release 1 did not note that.
        return
    able, best = results["ctranslate2"], results["best"]
    if able and identity(able) == identity(best):
        yield "CTranslate2 can run it: see `rsl export`."
    elif able:
        key, title = METRIC_KEYS[results["metric"]], METRIC_TITLES[results["metric"]]
        groups = by_identity(results["scores"], "dev")
        own = next(x for x in groups[identity(able)] if x["seed"] == able["seed"])
        gain = mean(groups[identity(able)], key) - mean(groups[identity(best)], key)
        yield (
            f"The best model that CTranslate2 can run is {own['folder']}, which is"
            f" {_distance(gain, title)} it on dev. See `rsl export --format onnx` for the others."
        )
    else:
        yield "CTranslate2 can run none of these models. See `rsl export --format onnx`."


def _distance(gain: float, title: str) -> str:
    return f"{abs(gain):.2f} {title} {'above' if gain >= 0 else 'below'}"


def _certainty(p: float | None) -> str:
    return "not tested" if p is None else f"{'not ' * (p >= _SIGNIFICANT)}significant (p = {p:.3f})"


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
        count = len(groups[identity(control)])
        fewer = f", with {count} seed{'s' * (count > 1)}" * (
            control["round"] and count < len(seeds)
        )
        yield (
            f"That is {_distance(gain, title)} {rival}, {control['model']} of"
            f" {control['method']}{fewer}: {_certainty(p)}."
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
