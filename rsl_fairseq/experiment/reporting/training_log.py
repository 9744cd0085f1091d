"""What fairseq-train has logged in a checkpoint folder."""

import os
import re
from pathlib import Path

from rsl_fairseq.experiment.planning import layout

_TAIL = 8192  # bytes


def newest_update(folder: Path) -> tuple[int, float]:
    """Return the last logged number of updates, and the updates a second then."""
    try:
        with (folder / layout.TRAINING_LOG).open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL))
            found = re.findall(rb"ups[= ]([\d.]+).*?num_updates[= ](\d+)", file.read())
    except FileNotFoundError:
        found = []
    return (int(found[-1][1]), float(found[-1][0])) if found else (0, 0.0)


def validation_losses(folder: Path) -> dict[int, float]:
    """Return the negative log-likelihood on dev, in bits a token, by number of updates."""
    path = folder / layout.TRAINING_LOG
    text = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
    found = re.findall(r"valid on .* nll_loss ([\d.]+) .* num_updates (\d+)", text)
    return dict(sorted({int(updates): float(loss) for loss, updates in found}.items()))
