"""Time and peak memory of a piece of work."""

import ctypes
import gc
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch


@dataclass(frozen=True)
class Measurement:
    """What one call cost, and what it returned."""

    seconds: float
    megabytes: float  # the peak, above what was in use before
    result: Any


def measure(work: Callable[[], Any], device: str) -> Measurement:
    """Call `work`, and return its time, its peak memory and its result.

    On a CPU this counts the process's own time, so that other processes matter less.
    """
    gc.collect()
    if device == "cuda":
        torch.cuda.synchronize()
        torch.cuda.reset_peak_memory_stats()
        before, start = torch.cuda.memory_allocated(), time.perf_counter()
        result = work()
        torch.cuda.synchronize()
        seconds = time.perf_counter() - start
        return Measurement(seconds, (torch.cuda.max_memory_allocated() - before) / 2**20, result)
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, start = _peak_kilobytes(), time.process_time()
    result = work()
    return Measurement(time.process_time() - start, (_peak_kilobytes() - before) / 1024, result)


def _peak_kilobytes() -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
