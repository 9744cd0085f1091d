"""Reciprocal-Supervised Learning for fairseq. This folder is the `--user-dir`."""

import importlib
import sys
from typing import TYPE_CHECKING

from rsl_fairseq.compat.user_dir import PluginPath, load_plugin

if TYPE_CHECKING:
    from rsl_fairseq.errors import UserError
    from rsl_fairseq.inference.translator import Translation, Translator

__all__ = ["Translation", "Translator", "UserError"]
__version__ = "3.0.0"
__path__ = PluginPath(__path__)

# Importing fairseq takes seconds, which `rsl --help` and the text tools should not pay.
if "fairseq" in sys.modules:
    load_plugin()


def __getattr__(name: str) -> object:
    """Imported on demand, so that the plugin alone needs nothing but fairseq."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("rsl_fairseq.inference.translator"), name)
