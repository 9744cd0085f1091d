"""The checkpoints of one fairseq-train folder: resuming, averaging and pruning."""

import pickle
import re
import shutil
import sys
import zipfile
import zlib
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rsl_fairseq.errors import UserError
from rsl_fairseq.storage import published

LAST = "checkpoint_last.pt"
_MEAN = "average.pt"
_PICKLE = b"\x80"  # How a file from before torch 1.6 starts. Later ones are zip archives.
_FOLDERS = re.compile(r"(^|:)/[^:]*/(?=[^:])")  # of an absolute path, also in a list or a URL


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
    """Write the mean of the last `count` checkpoints to `output`, and delete the rest.

    `folders` are a training's phases in order, and the mean is of the last. It stays there, and so
    does each `checkpoint_last.pt`, so the same training never has to be done again.
    """
    mean = folders[-1] / _MEAN
    if not _is_whole(mean):
        average_checkpoints(folders[-1], count, mean)
    _save(read_checkpoint(mean), output)
    for folder in folders:
        for path in (*_numbered(folder).values(), folder / "checkpoint_best.pt"):
            path.unlink(missing_ok=True)


def average_checkpoints(folder: Path, count: int, output: Path) -> None:
    """Write the mean of the last `count` checkpoints, without the optimizer's state."""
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
    _save(state, output)


def _save(state: dict[str, Any], output: Path) -> None:
    """Write a checkpoint without what tells of this machine: absolute paths, timers, a GPU."""
    import torch

    settings = {name: _without_folders(state[name]) for name in ("args", "cfg") if name in state}
    for timed in ("metrics", "previous_training_time"):
        state["extra_state"].pop(timed, None)
    if "require_gpu" in (task := (settings.get("cfg") or {}).get("task") or {}):
        task["require_gpu"] = False
    with published(output) as draft, draft.open("wb") as file:
        torch.save(state | settings, file)


def _without_folders(value: Any) -> Any:
    if isinstance(value, Namespace):
        return Namespace(**_without_folders(vars(value)))
    if isinstance(value, dict):
        return {name: _without_folders(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_without_folders, value))
    return _FOLDERS.sub(r"\1", value) if isinstance(value, str) else value


def _numbered(folder: Path) -> dict[int, Path]:
    """`checkpoint_EPOCH_UPDATES.pt` by updates, newest first."""
    paths = folder.glob("checkpoint_[0-9]*_[0-9]*.pt")
    return dict(sorted(((int(path.stem.split("_")[2]), path) for path in paths), reverse=True))


def _is_whole(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except PermissionError:
        raise
    except (EOFError, OSError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error):
        return False


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Return the content of a fairseq checkpoint, with its tensors on the CPU.

    A file that fails its checksums is refused, since torch would load wrong weights from it. So
    is one that holds more than tensors and plain values, since opening it could run its code.
    """
    import torch

    from rsl_fairseq.compat.safe_loading import allow_checkpoint_types

    allow_checkpoint_types()
    try:
        with path.open("rb") as file:
            if file.read(1) != _PICKLE and not _is_whole(path):
                raise UserError(
                    f"{path} is damaged, or is no checkpoint: it is cut short or fails its"
                    " checksums. Copy it again, or repeat the command that made it."
                )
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
