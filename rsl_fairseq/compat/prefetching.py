"""Stop a finished training from aborting as it exits.

Upstream fault: when fairseq stops within an epoch, it leaves threads loading batches. A thread that
is inside torch when Python shuts down kills the process with SIGABRT.
"""

import contextlib
import queue
import threading
import time

from fairseq.data import iterators

PATIENCE = 10.0  # seconds


def stop_prefetching() -> None:
    """End fairseq's prefetching threads.

    That takes their private attributes. A thread that lacks them, or does not end, is left alone.
    """
    kind, deadline = getattr(iterators, "BackgroundConsumer", ()), time.monotonic() + PATIENCE
    for thread in threading.enumerate():
        if isinstance(thread, kind) and (batches := getattr(thread, "_queue", None)) is not None:
            vars(thread)["_max_len"] = 0  # It ends once it can hand over its current batch.
            while thread.is_alive() and time.monotonic() < deadline:
                with contextlib.suppress(queue.Empty):
                    batches.get(timeout=0.01)
