"""The checkpoints of one fairseq-train folder: resuming, averaging and pruning."""

import pickle
import shutil
import sys
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rsl_fairseq.errors import UserError
from rsl_fairseq.storage import published

LAST = "checkpoint_last.pt"
_MEAN = "average.pt"


def prepare_resume(folder: Path) -> int:
    """Make `checkpoint_last.pt` the newest whole checkpoint, and return its number of updates.

    fairseq copies that file in place, so a kill can leave half of it.
    """
    folder.mkdir(parents=True, exist_ok=True)
    last = folder / LAST
    for path in [last, *_numbered(folder).values()]:
        if _is_whole(path):
            if path != last:
                with published(last) as draft:
                    shutil.copy(path, draft)
            return _updates(read_checkpoint(last))
        if path.exists():
            print(f"{path} is damaged, and is set aside.", file=sys.stderr)
            path.replace(path.with_suffix(".damaged"))
    return 0


def finish_training(folders: Sequence[Path], count: int, output: Path) -> None:
    """Publish the mean of the last phase's last `count` checkpoints, and prune all phases.

    That mean and `checkpoint_last.pt` stay, so the same training never has to be done again.
    """
    mean = folders[-1] / _MEAN
    if not _is_whole(mean):
        average_checkpoints(folders[-1], count, mean)
    with published(output) as draft:
        shutil.copyfile(mean, draft)
    for folder in folders:
        for path in (*_numbered(folder).values(), folder / "checkpoint_best.pt"):
            path.unlink(missing_ok=True)


def average_checkpoints(folder: Path, count: int, output: Path) -> None:
    """Write the mean of the last `count` checkpoints, without the optimizer's state."""
    import torch

    if not (folder / LAST).exists():
        raise UserError(f"There is no {LAST} in {folder}.")
    state = read_checkpoint(folder / LAST)
    state.pop("last_optimizer_state", None)
    earlier = [path for updates, path in _numbered(folder).items() if updates < _updates(state)]
    chosen = [path for path in earlier if _is_whole(path)][: count - 1]
    weights = state["model"]
    sums = {name: x.double().clone() for name, x in weights.items() if x.is_floating_point()}
    for path in chosen:
        other = read_checkpoint(path)["model"]
        for name, total in sums.items():
            total += other[name]
    for name, total in sums.items():
        if not total.isfinite().all():
            raise UserError(f"The model in {folder} has diverged. Lower its learning rate.")
        weights[name].copy_(total / (len(chosen) + 1))  # In place, so tied weights are stored once.
    print(f"Averaged {', '.join([LAST, *(path.name for path in chosen)])}", file=sys.stderr)
    with published(output) as draft, draft.open("wb") as file:
        torch.save(state, file)


def _numbered(folder: Path) -> dict[int, Path]:
    """`checkpoint_EPOCH_UPDATES.pt` by updates, newest first."""
    paths = folder.glob("checkpoint_[0-9]*_[0-9]*.pt")
    return dict(sorted(((int(path.stem.split("_")[2]), path) for path in paths), reverse=True))


def _is_whole(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (FileNotFoundError, zipfile.BadZipFile):
        return False


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Tensors and plain values only. A file with any other object is refused."""
    import torch

    from rsl_fairseq.compat.safe_loading import allow_checkpoint_types

    allow_checkpoint_types()
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise UserError(
            f"{path} holds more than weights and settings, or is no checkpoint. It is not opened,"
            " since that could run its code."
        ) from None
    except (EOFError, KeyError, OSError, RuntimeError) as error:
        raise UserError(f"{path} cannot be read as a checkpoint: {error}") from None
    if not isinstance(state, dict) or "model" not in state:
        raise UserError(f"{path} is not a fairseq checkpoint.")
    return state


def _updates(state: dict[str, Any]) -> int:
    return int(state["optimizer_history"][-1]["num_updates"])
