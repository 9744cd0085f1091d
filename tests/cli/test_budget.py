"""`rsl init --hours`, with a clock on which only the amount of work counts."""

import random

import pytest
import yaml
from experiments import rsl, write_config

from rsl_fairseq import UserError
from rsl_fairseq.cli.drafting import budget
from rsl_fairseq.experiment.config.config_file import Config
from rsl_fairseq.experiment.config.loading import load
from rsl_fairseq.experiment.config.machine import Machine


class WorkTimer:
    has_devices = True

    def __init__(self, *_):
        pass

    def seconds(self, steps):
        rates = {"train": 1e-3, "search": 1.0}
        return {x.name: sum(y.amount * rates.get(y.kind, 0) for y in x.work) for x in steps}


@pytest.fixture
def init(tmp_path, monkeypatch):
    monkeypatch.setattr(budget, "StepTimer", WorkTimer)
    monkeypatch.setattr("rsl_fairseq.cli.init.MOST_BYTES_TO_TIME", 10**8)
    write_config(tmp_path)
    (tmp_path / "one.yaml").write_text("cores: 1")
    files = [tmp_path / f"synthetic.train.{x}" for x in ("en", "de")]
    for name, side in [(x, y) for x in ("dev", "test") for y in ("en", "de")]:
        files += f"--{name}", tmp_path / f"synthetic.{name}.{side}"
    words = *files, "--langs", "en-de", "--machine", tmp_path / "one.yaml"
    return lambda *more: rsl("init", *words, "--out", tmp_path / "new.yaml", *more)


@pytest.mark.parametrize(
    ("hours", "lost", "kept"),
    [
        (6, "the control self_training", "continued"),
        (0.2, "of the updates", "nothing"),
    ],
)
def test_the_config_takes_nearly_the_hours_and_says_what_it_lost(init, tmp_path, hours, lost, kept):
    said = init("--hours", hours).partition("gives up")[2]
    assert lost in said and kept not in said
    settings = load(Config, tmp_path / "new.yaml").given()
    best = settings["models"]["dynamicconv"]
    assert best["training"]["consistency"] and "--decoder-layers 4" in best["flags"]
    estimate = budget.Estimator(settings, Machine(cores=1)).seconds(settings) / 3600
    assert 0.85 * hours < estimate <= hours


@pytest.mark.parametrize("cores", [1, 2, 8])
def test_any_budget_below_the_whole_runs_is_used_to_within_a_quarter(init, tmp_path, cores):
    init()
    whole = load(Config, tmp_path / "new.yaml").given()
    estimator = budget.Estimator(whole, Machine(cores=cores))
    most, draw = estimator.seconds(whole), random.Random(cores)
    for tenth in range(10):
        seconds = most * 0.05 ** ((tenth + draw.random()) / 10)
        settings, lost = budget.fitted(whole, estimator, seconds / 3600)
        assert lost and 0.75 * seconds < estimator.seconds(settings) <= seconds
        if len(settings["models"]) == 1:
            assert lost[0].startswith("RSL") and settings["data"] == whole["data"]


@pytest.mark.parametrize("more", [(), ("--hours", 100)])
def test_with_time_enough_nothing_is_lost_and_the_controls_cost_is_told(init, tmp_path, more):
    said = init(*more)
    assert "of which the methods besides rsl take" in said and "gives up" not in said
    assert len(yaml.safe_load((tmp_path / "new.yaml").read_text())["methods"]) == 3


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (("--hours", 0.001), "must be at least 0.0"),
        (("--hours", 0), "must be above 0"),
        (("--hours", 1, "--updates", 50), "takes no --updates"),
    ],
)
def test_hours_that_cannot_be_met_are_refused_and_leave_no_config(init, tmp_path, more, message):
    with pytest.raises(UserError, match=message):
        init(*more)
    assert not (tmp_path / "new.yaml").exists()
