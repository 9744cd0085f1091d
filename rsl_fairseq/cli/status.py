"""`rsl status`"""

from pathlib import Path
from typing import Annotated

import typer


def status(run: Annotated[Path, typer.Argument(help="The run folder.")]) -> None:
    """Show which steps of a run are done, running or still to do."""
    from rsl_fairseq.pipeline.locks import is_locked
    from rsl_fairseq.pipeline.run_folder import RunFolder

    folder = RunFolder(run)
    steps, done = folder.plan(), 0
    for step in steps:
        if (record := folder.record(step)) and folder.is_done(step):
            state, note = "done", f"{record['seconds']:,.0f} s"
            done += 1
        else:
            running = is_locked(folder.lock_file(f"steps/{step.name}"))
            state, note = "running" if running else "to do", ""
        print(f"{state:8}{step.name:60}{note:>10}".rstrip())
    print(f"{done} of {len(steps)} steps are done.")
