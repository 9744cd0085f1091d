"""Usage: python -m benchmarks [RUN], where RUN is a run of `rsl init`'s config."""

import logging
import warnings
from pathlib import Path
from typing import Annotated, Literal

import torch
import typer
from tabulate import tabulate

from benchmarks.commands import command_rows
from benchmarks.decoding import decoding_rows, ensemble_rows, loop_rows, narrow_beam_rows
from benchmarks.e_step import e_step_rows
from benchmarks.exported import onnx_rows
from benchmarks.scale import scale_rows
from benchmarks.scoring import scoring_rows
from benchmarks.small_run import small_run
from benchmarks.training import loss_rows, training_rows
from benchmarks.whole_e_step import restart_rows, table_join_rows, whole_e_step_rows
from benchmarks.workloads import Workbench
from rsl_fairseq.inference.hardware import Hardware

_SMALL = Path("runs/benchmarks")


def main(
    run: Annotated[
        Path | None, typer.Argument(help="By default a small one, made in runs/benchmarks.")
    ] = None,
    device: Literal["cpu", "cuda"] = "cpu",
    precision: Literal["fp32", "fp16", "bf16"] = "fp32",
    threads: Annotated[int, typer.Option(min=1, help="With more than one, wall time counts.")] = 1,
    only: Annotated[list[str] | None, typer.Option(help="Tables to make; by default all.")] = None,
    lines: Annotated[
        int, typer.Option(min=100, help="The smaller size of `scale`'s preparation and loading.")
    ] = 1_000_000,
    e_step_lines: Annotated[
        int, typer.Option(min=100, help="The smaller size of `scale`'s whole E-step.")
    ] = 25_000,
) -> None:
    """Time ours, stock fairseq and CTranslate2 side by side, on a CPU or one GPU."""
    torch.set_num_threads(threads)
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    bench = Workbench(run or _SMALL / "run", Hardware(device, precision))
    tables = {size: decoding_rows(bench, size) for size in ("micro", "tiny", "base")}
    tables |= {
        "ensemble": ensemble_rows(bench),
        "commands": command_rows(bench),
        "inexact": narrow_beam_rows(bench),
        "loops": loop_rows(bench),
        "onnx": onnx_rows(bench),
        "e_step": e_step_rows(bench),
        "scoring": scoring_rows(bench),
        "training": training_rows(bench),
        "loss": loss_rows(bench),
        "scale_prepare": scale_rows(bench, lines),
        "scale_e_step": whole_e_step_rows(bench, e_step_lines),
        "scale_joins": table_join_rows(),
        "scale_restart": restart_rows(bench),
    }
    scale = [name for name in tables if name.startswith("scale_")]
    only = [each for name in only or () for each in (scale if name == "scale" else [name])]
    if unknown := set(only) - set(tables):
        raise typer.BadParameter(f"{unknown.pop()} is none of scale, {', '.join(tables)}.")
    if not run:
        small_run(_SMALL)
    elif "transformer" not in bench.names():
        raise typer.BadParameter(f"{run} has no base model named transformer.")
    for name in only or tables:
        print(
            tabulate(list(tables[name]), "keys", "pipe", disable_numparse=True),
            end="\n\n",
            flush=True,
        )


typer.run(main)
