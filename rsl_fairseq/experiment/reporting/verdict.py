"""A run's outcome in a few sentences: the kept model against the strongest control."""

from collections.abc import Iterator
from statistics import stdev

from rsl_fairseq.experiment.config.evaluation import METRIC_KEYS, METRIC_TITLES
from rsl_fairseq.experiment.reporting.stored_results import Results, has_outdated_p_values
from rsl_fairseq.experiment.reporting.systems import (
    OUTSIDE,
    Entry,
    by_identity,
    identity,
    mean,
    strongest_controls,
)

_SIGNIFICANT = 0.05
_MANY_LOOPS = 0.005  # Of the lines. chrF does not show them, since it rewards length.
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
        lines.append(f"{lacking}. Dev chose this model, so its score and p are optimistic.")
    for name, file in results["unscored"].items():
        lines.append(f"Its translation of {name} is the run's {file}.")
    for name in sets:
        lines += _against_outside(results, name)
    return [*lines, *_warnings(results), *_for_ctranslate2(results), *results.get("notes", [])]


def _warnings(results: Results) -> Iterator[str]:
    best = results["best"]
    _, number, model = identity(best)
    models = [x for x in results["scores"] if x["set"] == "dev" and x["role"] == "model"]
    kept = next(x for x in models if (identity(x), x["seed"]) == (identity(best), best["seed"]))
    tuned = [x for x in models if x["round"]]
    beaten = list(dict.fromkeys(x["method"] for x in tuned if not (number and x["control"])))
    on_bitext = [x for x in tuned if x["control"] == "bitext" and x["model"] == model]
    if kept["control"] and beaten:
        names = " and ".join(filter(None, (", ".join(beaten[:-1]), beaten[-1])))
        yield f"It is a control, and {names} did not beat it on dev: no gain."
    elif number and all(each["updates"] < kept["updates"] for each in on_bitext):
        yield (
            f"No control on the bitext tuned {model} for as long, so any gain may be from more"
            " updates alone."
        )
    for each in (each for each in models if each["fault"]):
        outcome = (
            "All others have too" if each is kept else "It did not teach, and could not be kept"
        )
        yield f"{each['folder']} has {each['fault']}. {outcome}."


def _against_outside(results: Results, name: str) -> Iterator[str]:
    groups = by_identity(results["scores"], name)
    key, title = METRIC_KEYS[results["metric"]], METRIC_TITLES[results["metric"]]
    seeds = groups[identity(results["best"])]
    for other, *_ in groups.values():
        if other["role"] == OUTSIDE:
            yield (
                f"On {name} it is {_distance(mean(seeds, key) - other[key], title)} the outside"
                f" system {other['model']}: {_significance(_p(results, other), len(seeds), 1)}."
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


def _significance(p: float | None, seeds: int, other_seeds: int) -> str:
    """Return whether a difference is significant, and which kinds of chance its p covers."""
    if p is None:
        return "significance unknown"
    if seeds == other_seeds == 1:
        covers = "the sentences only: with one seed each, it compares two models, not methods"
    else:
        covers = "the sentences and the students' seeds"
        if 1 in (seeds, other_seeds):
            covers += ", assuming that the side with one seed varies as much as the other"
    outcome = "significant" if p < _SIGNIFICANT else "not significant"
    return f"{outcome} (p = {p:.3f}, which covers {covers})"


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
    if (share := own.get("looping_share", 0)) >= _MANY_LOOPS:
        yield f"It repeats itself more than the references do in {share:.1%} of those lines."
    if len(seeds) > 1:
        yield (
            f"The mean of its {len(seeds)} seeds is {mean(seeds, key):.2f} {title}, with a standard"
            f" deviation of {stdev(score[key] for score in seeds):.2f}."
        )
    controls = strongest_controls(results["scores"], best, name, key)
    for control in controls:
        control_seeds, p = groups[identity(control)], _p(results, control)
        gain = mean(seeds, key) - mean(control_seeds, key)
        rival = "the strongest control"
        if control is not controls[0]:
            rival += f" {_KINDS[control['control']]}"
        yield (
            f"That is {_distance(gain, title)} {rival}, {control['model']} of {control['method']}:"
            f" {_significance(p, len(seeds), len(control_seeds))}."
        )
        if control is controls[0] and (gain <= 0 or (p or 0) >= _SIGNIFICANT):
            yield f"So {name} shows no clear gain from {best['method']}."


def _p(results: Results, control: Entry) -> float | None:
    """Return the p of the kept model against a control, or None if no valid one is stored."""
    if has_outdated_p_values(results):
        return None
    wanted = identity(results["best"]), control["set"], identity(control)
    for each in results["comparisons"]:
        theirs = each["control"], each["control_round"], each["control_model"]
        if (identity(each), each["set"], theirs) == wanted:
            return float(each["p_value"])
    return None
