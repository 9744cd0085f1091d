"""Following a run: a live table on a terminal, and otherwise one plain line for each event."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator

from rich.console import Console
from rich.live import Live

from rsl_fairseq.experiment.execution.events import Event, EventReader
from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.experiment.reporting.progress import Progress

_MARGIN_ROWS = 4
_MAX_SILENCE = 60  # seconds, when the output is piped


@contextlib.contextmanager
def watching(run: RunFolder) -> Iterator[None]:
    """Show the run's progress on standard output, from a thread, until this block ends."""
    stop, reader, start = threading.Event(), EventReader(run), Progress(run)
    show, seconds = (_show_table, 2.0) if sys.stdout.isatty() else (_print_lines, 0.3)

    def batches() -> Iterator[list[Event]]:
        while not stop.is_set():
            yield reader.read()
            stop.wait(seconds)
        yield reader.read()

    def follow() -> None:
        with contextlib.suppress(OSError):  # The run must go on when nobody reads any more.
            show(run, start, batches())

    (thread := threading.Thread(target=follow, daemon=True)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _show_table(run: RunFolder, start: Progress, batches: Iterator[list[Event]]) -> None:
    console = Console(file=sys.stdout)
    live = Live(console=console, auto_refresh=False, redirect_stdout=False, redirect_stderr=False)
    with live:
        for events in batches:
            for event in events:
                if event.verb not in ("started", "finished"):
                    console.print(event.line, markup=False, highlight=False, soft_wrap=True)
            live.update(Progress(run).table(start, console.height - _MARGIN_ROWS), refresh=True)


def _print_lines(run: RunFolder, start: Progress, batches: Iterator[list[Event]]) -> None:
    now, last_output, unfinished = start, time.monotonic(), set[str]()
    for events in batches:
        if not events and time.monotonic() - last_output < _MAX_SILENCE:
            continue
        last_output = time.monotonic()
        with contextlib.suppress(OSError):  # A file that is being replaced must not end the output.
            now = Progress(run)
        if not events and (running := now.running()):
            clock = time.strftime("%H:%M:%S")
            print(f"{clock} running  {', '.join(running)} ({now.summary(start)})", flush=True)
        # A step counts from its own line on, though `now` may already know that it has finished.
        unfinished |= {event.step for event in events if event.verb in ("started", "finished")}
        for line, verb, step in events:
            if verb == "finished":
                unfinished.discard(step)
                count = f"step {len((now.done | {step}) - unfinished)} of {len(now.steps)}"
                line += f" ({', '.join(filter(None, [count, now.time_left(start)]))})"
            print(line, flush=True)
