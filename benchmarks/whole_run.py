"""The core-time of each stage of release 1's Multi30k recipe, with that release and with this."""

import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from rsl_fairseq.experiment.execution.migration.readers import open_run
from rsl_fairseq.shell import USER_DIR
from rsl_fairseq.storage import write_lines
from rsl_fairseq.text.readers.lines import read_lines

RELEASE_1 = "7e33705"
_RECIPE = Path("configs/multi30k_cpu.yaml")
_FILES = "train.en train.de val.en val.de test2016.en test2016.de mono.en"


def whole_run_rows(multi30k: Path, share: float, models: list[str]) -> Iterator[dict[str, Any]]:
    """Yield each stage's cost, start-up included, for that `share` of the lines and the updates.

    `multi30k` is the folder that scripts/fetch_multi30k.sh fills. `models` are those of the recipe
    to keep; without any, all stay.
    """
    with tempfile.TemporaryDirectory() as name:
        old = Path(name)
        archive = subprocess.check_output(["git", "archive", RELEASE_1], cwd=USER_DIR.parent)
        subprocess.run(["tar", "-x"], input=archive, cwd=old, check=True)
        for file in _FILES.split():
            lines = list(read_lines(multi30k / file))
            write_lines(old / "data/multi30k" / file, lines[: round(share * len(lines))])
        recipe = yaml.safe_load((old / _RECIPE).read_text())
        for training in (recipe["training"], recipe["rounds"]["training"]):
            training["max_updates"] = round(share * training["max_updates"])
        if models:
            recipe["models"] = {name: recipe["models"][name] for name in models}
            for method in recipe["methods"].values():
                method["models"] = [x for x in method.get("models", models) if x in models]
        before = _core_seconds(old, old, recipe)
        recipe["rounds"]["auto_settings"] = False  # So both do the same work.
        recipe["decoding"] = {"min_length_ratio": 0}
        now = _core_seconds(USER_DIR.parent, old, recipe)
    for stage in before:
        yield {
            "stage": stage,
            "release 1, core-s": round(before[stage]),
            "now, core-s": round(now[stage]),
            "speed": f"{before[stage] / now[stage]:.2f}x",
        }


def _core_seconds(code: Path, folder: Path, recipe: dict[str, Any]) -> dict[str, float]:
    """Run the recipe, from its place in `folder`, with the package that lies in `code`."""
    (folder / _RECIPE).write_text(yaml.safe_dump(recipe, sort_keys=False))
    out = Path(tempfile.mkdtemp(dir=folder), "run")
    words = [sys.executable, "-m", "rsl_fairseq", "run", folder / _RECIPE, "--out", out]
    environment = os.environ | {"PYTHONPATH": str(code), "CUDA_VISIBLE_DEVICES": ""}
    subprocess.run(words, cwd=code, env=environment, stdout=sys.stderr, check=True)
    run, seconds = open_run(out), defaultdict[str, float](float)
    statuses = run.survey(plan := run.plan())
    for step in plan:
        stage = {"labels": "e_step_1", "on_demand": "e_step_1"}.get(step.stage, step.stage)
        seconds[stage] += statuses[step.name].usage.get("core_seconds", 0)
    return seconds | {"all": sum(seconds.values())}
