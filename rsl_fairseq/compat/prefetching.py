"""Stop a finished training from aborting as it exits."""

import contextlib
import queue
import threading

from fairseq.data.iterators import BackgroundConsumer


def stop_prefetching() -> None:
    """End the threads that fairseq leaves loading batches when it stops within an epoch.

    A thread that is inside torch when Python shuts down kills the process with SIGABRT.
    """
    for thread in threading.enumerate():
        if isinstance(thread, BackgroundConsumer):
            thread._max_len = 0  # It ends after its current batch, once it can hand that over.
            while thread.is_alive():
                with contextlib.suppress(queue.Empty):
                    thread._queue.get(timeout=0.01)
