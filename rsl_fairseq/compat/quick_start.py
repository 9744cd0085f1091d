"""Halving the time that a process takes to import fairseq, and to exit afterwards."""

import atexit
import gc
import sys
from types import ModuleType

# fairseq imports all of its tasks and criterions. These bring in scikit-learn and SciPy.
_NOT_FOR_TRANSLATION = (
    "fairseq.tasks.audio_classification",
    "fairseq.criterions.sentence_prediction",
    "fairseq.criterions.sentence_prediction_adapters",
)


def quicken_start() -> None:
    """Call this first in a program of our own. It changes the whole process."""
    # By default Python searches the objects of torch's modules for garbage again and again while
    # it imports them, and once more at the exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for name in _NOT_FOR_TRANSLATION:
        sys.modules.setdefault(name, ModuleType(name))
