"""A very small experiment as files, and the commands that run it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from rsl_fairseq.cli.demo_corpus.files import write_corpus
from rsl_fairseq.cli.main import app

ROOT = Path(__file__).parent.parent
CPU = ROOT / "configs/machines/cpu.yaml"
PUBLIC = ROOT.parent / "shared/data"
needs_public_data = pytest.mark.skipif(
    not PUBLIC.exists(), reason="the public test files are not beside the checkout"
)


def pair(split):
    return {"source": f"synthetic.{split}.en", "target": f"synthetic.{split}.de"}


SMALL = {
    "languages": {"source": "en", "target": "de"},
    "data": {
        "train": [pair("train")],
        "dev": pair("dev"),
        "test": {"held_out": pair("test")},
        "mono_source": ["synthetic.mono.en"],
    },
    "models": {
        "one": {"arch": "rsl_transformer_micro"},
        "two": {"arch": "rsl_hybrid_rnmt_micro", "direction": "r2l"},
    },
    "training": {"max_updates": 60},
    "rounds": {"count": 1, "training": {"max_updates": 20}},
}


def write_config(folder, **changes):
    """`changes` maps keys such as `rounds__count` to their values."""
    if not (folder / "synthetic.train.en").exists():
        write_corpus(folder, {"train": 101, "dev": 13, "test": 11, "mono": 30})
    settings = yaml.safe_load(yaml.safe_dump(SMALL))
    for path, value in changes.items():
        *parents, key = path.split("__")
        section = settings
        for parent in parents:
            section = section.setdefault(parent, {})
        section[key] = value
    (folder / "experiment.yaml").write_text(yaml.safe_dump(settings))
    return folder / "experiment.yaml"


def call(*words, stdin="", check=True, cwd=None):
    """A command's output. With `check` off it must fail, and its errors are in the output."""
    result = subprocess.run(
        list(map(str, words)), input=stdin.encode(), capture_output=True, env=environment(), cwd=cwd
    )
    output = (result.stdout + result.stderr * (not check)).decode()
    assert (result.returncode == 0) == check, output + result.stderr.decode()
    return output


def environment():
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return os.environ | {"PATH": path, "OMP_NUM_THREADS": "1"}


def rsl(*words):
    """What a quick command prints, run in this process. A fault is raised."""
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def results_of(run):
    return json.loads((run / "results.json").read_text())
