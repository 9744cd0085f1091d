"""The pseudo-parallel corpus of a round: each source with the label that a student learns."""

from collections.abc import Iterator, Sequence
from itertools import repeat, starmap
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.step import Step
from rsl_fairseq.labels.selectors import SELECTORS
from rsl_fairseq.text.readers.lines import raw_lines


class PseudoPair(NamedTuple):
    source: str
    label: str  # empty if no translation of the source may teach
    teacher: str
    score: float | None  # the selector's, if it has one


def student_step(
    run: RunFolder, method: str | None, number: int | None, student: str | None
) -> Step:
    """Return the training that learns from the labels that are asked for.

    By default it is the first student of the first method that has labels, in its last round.
    """
    taught = [step for step in run.plan() if step.model and "--teachers" in _flags(step)]
    found = [
        step
        for step in taught
        if method in (None, step.method)
        and number in (None, step.round)
        and student in (None, step.model)
    ]
    if not found:
        known = ", ".join(step.name.removesuffix("/train") for step in taught) or "none"
        raise UserError(f"{run.path} has no such student with pseudo-labels. It has {known}.")
    return max((step for step in found if step.method == found[0].method), key=lambda x: x.round)


def pseudo_pairs(run: RunFolder, step: Step) -> Iterator[PseudoPair]:
    """Return a pair for each source. Of labels that are equally likely, one is drawn.

    The student's own translations are labels only if it imitates them.
    """
    given, folder = _flags(step), layout.round_folder(step.method, step.round)
    columns = given["--teachers"].split(",")
    selection = next((Path(x) for x in step.inputs if Path(x).name.startswith("@")), None)
    files = [layout.raw_file(layout.UNLABELLED), *(folder / "pseudo" / f"{x}.txt" for x in columns)]
    _check_made(run, [*files, selection] if selection else files)
    teachers = [column.partition("@")[0] for column in columns]
    own = given["--student"] if given.get("--own-outputs", "imitate") != "imitate" else None
    rows = np.load(run.path / selection, "r") if selection else repeat(np.zeros(len(columns)))
    sharpness = SELECTORS[selection.stem[1:]].sharpness if selection else None
    draws = np.random.default_rng(0)

    def pair(line: Sequence[str], logits: np.ndarray) -> PseudoPair:
        source, *labels = line
        usable = [at for at, label in enumerate(labels) if label and teachers[at] != own]
        if (best := max(logits[usable], default=-np.inf)) == -np.inf:
            return PseudoPair(source, "", "", None)
        at = draws.choice([at for at in usable if logits[at] == best])
        score = float(best) / sharpness if sharpness else None
        return PseudoPair(source, labels[at], teachers[at], score)

    lines = zip(*(raw_lines(run.path / file) for file in files), strict=True)
    return starmap(pair, zip(lines, rows, strict=selection is not None))


def _flags(step: Step) -> dict[str, str]:
    return dict(each.partition(" ")[::2] for each in step.settings)


def _check_made(run: RunFolder, files: list[Path]) -> None:
    wanted = set(map(str, files))
    statuses = run.survey(plan := run.plan(), reread=wanted)
    for step in (step for step in plan if wanted.intersection(step.outputs)):
        if statuses[step.name].freed:
            raise UserError(f"`rsl clean` has freed the outputs of {step.name}, which this needs.")
        if not statuses[step.name].done:
            raise UserError(
                f"The step {step.name} must run first, since {statuses[step.name].reason}. Use"
                " `rsl run`, with `--until e_step` to train no student."
            )
