"""On a real one-node Slurm. As root, with Debian's slurm-wlm, munge and iproute2:

RSL_TEST_SLURM=1 pytest tests/experiment/test_slurm.py
"""

import os
import re

import pytest
import yaml
from experiments import ROOT, call, results_of, tuning_config, write_config

from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.experiment.planning.step import Step

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not os.getenv("RSL_TEST_SLURM"), reason="set RSL_TEST_SLURM=1"),
]

SCHEDULE = """
from pathlib import Path
from rsl_fairseq.experiment.config.loading import load
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.experiment.execution.scheduling import schedule

run = RunFolder(Path())
schedule(run, run.plan(), load(Machine, Path("machine.yaml")))
"""
UNTIL = 'await() { until eval "$1"; do sleep 0.2; done; }\n'
# It hangs at its first start, and ends at its second.
HANGS_ONCE = "echo x >>starts; [ $(wc -l <starts) -gt 1 ] || sleep 999; touch out"
JOB = "$(squeue --noheader --format=%i)"
PREEMPT = "sbatch --partition=urgent --cpus-per-task=2 --mem=100M --wrap true"
RUN = "rsl run experiment.yaml --out run --machine machine.yaml"


def on_a_cluster(folder, script, steps=(), machine=None, check=True, **slurm):
    """The output of a bash script, in which `python schedule.py` runs `steps`."""
    settings = {"cores": 2, "slurm": {"memory_mb": 1000, "poll_seconds": 1, "retries": 0} | slurm}
    (folder / "machine.yaml").write_text(yaml.safe_dump(settings | (machine or {})))
    (folder / "schedule.py").write_text(SCHEDULE)
    if steps:
        RunFolder(folder).save_plan(steps)
    cluster = ROOT / "tests/one_node_slurm.sh", folder / "slurm"
    return call(*cluster, "timeout", "15m", "bash", "-ec", UNTIL + script, cwd=folder, check=check)


def events(folder):
    return (folder / "logs/events.log").read_text()


def test_jobs_get_the_gpus_that_slurm_chose_and_cpu_jobs_their_own_settings(tmp_path):
    script = "echo $CUDA_VISIBLE_DEVICES >{}; timeout 99 sh -c 'until [ -s {} ]; do sleep 1; done'"
    steps = [
        Step(a, "base", script.format(a, b), [a], gpus=gpus)
        for a, b, gpus in (("a", "b", 3), ("b", "a", 1))
    ]
    output = on_a_cluster(
        tmp_path,
        "python schedule.py; squeue --states=all --noheader --format='%j %P %l %m %f %c %n|'",
        [*steps, Step("c", "base", "touch c", ["c"], after=["a"], threads=2)],
        {"gpus": 4},
        gpu_model="v100-32gb",
        constraint="volta",
        minutes=60,
        extra="--nodelist localhost",
        cpu={"partition": "short", "minutes": 5, "memory_mb": 500, "constraint": "", "extra": ""},
    )
    first, second = ((tmp_path / name).read_text().strip().split(",") for name in "ab")
    assert (len(first), sorted(first + second)) == (3, list("0123"))
    assert sorted(re.findall(r"(.)@\w+ (.*?) ?\|", output)) == [
        ("a", "all 1:00:00 1000M volta 1 localhost"),
        ("b", "all 1:00:00 1000M volta 1 localhost"),
        ("c", "short 5:00 500M (null) 2"),
    ]


@pytest.mark.parametrize(
    ("blow", "slurm", "ending", "done"),
    [
        (PREEMPT, {}, "PREEMPTED", True),
        (PREEMPT, {"partition": "requeue"}, None, True),
        (f"scancel {JOB}", {"retries": 1}, "CANCELLED", True),
        (f"scancel {JOB}", {}, "CANCELLED", False),
        (f"scontrol update JobId={JOB} TimeLimit=1", {"retries": 1}, "TIMEOUT", True),
    ],
    ids=["preempted", "requeued", "cancelled", "cancelled_for_good", "out_of_time"],
)
def test_a_job_that_slurm_ends_is_submitted_again(tmp_path, blow, slurm, ending, done):
    steps = [Step("out", "base", HANGS_ONCE, ["out"])]
    script = f"python schedule.py & await '[ -s starts ]'; {blow}; wait $!"
    on_a_cluster(tmp_path, script, steps, **slurm)
    assert re.findall(r"ended +out: job \d+ is (\w+)", events(tmp_path)) == [ending] * bool(ending)
    assert (not RunFolder(tmp_path).pending(steps)) == done
    assert (tmp_path / "starts").read_text() == "x\n" * (1 + done)


