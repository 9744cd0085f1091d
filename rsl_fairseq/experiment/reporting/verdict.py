"""A run's outcome in a few sentences."""

from rsl_fairseq.experiment.reporting.tables import Results, identity

_SIGNIFICANT = 0.05


def verdict(results: Results) -> list[str]:
    """The best model; then for each test set its score, and its gain over each control."""
    best = method, number, model = identity(results["best"])
    after = f"after round {number} of {method}" if number else "as a base model"
    lines = [f"The best model on dev is {model}, {after}."]
    scores = [score for score in results["scores"] if identity(score) == best]
    comparisons = [each for each in results["comparisons"] if identity(each) == best]
    for score in scores[1:] or scores:
        lines.append(
            f"On {score['set']} it has {score['bleu']:.2f} BLEU and {score['chrf']:.2f} chrF."
        )
        for each in (each for each in comparisons if each["set"] == score["set"]):
            rival = "its base model" if each["control"] == "base" else each["control"]
            sure = "significant" if each["p_value"] < _SIGNIFICANT else "not significant"
            lines.append(
                f"That is {abs(each['gain']):.2f} {'above' if each['gain'] >= 0 else 'below'}"
                f" {rival}: {sure} (p = {each['p_value']:.3f})."
            )
    if len(scores) == 1:
        lines.append("There is no test set. Dev chose this model, so its score is optimistic.")
    if number and (tried := _compared_with(results, method)):
        lines.append(f"It is a control, and {' and '.join(tried)} did not beat it on dev.")
    elif number and all(each["control"] == "base" for each in comparisons):
        lines.append(
            "No control gave it equal training, so the gain may be from more updates alone."
        )
    return lines


def _compared_with(results: Results, control: str) -> list[str]:
    return sorted({x["method"] for x in results["comparisons"] if x["control"] == control})
