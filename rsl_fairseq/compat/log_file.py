"""Open `--log-file` once for a training.

Upstream fault: fairseq opens it again in each epoch, and never closes it. Epoch n then writes each
line n times, and a long training on a small corpus dies when it can open no more files.
"""

import logging
from typing import Any

from fairseq.logging import progress_bar


def open_log_once(common: Any) -> None:
    """Send the progress lines to the config's log file, and hide that file from later epochs."""
    if common.log_file is not None:
        progress_bar.logger.addHandler(logging.FileHandler(common.log_file))
        common.log_file = None
