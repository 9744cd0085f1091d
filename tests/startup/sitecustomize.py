"""Lets the tests' fairseq commands start as quickly as `rsl` does.

It does not import the package, since some tests are about when that happens.
"""

import os
import runpy

_FILE = os.path.join(os.path.dirname(__file__), "../../rsl_fairseq/compat/quick_start.py")
runpy.run_path(_FILE)["quicken_start"]()
