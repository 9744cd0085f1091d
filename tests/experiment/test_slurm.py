"""On a real one-node Slurm. As root, with Debian's slurm-wlm, munge and iproute2:

RSL_TEST_SLURM=1 pytest tests/experiment/test_slurm.py
"""

import os

import pytest
from experiments import ROOT, call, results_of

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not os.getenv("RSL_TEST_SLURM"), reason="set RSL_TEST_SLURM=1"),
]

# Once the first model has a checkpoint, its job hangs and is given a minute to live.
HANG = """
until ls run/base/transformer/checkpoints/*/checkpoint_last.pt >/dev/null 2>&1; do sleep 1; done
pkill -STOP -f '[-]-save-dir base/transformer/'  # The brackets spare this script.
job=$(squeue --noheader --format='%i %k' | awk '/base_transformer_train/ { print $1 }')
scontrol update JobId="$job" TimeLimit=1
"""
TWO_JOBS = """
from pathlib import Path
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.experiment.execution.scheduling import schedule
from rsl_fairseq.experiment.planning.step import Step

script = "echo $CUDA_VISIBLE_DEVICES >{}; timeout 99 sh -c 'until [ -s {} ]; do sleep 1; done'"
jobs = ("a", "b", 3), ("b", "a", 1)
steps = [Step(a, "base", script.format(a, b), [a], gpus=gpus) for a, b, gpus in jobs]
slurm = {"gpu_model": "v100", "memory_mb": 100, "poll_seconds": 2, "retries": 0}
(run := RunFolder(Path())).save_plan(steps)
schedule(run, steps, Machine(gpus=4, slurm=slurm))
assert not run.pending(steps)
"""


def on_a_cluster(folder, *words):
    cluster = ROOT / "tests/one_node_slurm.sh", folder / "slurm"
    return call(*cluster, "timeout", "45m", *words, cwd=folder)


def test_jobs_get_the_gpus_that_slurm_chose(tmp_path):
    on_a_cluster(tmp_path, "python", "-c", TWO_JOBS)
    first, second = ((tmp_path / name).read_text().strip().split(",") for name in "ab")
    assert (len(first), sorted(first + second)) == (3, list("0123"))


def test_the_demo_finishes_though_a_job_runs_out_of_time(tmp_path):
    (tmp_path / "slurm.yaml").write_text("cores: 2\nslurm: {memory_mb: 2000, poll_seconds: 2}")
    on_a_cluster(tmp_path, "bash", "-c", f"({HANG}) & rsl demo --out run --machine slurm.yaml")
    assert "Time limit exhausted" in (tmp_path / "slurm/controller.log").read_text()
    assert (
        "Loaded checkpoint base/" in (tmp_path / "run/logs/base/transformer/train.log").read_text()
    )
    assert results_of(tmp_path / "run")["best"]["round"] == 1
