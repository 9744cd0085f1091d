"""Search as users run it: whole `fairseq-generate` processes, with their start-up."""

import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from benchmarks.workloads import Workbench
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.inference.conversion.exporting import write_stock
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.labels.shards import Source
from rsl_fairseq.labels.teachers.model import generated_file, read_generated, write_data_bin
from rsl_fairseq.shell import USER_DIR

_COPIES = 5  # of dev


def command_rows(bench: Workbench) -> Iterator[dict[str, Any]]:
    """Yield each family's speed beside the peer's.

    The Transformer's peer is its stock export without the plugin. The others' is fairseq's
    generator on our model. In bf16 the peers have fp32. Ours may loop, as they do.
    """
    text, lines = bench.text, bench.sources() * _COPIES
    for name in bench.names():
        with tempfile.TemporaryDirectory() as folder:
            data = Path(folder, "data")
            write_data_bin(data, [Source("", ids) for ids in lines], text)
            ours = ["--user-dir", USER_DIR, "--path", bench.run / "base" / name / layout.MODEL]
            peer = [*ours, "--model-overrides", "{'search': 'fairseq'}"]
            ours += ["--task", "rsl_translation", "--allow-loops"]
            if bench.hardware.precision == "bf16":
                ours += ["--model-overrides", "{'search_bf16': True}"]
            if name == "transformer":
                peer = ["--path", stock := data / layout.MODEL]
                pair = text.settings.source, text.settings.target
                write_stock(Workbench(bench.run, Hardware()).trained(name)[0], stock, *pair)
            (slow, wanted), (fast, found) = (
                _generate(bench, data, flags, len(lines)) for flags in (peer, ours)
            )
        same = sum(a == b for a, b in zip(wanted, found, strict=True))
        yield {
            "fairseq-generate": name,
            "speed": f"{slow / fast:.2f}x",
            "same output": f"{same} of {len(lines)}",
        }


def _generate(bench: Workbench, data: Path, flags: list[Any], lines: int) -> tuple[float, Any]:
    """The seconds, as `measure` counts them, and the translations."""
    hardware, settings, threads = bench.hardware, bench.text.settings, torch.get_num_threads()
    words = ["fairseq-generate", data, "-s", settings.source, "-t", settings.target, *flags]
    words += ["--gen-subset", "new", "--results-path", data, "--max-tokens", "3000"]
    words += ["--max-len-a", "2", "--max-len-b", "10", "--num-workers", "0"]
    words += ["--required-batch-size-multiple", "1"]  # Otherwise stock fairseq drops lines.
    words += ["--cpu"] * (hardware.device == "cpu") + ["--fp16"] * (hardware.precision == "fp16")
    clock = time_of_children if hardware.device == "cpu" and threads == 1 else time.perf_counter
    # Without the second, stock fairseq reads no checkpoint under torch 2.6 and later.
    more = {"OMP_NUM_THREADS": str(threads), "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}
    start = clock()
    subprocess.run(words, env=os.environ | more, capture_output=True, check=True)
    return clock() - start, read_generated(generated_file(data), lines)


def time_of_children() -> float:
    """Return the core-seconds of all child processes that have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
