"""Following a run: a live table on a terminal, and otherwise one plain line an event."""

import contextlib
import sys
import threading
from collections.abc import Iterator

from rich.console import Console
from rich.live import Live

from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.reporting.progress import progress_table

_MARGIN = 4  # rows


@contextlib.contextmanager
def watching(run: RunFolder) -> Iterator[None]:
    """Show the run's progress on standard output, from a thread, until this block ends."""
    stop, events = threading.Event(), run.path / layout.EVENTS
    start = events.stat().st_size if events.exists() else 0
    thread = threading.Thread(target=_follow, args=(run, start, stop), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _follow(run: RunFolder, position: int, stop: threading.Event) -> None:
    console, terminal = Console(file=sys.stdout), sys.stdout.isatty()
    live = Live(console=console, auto_refresh=False, redirect_stdout=False, redirect_stderr=False)
    # The run must go on when nobody reads any more.
    with contextlib.suppress(OSError), live if terminal else contextlib.nullcontext():
        while True:
            last = stop.is_set()
            with (
                contextlib.suppress(FileNotFoundError),
                (run.path / layout.EVENTS).open("rb") as file,
            ):
                file.seek(position)
                lines = [line for line in file if line.endswith(b"\n")]
                position += sum(map(len, lines))
                for line in (line.decode(errors="replace").rstrip("\n") for line in lines):
                    if not terminal:
                        print(line, flush=True)
                    elif line[9:].partition(" ")[0] not in ("started", "finished"):
                        console.print(line, markup=False, highlight=False, soft_wrap=True)
            if terminal:
                live.update(progress_table(run, console.height - _MARGIN), refresh=True)
            if last:
                return
            stop.wait(2 if terminal else 0.3)
