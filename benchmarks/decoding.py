"""Beam search: ours, fairseq's and CTranslate2's, each at its best batch size."""

import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from benchmarks.measuring import Measurement, measure
from benchmarks.stock import stock_twin
from benchmarks.workloads import MODELS, Workbench
from rsl_fairseq.inference.conversion.engines import (
    Engine,
    Lines,
    ctranslate2_engine,
    generator_engine,
)
from rsl_fairseq.inference.conversion.exporting import write_ctranslate2
from rsl_fairseq.inference.conversion.stock import stock_task
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.inference.metrics import Scorer
from rsl_fairseq.inference.model_folder import DecodingSettings
from rsl_fairseq.models.hybrid_rnmt import HybridRNMT
from rsl_fairseq.text.loops import is_looping

# For each size: every how-manyth dev sentence is used on a CPU, and the batch sizes tried there.
_ON_A_CPU = {"micro": (1, (32, 128)), "tiny": (4, (32, 128)), "base": (16, (16, 64))}
_ON_A_GPU = 128, 512, 1024
_VOCABULARY = {"tiny": 10_000, "base": 32_000}
BEAM = 5


def translate_all(engine: Engine, sources: Lines, batch_size: int, trained: bool) -> Lines:
    """Return the translations of `sources`, decoded in batches of `batch_size`.

    An untrained model never stops, so its translations are made as long as their sources.
    """
    results = []
    for start in range(0, len(sources), batch_size):
        batch = sources[start : start + batch_size]
        mean = round(sum(map(len, batch)) / len(batch))
        results += engine(batch, *((2 * len(batch[-1]) + 10, 1) if trained else (mean, mean)))
    return results


def decoding_rows(bench: Workbench, size: str) -> Iterator[dict[str, Any]]:
    """Yield the speed, memory and agreement of each search, for each family at that size.

    On a CPU the peers have fp32, whatever ours has. Ours may loop, as they do.
    """
    hardware = bench.hardware
    peers = Workbench(bench.run, Hardware()) if hardware.device == "cpu" else bench
    stride = _ON_A_CPU[size][0] if hardware.device == "cpu" else 1
    sources, trained = bench.sources()[::stride], size == "micro"
    for name in bench.names() if trained else MODELS:
        (model, task), (peer, _) = (
            side.trained(name) if trained else side.untrained(name, size, _VOCABULARY[size])
            for side in (bench, peers)
        )
        engines = {
            "fairseq": generator_engine(_twin(peer, peers.hardware), stock_task(peer), BEAM, 1.0),
            "ours": generator_engine(model, task, BEAM, 1.0, allow_loops=True),
        }
        if peers != bench:
            engines["ours in fp32"] = generator_engine(peer, task, BEAM, 1.0, allow_loops=True)
        if name == "transformer" and find_spec("ctranslate2"):
            engines["CTranslate2"] = _ctranslate2(peer, peers.hardware)
        for row in _compared(
            engines, sources, _batch_sizes(hardware, size), trained, hardware.device
        ):
            yield {"size": size, "model": name} | row


def ensemble_rows(bench: Workbench) -> Iterator[dict[str, Any]]:
    """Yield the speed and agreement of the joint search of the run's l2r base models."""
    hardware, sources = bench.hardware, bench.sources()
    models, tasks = zip(*map(bench.trained, bench.names()), strict=True)
    twins = [_twin(model, hardware) for model in models]
    engines = {
        "fairseq": generator_engine(twins, stock_task(models[0]), BEAM, 1.0),
        "ours": generator_engine(list(models), tasks[0], BEAM, 1.0, allow_loops=True),
    }
    yield from _compared(engines, sources, _batch_sizes(hardware, "micro"), True, hardware.device)


def _batch_sizes(hardware: Hardware, size: str) -> Sequence[int]:
    return _ON_A_CPU[size][1] if hardware.device == "cpu" else _ON_A_GPU