def test_a_job_that_can_never_start_says_why_and_is_cancelled(tmp_path):
    script = "python schedule.py; squeue --states=all --noheader --format=%T"
    steps = [Step("out", "base", "true", ["out"])]
    assert on_a_cluster(tmp_path, script, steps, partition="short", retries=3) == "CANCELLED\n"
    assert "will not start it: PartitionTimeLimit" in events(tmp_path)


def test_a_job_that_is_held_says_so_and_goes_on_once_released(tmp_path):
    script = """
    python schedule.py & await 'grep -qs "cannot start: JobHeldUser" logs/events.log'
    scontrol release 1; wait $!
    """
    on_a_cluster(tmp_path, script, [Step("out", "base", "touch out", ["out"])], extra="--hold")
    assert (tmp_path / "out").exists() and events(tmp_path).count("queued") == 1


def test_the_job_of_a_killed_controller_is_waited_for_and_not_submitted_twice(tmp_path):
    steps = [Step("out", "base", "touch began; until [ -e out ]; do sleep 1; done", ["out"])]
    script = """
    python schedule.py & await '[ -e began ]'; kill -9 $!
    python schedule.py & await 'grep -q "earlier start" logs/events.log'; touch out; wait $!
    """
    on_a_cluster(tmp_path, script, steps)
    assert events(tmp_path).count("queued") == 1 and not RunFolder(tmp_path).pending(steps)


@pytest.mark.parametrize(("name", "status"), [("INT", 130), ("TERM", 143)])
def test_a_signal_cancels_the_runs_jobs_and_no_others(tmp_path, name, status):
    write_config(tmp_path)
    (tmp_path / "hang").write_text("rsl() { if [ $1 = tool ]; then touch hanging; sleep 999; fi; }")
    script = f"""
    sbatch --job-name=other --mem=100M --wrap 'sleep 999'
    set -m; BASH_ENV=$PWD/hang {RUN} --until prepare 2>&1 &
    await '[ -e run/hanging ] && squeue --states=pending | grep -q data'
    kill -{name} -- -$!; wait $! || echo "status $?"
    await '! squeue --states=completing | grep -q data'; squeue --noheader --format='left %j'
    """
    output = on_a_cluster(tmp_path, script, retries=3)
    assert f"status {status}" in output and "Stopped." in output and "FAILED" not in output
    assert re.findall("left (.*)", output) == ["other"]


def test_what_slurm_would_refuse_is_refused_before_anything_is_submitted(tmp_path):
    write_config(tmp_path)
    wrong = {
        "partition: nowhere": "nvalid partition",
        "gpu_model: a100-80gb": "not available|nvalid generic resource",
        "constraint: ampere": "Invalid feature",
        "memory_mb: 99000": "Memory specification|not available",
        "cpu: {partition: short}": "slurm.cpu(?s:.*)1440, but the partition short allows 30",
        "extra: --no-such-option": "unrecognized option",
    }
    for at, setting in enumerate(wrong):
        slurm = {"memory_mb": 1000} | yaml.safe_load(setting)
        (tmp_path / f"{at}.yaml").write_text(
            yaml.safe_dump({"gpus": 1, "cores": 2, "slurm": slurm})
        )
    run = "timeout 99 " + RUN.replace("machine.yaml", "$file")
    script = f"for file in ?.yaml; do {run} 2>&1 || echo ===; done; squeue --states=all --noheader"
    *answers, jobs = on_a_cluster(tmp_path, script).split("===\n")
    for answer, cause in zip(answers, wrong.values(), strict=True):
        assert re.search(cause, answer) and "Nothing has been submitted" in answer, answer
    assert not jobs and not (tmp_path / "run").exists()


def test_a_whole_run_of_tiny_models_finishes(tmp_path, small_run):
    tuning_config(small_run, tmp_path, decoding__length_penalty=1.0, data__test={})
    on_a_cluster(tmp_path, RUN, memory_mb=2000)
    assert {score["method"] for score in results_of(tmp_path / "run")["scores"]} == {"base", "rsl"}
