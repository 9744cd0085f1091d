"""Standard input and output, for the commands that answer line by line."""

import sys
from collections.abc import Iterable, Iterator
from queue import Empty, Queue
from threading import Thread

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.language.forms import tidy
from rsl_fairseq.text.readers.lines import decode_lines

_LINES_AT_ONCE = 2000
_PAUSE = 0.05  # seconds


def check_streams() -> None:
    """Refuse a closed standard input or output, so that no model is loaded in vain."""
    if sys.stdin is None:
        raise UserError("Standard input is closed. Give the text by a pipe, or with < FILE.")
    if sys.stdout is None:
        raise UserError("Standard output is closed. Send it to a pipe, or to a file with > FILE.")


def input_batches(tidied: bool = True) -> Iterator[list[str]]:
    """Yield the lines of standard input in batches, and with `tidied` each made `tidy`.

    A batch ends when the input pauses, so a program that waits for each answer gets it. If reading
    fails, the lines before the fault are yielded before it is raised.
    """
    waiting: Queue[str | Exception | None] = Queue(2 * _LINES_AT_ONCE)

    def read() -> None:
        try:
            # A file of its own, since Python cannot exit while a thread reads sys.stdin.
            with open(sys.stdin.fileno(), "rb", closefd=False) as stream:
                for line in decode_lines(stream, "standard input"):
                    waiting.put(tidy(line) if tidied else line)
            waiting.put(None)
        except Exception as error:  # Whatever it is, the main thread must not wait for ever.
            waiting.put(error)

    Thread(target=read, daemon=True).start()
    batch: list[str] = []
    while True:
        try:
            item = waiting.get(timeout=_PAUSE if batch else None)
        except Empty:
            item, paused = "", True
        else:
            paused = False
            batch += [item] if isinstance(item, str) else []
        if batch and (paused or not isinstance(item, str) or len(batch) == _LINES_AT_ONCE):
            yield batch
            batch = []
        if item is None:
            return
        if isinstance(item, Exception):
            raise item


def write_output(lines: Iterable[str]) -> None:
    """Write `lines` to standard output in UTF-8, whatever the locale, and flush them."""
    sys.stdout.buffer.writelines(f"{line}\n".encode() for line in lines)
    sys.stdout.buffer.flush()
