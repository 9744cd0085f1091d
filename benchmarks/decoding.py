"""Beam search: ours, fairseq's and CTranslate2's, each at its best batch size."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks.engines import Engine, Lines, ctranslate2_engine, fairseq_engine, generator_engine
from benchmarks.measuring import Measurement, measure
from benchmarks.workloads import MODELS, Workbench
from rsl_fairseq.evaluation.metrics import Scorer
from rsl_fairseq.pipeline import layout
from rsl_fairseq.storage import read_json

# For each size: every how-manyth dev sentence is used on a CPU, and the batch sizes tried there.
_ON_A_CPU = {"micro": (1, (32, 128)), "tiny": (4, (32, 128)), "base": (16, (16, 64))}
_ON_A_GPU = (1, (128, 512, 1024))
_VOCABULARY = {"tiny": 10_000, "base": 32_000}


def translate_all(engine: Engine, sources: Lines, batch_size: int, trained: bool) -> Lines:
    """An untrained model never stops, so its translations are made as long as their sources."""
    results = []
    for start in range(0, len(sources), batch_size):
        batch = sources[start : start + batch_size]
        mean = round(sum(map(len, batch)) / len(batch))
        results += engine(batch, *((1, 2 * len(batch[-1]) + 10) if trained else (mean, mean)))
    return results


def decoding_rows(bench: Workbench, size: str) -> Iterator[dict[str, Any]]:
    hardware = bench.hardware
    stride, batch_sizes = _ON_A_CPU[size] if hardware.device == "cpu" else _ON_A_GPU
    sources, trained = sorted(bench.sources()[::stride], key=len), size == "micro"
    for name in MODELS:
        model, task = (
            bench.trained(name) if trained else bench.untrained(name, size, _VOCABULARY[size])
        )
        engines = {
            "fairseq": fairseq_engine(model, hardware),
            "ours": generator_engine(model, task, hardware),
        }
        if name == "transformer":
            engines["CTranslate2"] = ctranslate2_engine(model, hardware)
        runs: dict[str, dict[int, Measurement]] = {label: {} for label in engines}
        for engine in engines.values():
            engine(sources[:2], 2, 2)  # warm-up
        for batch_size in batch_sizes:
            for label, engine in engines.items():
                work = partial(translate_all, engine, sources, batch_size, trained)
                runs[label][batch_size] = measure(work, hardware.device)
        stock = min(run.seconds for run in runs["fairseq"].values())
        for label, own in runs.items():
            batch_size, best = min(own.items(), key=lambda item: item[1].seconds)
            pairs = zip(best.result, runs["fairseq"][batch_size].result, strict=True)
            yield {
                "size": size,
                "model": name,
                "search": label,
                "batch": batch_size,
                "speed": f"{stock / best.seconds:.2f}x",
                "peak MB": round(best.megabytes),
                "same output": f"{sum(a == b for a, b in pairs)} of {len(sources)}",
            }


def narrow_beam_rows(bench: Workbench) -> Iterator[dict[str, Any]]:
    """`rounds.beam: 3` beside the usual 5, on dev, at each model's calibrated length penalty."""
    pairs = sorted(
        zip(bench.sources(), bench.lines("target"), strict=True), key=lambda p: len(p[0])
    )
    sources, text = [source for source, _ in pairs], bench.text
    scorer = Scorer([target for _, target in pairs], text.settings.target)
    for name in MODELS:
        model, task = bench.trained(name)
        penalty = read_json(bench.run / "base" / name / layout.DECODING)["length_penalty"]
        engines = (generator_engine(model, task, bench.hardware, beam, penalty) for beam in (5, 3))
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
