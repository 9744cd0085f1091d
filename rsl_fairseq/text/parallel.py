"""Work on a stream of rows with several processes, in order and in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from itertools import chain, islice
from multiprocessing import get_context
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_work: list[Callable[[Any], Any]] = []  # Forked workers inherit it, so it need not be pickled.


def chunks(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Yield the items in lists of `size`. The last may be shorter."""
    stream = iter(items)
    return iter(lambda: list(islice(stream, size)), [])


def parallel_map(
    work: Callable[[Item], Result], items: Iterable[Item], workers: int, size: int = 2000
) -> Iterator[Result]:
    """Yield `work(item)` for each item in order, from `workers` forked processes."""
    parts = chunks(items, size)
    first = list(islice(parts, 2))
    if workers == 1 or len(first) < 2:
        yield from map(work, chain(*first, chain.from_iterable(parts)))
        return
    _work[:] = [work]
    with ProcessPoolExecutor(workers, get_context("fork")) as pool:
        waiting: deque[Future[list[Result]]] = deque()
        for part in chain(first, parts):
            waiting.append(pool.submit(_apply, part))
            if len(waiting) > 2 * workers:
                yield from waiting.popleft().result()
        for future in waiting:
            yield from future.result()


def _apply(items: list[Any]) -> list[Any]:
    return list(map(_work[0], items))
