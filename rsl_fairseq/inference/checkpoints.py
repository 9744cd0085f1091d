"""The checkpoints of one fairseq-train folder: making it safe to resume, and averaging."""

import shutil
import sys
import zipfile
from pathlib import Path
from typing import Any

from rsl_fairseq.errors import UserError
from rsl_fairseq.storage import published

LAST = "checkpoint_last.pt"


def prepare_resume(folder: Path) -> int:
    """Make `checkpoint_last.pt` the newest whole checkpoint, and return its number of updates.

    fairseq copies that file in place, so a kill can leave half of it.
    """
    last = folder / LAST
    for path in [last, *_numbered(folder).values()]:
        if _is_whole(path):
            if path != last:
                with published(last) as draft:
                    shutil.copy(path, draft)
            return _updates(_load(last))
        if path.exists():
            print(f"{path} is damaged, and is set aside.", file=sys.stderr)
            path.replace(path.with_suffix(".damaged"))
    return 0


def average_checkpoints(folder: Path, count: int, output: Path) -> None:
    """Write the mean of the last `count` checkpoints, without the optimizer's state."""
    import torch

    if not (folder / LAST).exists():
        raise UserError(f"There is no {LAST} in {folder}.")
    state = _load(folder / LAST)
    state.pop("last_optimizer_state", None)
    earlier = [path for updates, path in _numbered(folder).items() if updates < _updates(state)]
    chosen = [path for path in earlier if _is_whole(path)][: count - 1]
    weights = state["model"]
    sums = {name: x.double().clone() for name, x in weights.items() if x.is_floating_point()}
    for path in chosen:
        other = _load(path)["model"]
        for name, total in sums.items():
            total += other[name]
    for name, total in sums.items():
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


def _load(path: Path) -> dict[str, Any]:
    import torch

    from rsl_fairseq.compat.safe_loading import allow_checkpoint_types

    allow_checkpoint_types()
    state: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
    return state


def _updates(state: dict[str, Any]) -> int:
    return int(state["optimizer_history"][-1]["num_updates"])
