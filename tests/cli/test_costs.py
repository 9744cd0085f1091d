"""The estimate of a run's cost."""

import re
import shutil
from itertools import cycle
from types import SimpleNamespace

import pytest
from experiments import resolved, rsl, write_config
from toys import STEPWISE, make_model, make_task

from rsl_fairseq import UserError
from rsl_fairseq.cli.checks.costs.disk import Disk, check_disk
from rsl_fairseq.cli.checks.costs.sizes import shape, weights
from rsl_fairseq.cli.checks.costs.table import _wall, wall_time
from rsl_fairseq.cli.checks.costs.timing import steady_seconds
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.execution.controller import Controller
from rsl_fairseq.experiment.execution.run_folder import Status
from rsl_fairseq.experiment.planning.step import Step


@pytest.mark.parametrize("family", STEPWISE)
def test_the_weights_are_counted_without_building_the_model(tmp_path, family):
    model = make_model(family, task=make_task(1000), size="tiny", width=0, encoder_layers=7)
    real = sum(each.numel() for each in model.parameters()) - 128_000  # It has three tables.
    model = {"arch": f"{family}_tiny", "training": {"flags": "--encoder-layers=7"}}
    found = weights(
        shape(resolved(write_config(tmp_path, models__one=model)).models["one"]), 1000, joint=False
    )
    assert found == pytest.approx(real, rel=0.15)


def test_a_timing_is_not_misled_by_slow_first_tries_or_by_one_odd_try():
    tries = iter([0.25, 0.14, 0.08, 0.01, 0.08, 0.2, 0.08])
    assert steady_seconds(lambda: next(tries), 0) == pytest.approx(0.08)


def test_a_long_timing_evens_out_a_machine_whose_speed_changes():
    def machine():
        return cycle([0.1] * 20 + [0.2] * 10).__next__  # It is slow for half of the time.

    assert steady_seconds(machine(), 0) == pytest.approx(0.1)
    assert steady_seconds(machine(), 8) == pytest.approx(4 / 30, rel=0.03)


def test_steps_share_the_devices_and_wait_for_each_other():
    seconds = {"a": 10, "a2": 1, "b": 10, "c": 4}
    steps = [Step(x, "", "", [], after=["a"] * (x == "a2"), gpus=1) for x in seconds]
    machines = Machine(cores=1), Machine(cores=2), Machine(gpus=8)
    assert [_wall(steps, seconds, each) for each in machines] == [25, 14, 11]


def test_the_reverse_model_trains_beside_the_base_models():
    steps = [
        Step("base/one/train", "base", "", []),
        Step("reverse/train", "on_demand", "", []),
        Step("rsl/round_1/one/train", "m_step_1", "", [], after=["reverse/train"]),
    ]
    seconds = dict(zip((step.name for step in steps), (10, 6, 3), strict=True))
    assert [wall_time(steps, seconds, 1, Machine(cores=x)) for x in (1, 2)] == [19, 13]


def test_the_disk_grows_with_the_monolingual_text_and_a_full_one_is_refused(tmp_path, monkeypatch):
    def needed():
        controller = Controller(
            write_config(tmp_path), tmp_path / "run", machine := Machine(cores=1)
        )
        return Disk(controller.experiment, controller.inputs, machine).kept(controller.steps)

    small = needed()
    (tmp_path / "synthetic.mono.en").write_text("".join(f"{n:099}\n" for n in range(5000)))
    assert 20 < (needed() - small) / 500_000 < 70  # copies: two teachers, ranks, and two methods
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=small))
    for command in ("run", "plan"):
        with pytest.raises(
            UserError, match=r"need about \d+ MB, but the disk of .* has \d+ MB free"
        ):
            rsl(command, tmp_path / "experiment.yaml", "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_run_that_fitted_the_disk_still_fits_after_writing_checkpoints(tmp_path, monkeypatch):
    controller = Controller(write_config(tmp_path), tmp_path / "run", machine := Machine(cores=1))
    steps = [step for step in controller.steps if step.name == "base/one/train"]
    controller.statuses["base/one/train"] = Status("will run", key="key")
    disk = Disk(controller.experiment, controller.inputs, machine)
    written = int(disk.temporary(steps))
    free = SimpleNamespace(free=disk.kept(steps) + 1)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: free)

    def write_checkpoints(key):
        (folder,) = steps[0].checkpoint_folders(key)
        (tmp_path / "run" / folder).mkdir(parents=True)
        with (tmp_path / "run" / folder / "checkpoint_last.pt").open("wb") as file:
            file.truncate(written)

    write_checkpoints("earlier_settings")
    with pytest.raises(UserError, match="need about"):
        check_disk(controller, steps)
    write_checkpoints("key")
    check_disk(controller, steps)
    free.free /= 2
    with pytest.raises(UserError, match="need about"):
        check_disk(controller, steps)


@pytest.mark.slow
def test_each_stage_has_a_row_and_absent_gpus_give_no_times(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    config = write_config(tmp_path, models__one__arch="rsl_convs2s_micro")
    output = rsl("run", config, "--out", tmp_path / "run", "--dry-run", "--until", "e_step")
    rows = [line.replace(" ", "").split("|")[1:-1] for line in output.splitlines() if "|" in line]
    assert [row[0] for row in rows[2:]] == ["prepare", "base", "labels", "e_step_1", "all"]
    assert rows[0][2] == "core-hours" and re.fullmatch(r"[1-9]\d*(s|min)", rows[-1][1])
    (tmp_path / "gpus.yaml").write_text("gpus: 8")
    output = rsl("check", config, "--machine", tmp_path / "gpus.yaml")
    assert "GPU-hours" in output and "There are no times" in output and " min" not in output
