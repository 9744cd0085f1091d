"""Reciprocal-Supervised Learning for fairseq. This folder is the `--user-dir`."""

import sys

from rsl_fairseq.compat.user_dir import PluginPath, load_plugin

__version__ = "0.1.0"
__path__ = PluginPath(__path__)

# Importing fairseq takes seconds, which `rsl --help` and the text tools should not pay.
if "fairseq" in sys.modules:
    load_plugin()
