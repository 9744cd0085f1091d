"""Import fairseq without scikit-learn and SciPy, which take a third of the time."""

import importlib
import sys
from types import ModuleType
from typing import Any


class _Deferred(ModuleType):
    """Hands out functions that import the real module when they are called."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return lambda *args, **kwargs: getattr(importlib.import_module(self.__name__), name)(
            *args, **kwargs
        )


def import_fairseq() -> None:
    """fairseq uses them for classifiers' metrics alone. Later imports get the real modules."""
    if "fairseq" in sys.modules:
        return
    names = [] if "sklearn" in sys.modules else ["sklearn", "sklearn.metrics", "scipy.stats"]
    deferred = {name: _Deferred(name) for name in names if name not in sys.modules}
    sys.modules.update(deferred)
    try:
        importlib.import_module("fairseq")
    finally:
        for name in deferred:
            del sys.modules[name]
