"""The report's figures, as SVG in data URLs."""

import base64
import io
import math
from collections import defaultdict
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rsl_fairseq.experiment.config.evaluation import METRIC_KEYS, METRIC_TITLES
from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.experiment.reporting.stored_results import Results
from rsl_fairseq.experiment.reporting.systems import by_identity, mean
from rsl_fairseq.experiment.reporting.training_log import validation_losses

Curves = dict[str, dict[str, dict[int, float]]]  # by model, then by method
_MAX_COLUMNS = 3


def score_by_round(results: Results) -> str:
    """Return a plot of each model's dev score over the rounds, with a line for each method."""
    key, title = METRIC_KEYS[results["metric"]], METRIC_TITLES[results["metric"]]
    curves: Curves = defaultdict(lambda: defaultdict(dict))
    for (method, number, model), seeds in by_identity(results["scores"], "dev").items():
        if seeds[0]["role"] == "model":
            curves[model][method] |= curves[model]["base"] | {number: mean(seeds, key)}
    return _panels(curves, "round", f"dev {title}", "o")


def learning_curves(run: RunFolder) -> str:
    """Return a plot of dev loss by updates, which count on from the model that was tuned."""
    curves: Curves = defaultdict(lambda: defaultdict(dict))
    statuses = run.survey(plan := run.plan())
    for step in (step for step in plan if step.phases):
        offset = step.updates_before
        for checkpoints, updates in step.checkpoint_folders(statuses[step.name].key or "").items():
            for at, loss in validation_losses(run.path / checkpoints).items():
                curves[step.model][step.method][offset + at] = loss
            offset += updates
    return _panels(curves, "updates", "dev loss, bits a token", "")


def diversity_map(entry: dict[str, Any]) -> str:
    """Return a heat map of the BLEU between the outputs of one round's models."""
    names, size = entry["models"], 2.2 + 0.42 * len(entry["models"])
    figure = Figure((size, size), layout="constrained")
    axes = figure.subplots()
    axes.imshow(entry["bleu"], cmap="Blues", vmin=0, vmax=100)
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
    axes.set_yticks(range(len(names)), names)
    method, number = entry["method"], entry["round"]
    axes.set_title(f"{method}, round {number}" if number else method)
    for i, row in enumerate(entry["bleu"]):
        for j, bleu in enumerate(row):
            colour = "white" if bleu > 55 else "black"
            axes.text(j, i, f"{bleu:.0f}", ha="center", va="center", color=colour)
    return _data_url(figure)


def _panels(curves: Curves, x_label: str, y_label: str, marker: str) -> str:
    """Return a figure with a panel for each model, and in it a line for each method."""
    columns = max(min(len(curves), _MAX_COLUMNS), 1)
    rows = max(math.ceil(len(curves) / columns), 1)
    figure = Figure((3.2 * columns + 1.6, 2.5 * rows + 0.3), layout="constrained")
    grid = figure.subplots(rows, columns, sharey=True, squeeze=False).flatten()
    methods = list(dict.fromkeys(method for own in curves.values() for method in own))
    lines = {}
    for axes, (model, own) in zip(grid, curves.items(), strict=False):
        for method, points in own.items():
            at = methods.index(method)
            dashes = ("-", "--", ":")[at // 10 % 3]  # There are ten colours.
            style = {"color": f"C{at}", "linestyle": dashes, "marker": marker, "zorder": 99 - at}
            (lines[method],) = axes.plot(list(points), list(points.values()), **style)
        axes.set_title(model)
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", alpha=0.3)
    for axes in grid[len(curves) :]:
        axes.set_visible(False)
    figure.supxlabel(x_label, fontsize="medium")
    figure.supylabel(y_label, fontsize="medium")
    figure.legend(lines.values(), lines, loc="outside right upper", frameon=False)
    return _data_url(figure)


def _data_url(figure: Figure) -> str:
    figure.savefig(picture := io.BytesIO(), format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
