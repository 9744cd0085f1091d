"""An ONNX export beside `rsl translate`'s `Translator`, from raw text to raw text."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch

from benchmarks.measuring import measure
from benchmarks.workloads import Workbench
from rsl_fairseq import Translator
from rsl_fairseq.experiment.planning.sets import read_set
from rsl_fairseq.inference.conversion.exporting import export


def onnx_rows(bench: Workbench) -> Iterator[dict[str, Any]]:
    """Yield the speed and agreement of each base model's export on dev, on the CPU."""
    from rsl_fairseq.inference.conversion.onnx import translator

    lines = [row[0] for row in read_set("dev", bench.run)]
    for name in bench.names(("", "_r2l")):
        with tempfile.TemporaryDirectory() as folder:
            export(
                model := bench.run / "base" / name, out := Path(folder, "out"), "onnx", lines[:8]
            )
            sides = Translator(model, "cpu"), translator.Translator(out, torch.get_num_threads())
        ours, theirs = (measure(partial(side.translate, lines), "cpu") for side in sides)
        same = sum(a == b for a, b in zip(ours.result, theirs.result, strict=True))
        yield {
            "model": name,
            "speed of the export": f"{ours.seconds / theirs.seconds:.2f}x",
            "same output": f"{same} of {len(lines)}",
        }
