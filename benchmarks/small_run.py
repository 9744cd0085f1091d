"""A run on the demo's synthetic text, for whoever has no Multi30k run to measure on."""

import subprocess
import sys
from pathlib import Path

import yaml

from benchmarks.workloads import MODELS
from rsl_fairseq.cli.demo_corpus.files import write_experiment


def small_run(folder: Path) -> None:
    """Train six `micro` models briefly in `folder/run`, and let them teach. It resumes."""
    config = yaml.safe_load(write_experiment(folder).read_text())
    config["models"] = {
        name + suffix: {"arch": f"{family}_micro", "direction": direction}
        for name, family in MODELS.items()
        for direction, suffix in (("l2r", ""), ("r2l", "_r2l"))
    }
    config["training"] = {"max_updates": 200, "tokens_per_update": 512, "dropout": 0.1}
    config["methods"] = {"rsl": {"models": ["transformer"]}}
    (path := folder / "benchmarks.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    words = ["rsl", "run", str(path), "--out", str(folder / "run"), "--until", "e_step_1"]
    subprocess.run(words, stdout=sys.stderr, check=True)
