"""A very small experiment as files, and the commands that run it."""

import contextlib
import copy
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from unittest import mock

import pytest
import warm
import yaml
from typer.testing import CliRunner

from rsl_fairseq.cli.demo_corpus.files import write_corpus
from rsl_fairseq.cli.main import app
from rsl_fairseq.experiment.config.config_file import Config
from rsl_fairseq.experiment.config.defaults import Defaults
from rsl_fairseq.experiment.config.loading import load
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.config.resolving import resolve
from rsl_fairseq.experiment.planning.inputs import SIDES, Content, Inputs
from rsl_fairseq.experiment.planning.plan import Choices, make_plan
from rsl_fairseq.experiment.planning.planner import Planner
from rsl_fairseq.inference.model_folder import DecodingSettings
from rsl_fairseq.text.readers.corpus import Corpus

KINDS = Defaults().kinds
ROOT = Path(__file__).parent.parent
CPU = ROOT / "tests/cpu.yaml"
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
        section[key] = copy.deepcopy(value)
    (folder / "experiment.yaml").write_text(yaml.safe_dump(settings))
    return folder / "experiment.yaml"


def resolved(config, sizes=None):
    """The plan of a config file, without a look at its data."""
    return resolve(load(Config, config), sizes, Defaults())


def steps_of(experiment, lines=1000, machine=None):
    """The steps of a plan by name, as if each part of its data had so many lines."""
    content = Content([Corpus((), experiment.pair)], "digest", Counter(kept=lines))
    sets = dict.fromkeys(["dev", *experiment.data.test], content)
    inputs = Inputs(dict.fromkeys(SIDES, content), sets, [])
    planner = Planner(experiment, machine or Machine(), inputs)
    return {step.name: step for step in make_plan(planner, Choices.open(experiment))}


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


@contextlib.contextmanager
def warm_server(folder):
    """Yields a file for `BASH_ENV`, under which steps start from `warm.py`."""
    options = {"cwd": folder, "env": environment(), "stdout": subprocess.PIPE, "process_group": 0}
    with subprocess.Popen([sys.executable, warm.__file__], **options) as server:
        try:
            assert server.stdout.readline() == b"ready\n"
            yield folder / "functions.sh"
        finally:
            os.killpg(server.pid, signal.SIGKILL)  # With any command that hangs.


def run_steps(functions, config, out, until="evaluate", retrain=False):
    """See the fixture `run_here`. Snakemake and its processes would take most of the time."""
    from rsl_fairseq.experiment.execution import controller, retraining
    from rsl_fairseq.experiment.execution.job import find_step, run_step

    def one_by_one(folder, steps, _):
        for step in steps:
            run_step(folder, find_step(folder, step.name, step.version))

    events = out / "logs/events.log"
    before = len(events.read_text()) if events.exists() else 0
    with (
        mock.patch.dict(os.environ, BASH_ENV=str(functions)),
        mock.patch.object(controller, "schedule", one_by_one),
        mock.patch.object(retraining, "schedule", one_by_one),
    ):
        controller.Controller(config, out, Machine(cores=1)).run(until, retrain=retrain)
    return re.findall(r"started  (.*)", events.read_text()[before:])


def small_run_config(folder):
    """See the fixture `small_run`."""
    write_corpus(folder, {"train": 300, "dev": 20, "test": 12, "mono": 60})
    sizes = "layers=1", "embed-dim=24", "ffn-embed-dim=48"
    flags = [f"--{side}-{size}" for side in ("encoder", "decoder") for size in sizes]
    training = {"max_updates": 400, "tokens_per_update": 400, "learning_rate": 0.02}
    return write_config(
        folder,
        text={"size": 400},
        models__two__arch="rsl_dynamicconv_micro",
        training=training | {"dropout": 0, "flags": flags},
        rounds={"count": 0},
    )


def tuning_config(source, folder, **changes):
    """A config in `folder` with the text and the two base models of `small_run` or `release_1`."""
    for path in source.glob("synthetic.*"):
        if not (folder / path.name).exists():
            (folder / path.name).write_bytes(path.read_bytes())
    settings = {
        "models": {name: {"from": str(source / "run/base" / name)} for name in ("one", "two")},
        "training": {"tokens_per_update": 400},
        "rounds": {"closing_share": 0, "training": {"max_updates": 4, "learning_rate": 0.001}},
        "rounds__auto_settings": False,
        "methods": {"rsl": {"models": ["one"]}},
    }
    return write_config(folder, **settings | changes)


def results_of(run):
    return json.loads((run / "results.json").read_text())


def allowing_loops(model, folder):
    """A copy of a model folder whose search may loop, as those of releases 1 and 2 did."""
    copy = shutil.copytree(model, folder / "looping")
    settings = DecodingSettings.load(copy)
    replace(settings, options=settings.options | {"allow_loops": True}).save(copy)
    return copy
