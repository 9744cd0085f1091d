"""The last step: `results.json` and `best/`."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rsl_fairseq.corpus.lines import read_lines
from rsl_fairseq.corpus.text_pipeline import text_files
from rsl_fairseq.evaluation.metrics import Scorer
from rsl_fairseq.pipeline import layout
from rsl_fairseq.storage import published, read_json, write_json


def publish_results(models: Sequence[Path], sets: Sequence[str]) -> None:
    """Score the translations in each model's folder, from within the run folder."""
    text = read_json(layout.DATA / "text.json")
    scorers = {
        name: Scorer(list(read_lines(layout.evaluation_file(name, "target"))), text["target"])
        for name in sets
    }
    scores, dev = [], {}
    for model in models:
        penalty = read_json(model / layout.DECODING)["length_penalty"]
        for name, scorer in scorers.items():
            score = scorer.score(list(read_lines(layout.translation_file(model, name))))
            scores.append(
                _identity(model) | {"set": name} | score._asdict() | {"length_penalty": penalty}
            )
            if name == "dev":
                dev[model] = score.bleu
    best = max(dev, key=lambda model: dev[model])
    with published(layout.BEST) as draft:
        draft.mkdir()
        own = best / layout.MODEL, best / layout.DECODING
        for file in (*own, *text_files(layout.DATA, text["source"], text["target"])):
            shutil.copy(file, draft)
    write_json(layout.RESULTS, {"best": _identity(best), "scores": scores})


def _identity(model: Path) -> dict[str, Any]:
    method, *middle, name = model.parts
    number = int(middle[0].removeprefix("round_")) if middle else 0
    return {"method": method, "round": number, "model": name}
