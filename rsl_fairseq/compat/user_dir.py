"""Make `--user-dir` work when this package was imported before fairseq.

Upstream fault: given a `--user-dir` that is already imported, fairseq loads nothing. It only tests
`user_dir in package.__path__`, and fails if the two spell one folder differently.
"""

import importlib
import os


def load_plugin() -> None:
    """Register our models, task, criterions and optimizer with fairseq, once."""
    importlib.import_module("rsl_fairseq.plugin")


class PluginPath(list[str]):
    """The package's `__path__`, which registers the plugin when fairseq asks about it."""

    def __contains__(self, path: object) -> bool:
        if not (isinstance(path, str) and os.path.isdir(path)):
            return False
        found = any(os.path.samefile(path, own) for own in self)
        if found:
            load_plugin()
        return found
