"""Peer scoring, beside fairseq's `--score-reference` scorer and beside decoding."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from fairseq import utils
from fairseq.data import LanguagePairDataset
from fairseq.data.indexed_dataset import MMapIndexedDataset
from fairseq.sequence_scorer import SequenceScorer

from benchmarks.decoding import BEAM, translate_all
from benchmarks.measuring import measure
from benchmarks.stock import stock_twin
from benchmarks.workloads import Workbench
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.inference.conversion.engines import Lines, generator_engine
from rsl_fairseq.inference.scoring import score_translations

_LINES = 1000


def scoring_rows(bench: Workbench) -> Iterator[dict[str, Any]]:
    """The Transformer scores all candidates of the last lines of the E-step."""
    hardware, settings = bench.hardware, bench.text.settings
    model, task = bench.trained("transformer")
    pair = settings.source, settings.target
    prefixes = [bench.run / layout.split_prefix(layout.UNLABELLED, pair, pair[0])]
    prefixes += sorted(x.with_suffix("") for x in (bench.run / "rsl/round_1/pseudo").glob("*.idx"))
    sources, *columns = (
        [lines[index].tolist() for index in range(len(lines))[-_LINES:]]
        for lines in (MMapIndexedDataset(str(prefix)) for prefix in prefixes)
    )
    twin = stock_twin(model).to(hardware.device, hardware.dtype)
    rows, engine = list(zip(*columns, strict=True)), generator_engine(model, task, BEAM, 1.0)
    stock, ours, decoding = (
        measure(work, hardware.device)
        for work in (
            lambda: torch.stack([_stock_scores(twin, sources, each, bench) for each in columns], 1),
            partial(score_translations, model, sources, rows, hardware.batch_tokens),
            partial(translate_all, engine, sorted(sources, key=len), 128, trained=True),
        )
    )
    for label, run in {"fairseq": stock, "ours": ours}.items():
        difference = (torch.as_tensor(run.result) - stock.result).abs().max()
        yield {
            "scorer": label,
            "speed": f"{stock.seconds / run.seconds:.2f}x",
            "time over our decoding's": f"{run.seconds / decoding.seconds:.2f}",
            "peak MB": round(run.megabytes),
            "largest difference, nats": f"{difference:.0e}",
        }


def _stock_scores(model: Any, sources: Lines, targets: Lines, bench: Workbench) -> torch.Tensor:
    dictionary = model.decoder.dictionary
    source, target = (list(map(torch.tensor, lines)) for lines in (sources, targets))
    pairs = LanguagePairDataset(
        source, list(map(len, source)), dictionary, target, list(map(len, target)), dictionary
    )
    scores, scorer = torch.empty(len(sources), dtype=torch.float64), SequenceScorer(dictionary)
    for batch in pairs.batch_by_size(pairs.ordered_indices(), bench.hardware.batch_tokens):
        sample = pairs.collater([pairs[index] for index in batch])
        results = scorer.generate([model], utils.move_to_cuda(sample, bench.hardware.device))
        for index, (result,) in zip(sample["id"].tolist(), results, strict=True):
            scores[index] = result["positional_scores"].sum().item()
    return scores
