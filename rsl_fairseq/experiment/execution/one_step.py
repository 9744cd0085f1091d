"""The program that Snakemake starts for each step.

It is no command of `rsl`, whose imports take longer than many steps do.
"""

import argparse
import signal
import sys
from pathlib import Path

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.execution.job import find_step, run_step
from rsl_fairseq.experiment.execution.run_folder import RunFolder


def main() -> None:
    """Run one step of a run folder, unless it is done."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it without a traceback.
    parser = argparse.ArgumentParser(description=main.__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("name")
    parser.add_argument("version")
    parser.add_argument("--allocated", action="store_true")
    parser.add_argument("--share", type=int, default=1)
    args = parser.parse_args()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    folder = RunFolder(args.run)
    try:
        steps = find_step(folder, args.name, args.version)
        is_done = run_step(folder, steps, args.allocated, args.share)
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")
    sys.exit(0 if is_done else 1)


if __name__ == "__main__":
    main()