def _compared(
    engines: dict[str, Engine],
    sources: Lines,
    batch_sizes: Sequence[int],
    trained: bool,
    device: str,
) -> Iterator[dict[str, Any]]:
    """A row for each engine at its best batch size, beside the one named `fairseq`."""
    runs: dict[str, dict[int, Measurement]] = {label: {} for label in engines}
    for engine in engines.values():
        engine(sources[:2], 2, 2)  # warm-up
    for batch_size in batch_sizes:
        for label, engine in engines.items():
            work = partial(translate_all, engine, sources, batch_size, trained)
            runs[label][batch_size] = measure(work, device)
    stock = min(run.seconds for run in runs["fairseq"].values())
    for label, own in runs.items():
        batch_size, best = min(own.items(), key=lambda item: item[1].seconds)
        pairs = zip(best.result, runs["fairseq"][batch_size].result, strict=True)
        yield {
            "search": label,
            "batch": batch_size,
            "speed": f"{stock / best.seconds:.2f}x",
            "peak MB": round(best.megabytes),
            "same output": f"{sum(a == b for a, b in pairs)} of {len(sources)}",
        }


def narrow_beam_rows(bench: Workbench) -> Iterator[dict[str, Any]]:
    """Yield the speed and dev BLEU of a beam of 3 beside 5, at each model's length penalty."""
    sources, text = bench.sources(), bench.text
    scorer = Scorer([references for _, references in bench.dev()], text.settings.target)
    for name, model, task, penalty in _calibrated_models(bench):
        engines = (generator_engine(model, task, beam, penalty) for beam in (BEAM, 3))
        works = (partial(translate_all, engine, sources, 128, trained=True) for engine in engines)
        wide, narrow = (measure(work, bench.hardware.device) for work in works)
        before, after = (
            scorer.bleu(list(map(text.target.decode, x.result))) for x in (wide, narrow)
        )
        yield {
            "model": name,
            "speed of beam 3": f"{wide.seconds / narrow.seconds:.2f}x",
            "dev BLEU, beam 5": f"{before:.2f}",
            "change": f"{after - before:+.2f}",
        }


def loop_rows(bench: Workbench) -> Iterator[dict[str, Any]]:
    """Yield the speed, dev BLEU and looping lines with the rule against loops, and without it."""
    sources, text = bench.sources(), bench.text
    references = [each for _, each in bench.dev()]
    scorer = Scorer(references, text.settings.target)
    for name, model, task, penalty in _calibrated_models(bench):
        runs: dict[bool, list[Measurement]] = {True: [], False: []}
        for allowed in [True, False] * 3:  # They take turns, and the fastest of each counts.
            engine = generator_engine(model, task, BEAM, penalty, allow_loops=allowed)
            work = partial(translate_all, engine, sources, 128, trained=True)
            runs[allowed].append(measure(work, bench.hardware.device))
        seconds = {allowed: min(run.seconds for run in own) for allowed, own in runs.items()}
        for allowed, own in runs.items():
            lines = list(map(text.target.decode, own[0].result))
            yield {
                "model": name,
                "loops": "allowed" if allowed else "prevented",
                "speed": f"{seconds[True] / seconds[allowed]:.2f}x",
                "dev BLEU": f"{scorer.bleu(lines):.2f}",
                "lines that loop": sum(map(is_looping, lines, references)),
            }


def _calibrated_models(bench: Workbench) -> Iterator[tuple[str, Any, Any, float]]:
    """Each trained model's name, the model, its task and its length penalty."""
    for name in bench.names():
        penalty = DecodingSettings.load(bench.run / "base" / name).length_penalty
        yield name, *bench.trained(name), penalty


def _twin(model: Any, hardware: Hardware) -> Any:
    """fairseq's own architecture with our weights. It has no hybrid, so there it runs ours."""
    twin = model
    if not isinstance(model, HybridRNMT):
        twin = stock_twin(model).to(hardware.device, hardware.dtype)
        twin.make_generation_fast_(need_attn=False)
    return twin


def _ctranslate2(model: Any, hardware: Hardware) -> Engine:
    kind = str(hardware.dtype).removeprefix("torch.")
    threads = torch.get_num_threads()
    options = {"device": hardware.device, "compute_type": kind, "intra_threads": threads}
    with tempfile.TemporaryDirectory() as name:
        write_ctranslate2(model, Path(name), "float32")
        return ctranslate2_engine(model, Path(name), BEAM, 1.0, **options)
