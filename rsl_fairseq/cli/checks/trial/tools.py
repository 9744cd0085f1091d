"""The tools inside the trial's jobs. Each prints what it has seen, or fails with the cause."""

import contextlib
import math
import platform
import time
from pathlib import Path

import typer

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.commands.options import Number
from rsl_fairseq.experiment.execution.locks import is_locked, try_lock
from rsl_fairseq.experiment.planning.layout import TRAINING_LOG
from rsl_fairseq.experiment.reporting.training_log import newest_update, validation_losses
from rsl_fairseq.inference.checkpoints import LAST, read_checkpoint

app = typer.Typer()

HELD_LOCK = Path("held.lock")  # by `rsl doctor`, for as long as its jobs run
_PATIENCE = 600  # seconds without an update
_LOSS_GAP = 0.25  # bits a token. A GPU sums in no fixed order, so two trainings drift apart.
# The least share of equal translations, by whether the precision is fp32. Near ties may flip.
_AGREEMENT = {True: 0.95, False: 0.6}


@app.command()
def trial_node() -> None:
    """Make the checks of plain `rsl doctor` where jobs run."""
    from rsl_fairseq.cli.checks.installation import findings

    found = list(findings())
    if faults := [text for good, text in found if not good]:
        raise UserError(" ".join(faults))
    print(f"On {platform.node()}:", *(text.removesuffix(".") + "." for _, text in found))


@app.command()
def trial_flock() -> None:
    """Check that a job sees the lock that `rsl doctor` holds, and can take a free one."""
    if not is_locked(HELD_LOCK):
        raise UserError(
            f"A job on {platform.node()} does not see the lock of the process that started it, so"
            " a step could run twice. Use a file system with flock across nodes, such as NFS 4,"
            " or Lustre mounted with `flock`."
        )
    with try_lock(Path("free.lock")) as lock:
        if lock is None:
            raise UserError(f"A job on {platform.node()} cannot take a lock that nobody holds.")
    print(f"A job on {platform.node()} sees a held lock, and takes a free one.")


@app.command()
def trial_watch(folder: Path, process: Number, kill_after: int | None = None) -> None:
    """Wait for the training in FOLDER. Kill all its ranks if it hangs, or after that update."""
    import psutil

    seen, since = 0, time.monotonic()
    with contextlib.suppress(psutil.NoSuchProcess):
        training = psutil.Process(process)
        while training.status() != psutil.STATUS_ZOMBIE:
            if (updates := newest_update(folder)[0]) != seen:
                seen, since = updates, time.monotonic()
            hangs = time.monotonic() - since > _PATIENCE
            if hangs or updates > (kill_after or math.inf):
                for each in [training, *training.children(recursive=True)]:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        each.kill()
                if hangs:
                    raise UserError(f"The training hung for {_PATIENCE} s after update {seen}.")
                return
            time.sleep(0.05)


@app.command()
def trial_learned(folder: Path) -> None:
    """Check that the loss on dev has fallen in the training in FOLDER."""
    (first, before), *_, (last, after) = _losses(folder).items()
    seen = f"The dev loss is {before:.2f} bits at update {first}, and {after:.2f} at {last}"
    if not after < before:
        raise UserError(f"{seen}. The model does not learn.")
    print(f"{seen}; {newest_update(folder)[1]:.0f} updates a second.")


@app.command()
def trial_resumed(folder: Path, unbroken: Path, updates: Number, exact: bool = False) -> None:
    """Check that the training in FOLDER went on from a checkpoint, and ended as UNBROKEN did."""
    (last, loss), (end, wanted) = (_losses(each).popitem() for each in (folder, unbroken))
    log = (folder / TRAINING_LOG).read_text(encoding="utf-8")
    if log.count(f"num_updates={updates},") != 1 or not updates < last == end:
        raise UserError(f"The training did not resume from update {updates} and go on to {end}.")
    ours, theirs = (read_checkpoint(each / LAST)["model"] for each in (folder, unbroken))
    seen = f"Killed, and resumed from update {updates}."
    if all(ours[name].equal(weight) for name, weight in theirs.items()):
        print(f"{seen} The weights equal an unbroken training's.")
        return
    seen += f" The weights differ from an unbroken training's: dev loss {loss} against {wanted}."
    if exact or abs(loss - wanted) > _LOSS_GAP:
        raise UserError(seen)
    print(seen)


@app.command()
def trial_searched(outputs: list[Path], exact: bool = False) -> None:
    """Check that two OUTPUTS of fairseq-generate agree, or that a single one has every line."""
    from rsl_fairseq.cli.checks.trial.steps import DEV_LINES
    from rsl_fairseq.labels.teachers.model import read_generated

    ours, *others = (read_generated(path, DEV_LINES) for path in outputs)
    if not others:
        print(f"All {len(ours)} lines are translated. This model has only fairseq's search.")
        return
    equal = sum(x == y for x, y in zip(ours, *others, strict=True))
    seen = f"{equal} of {len(ours)} translations equal those of fairseq's search."
    if equal < _AGREEMENT[exact] * len(ours):
        raise UserError(f"Only {seen}")
    print(seen)


def _losses(folder: Path) -> dict[int, float]:
    if len(losses := validation_losses(folder)) < 2:
        raise UserError(f"The training in {folder} has logged no finite loss on dev to compare.")
    return losses
