"""`rsl status`"""

import sys
import time

from rsl_fairseq.cli import options


def status(run: options.Run) -> None:
    """Show where a run stands: on a terminal as a live table, and otherwise a line a step."""
    from rsl_fairseq.experiment.execution.locks import is_locked
    from rsl_fairseq.experiment.execution.run_folder import RunFolder
    from rsl_fairseq.experiment.reporting.watching import watching

    folder = RunFolder(run)
    steps, done = folder.plan(), 0
    if sys.stdout.isatty():
        with watching(folder):
            while is_locked(folder.lock_file("controller")):
                time.sleep(1)
        return
    for step in steps:
        state, note = "running" if folder.is_running(step) else "to do", ""
        if folder.is_done(step):
            seconds = folder.record(step).get("seconds")
            state, note, done = "done", "" if seconds is None else f"{seconds:,.0f} s", done + 1
        print(f"{state:8}{step.name:60}{note:>10}".rstrip())
    print(f"{done} of {len(steps)} steps are done.")
