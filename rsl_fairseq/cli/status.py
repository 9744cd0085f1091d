"""`rsl status`"""

import sys
import time

from rsl_fairseq.cli import options


def status(run: options.Run) -> None:
    """Show where a run stands: on a terminal as a live table, and otherwise a line a step."""
    from rsl_fairseq.experiment.execution.locks import is_locked
    from rsl_fairseq.experiment.execution.migration.readers import open_run
    from rsl_fairseq.experiment.reporting.watching import watching

    folder = open_run(run)
    steps = folder.plan()
    if sys.stdout.isatty():
        with watching(folder):
            while is_locked(folder.lock_file("controller")):
                time.sleep(1)
        return
    statuses = folder.survey(steps)
    for step in steps:
        status, note = statuses[step.name], ""
        state = "running" if folder.is_running(step) else "to do"
        if status.done:
            state = "done"
            if "seconds" in status.usage:
                note = f"{status.usage['seconds']:,.0f} s"
            if status.freed:
                note += "  (freed)"
        print(f"{state:8}{step.name:60}{note:>10}".rstrip())
    print(f"{sum(each.done for each in statuses.values())} of {len(steps)} steps are done.")
