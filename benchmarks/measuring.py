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

# A fused LSTM layer is mostly products.
_PRODUCTS = re.compile(r"::(mm|addmm|bmm|baddbmm|_linear_pointwise|mkldnn_rnn_layer.*)$")


@dataclass(frozen=True)
class Measurement:
    """What one call cost, and what it returned."""

    seconds: float
    megabytes: float  # the peak, above what was in use before
    result: Any


def measure(work: Callable[[], Any], device: str) -> Measurement:
    """Call `work`, and return its time, its peak memory and its result.

    On one CPU thread this counts the process's own time, so that other processes matter less.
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
    clock = time.process_time if torch.get_num_threads() == 1 else time.perf_counter
    before, start = _peak_kilobytes(), clock()
    result = work()
    return Measurement(clock() - start, (_peak_kilobytes() - before) / 1024, result)


def matrix_share(work: Callable[[], Any]) -> str:
    """Call `work`, and return the share of its CPU time in torch that matrix products take."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        work()
    times = {each.key: each.self_cpu_time_total for each in profile.key_averages()}
    products = sum(spent for name, spent in times.items() if _PRODUCTS.search(name))
    return f"{products / sum(times.values()):.0%}"


def _peak_kilobytes() -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
