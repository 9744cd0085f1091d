"""Ending a run at once on Ctrl-C or SIGTERM, with the steps that it has started."""

import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

import psutil


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        super().__init__()
        self.status = 128 + number


@contextmanager
def interruptible(stop: Callable[[], None]) -> Iterator[None]:
    """Call `stop` if either signal comes within this block, and raise `Interrupted` at its end.

    Snakemake would swallow Ctrl-C, and after SIGTERM would wait in silence for its jobs. It
    installs its own handler for that, so the signal is heard through Python's wake-up pipe.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    heard: list[int] = []
    reading, writing = os.pipe()
    os.set_blocking(writing, False)

    def listen() -> None:
        while number := os.read(reading, 1):
            if number[0] in (signal.SIGINT, signal.SIGTERM) and not heard:
                heard.append(number[0])
                if number[0] == signal.SIGTERM:
                    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
                stop()

    handlers = {
        signal.SIGINT: signal.signal(signal.SIGINT, signal.default_int_handler),
        signal.SIGTERM: signal.signal(signal.SIGTERM, lambda *_: None),
    }
    wakeup = signal.set_wakeup_fd(writing)
    (listener := threading.Thread(target=listen, daemon=True)).start()
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        signal.set_wakeup_fd(wakeup)
        os.close(writing)
        listener.join()
        os.close(reading)
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if heard:
        raise Interrupted(heard[0])


def stop_children() -> None:
    """Terminate every process that this one has started, and theirs.

    They are frozen first, since one that is started meanwhile would outlive its parent.
    """
    frozen: set[psutil.Process] = set()
    while found := set(psutil.Process().children(recursive=True)) - frozen:
        _send(signal.SIGSTOP, found)
        frozen |= found
    _send(signal.SIGTERM, frozen)
    _send(signal.SIGCONT, frozen)


def _send(number: int, processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)
