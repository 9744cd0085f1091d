"""A flag in a config acts in every phase, or is refused with the key to use."""

import ast
import re

import pytest
from experiments import KINDS, ROOT, resolved, rsl, tuning_config, write_config

from rsl_fairseq import UserError
from rsl_fairseq.cli.checks.fairseq_flags import _aliases, check_flags
from rsl_fairseq.cli.checks.reserved_flags import reserved_flags
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.execution.controller import Controller

# The run passes these too, but before the config's flags, and no key stands for them.
FREE = {
    *(
        "--optimizer",
        "--adam-betas",
        "--share-all-embeddings",
        "--share-decoder-input-output-embed",
    ),
    *("--save-interval", "--validate-interval", "--no-epoch-checkpoints"),
}
MARK = "--adam-eps"


def check(folder, on_gpu=False, **changes):
    check_flags(resolved(write_config(folder, **changes)), on_gpu)


@pytest.mark.parametrize(
    "machine",
    [Machine(precision="bf16"), Machine(gpus=2, gpus_per_training=2, precision="fp16")],
    ids=["cpu", "gpus"],
)
def test_each_flag_of_a_planned_training_is_reserved_or_gives_way(tmp_path, machine):
    config = write_config(
        tmp_path,
        methods=dict.fromkeys(KINDS),
        models__three={"arch": "rsl_convs2s_micro"},
        models__four={"arch": "rsl_convs2s_micro", "direction": "r2l"},
        data__mono_target="synthetic.train.de",
        training__flags=f"{MARK} 1e-7",
    )
    steps = Controller(config, tmp_path / "run", machine).steps
    lines = [x for step in steps for x in re.findall(r"fairseq-train .*", step.script)]
    reserved = {*reserved_flags(bool(machine.gpus))}
    assert len(lines) > 50
    for line in lines:
        before, after = ({*re.findall(r"(?<= )--[a-z][\w-]*", x)} for x in line.split(MARK))
        assert (before - reserved - FREE, after - reserved) == (set(), set())


def test_each_flag_that_the_planner_can_pass_is_known():
    """By the source, since some flags come only with settings that no plan above has."""
    written = set()
    for name in ("fairseq_commands", "model_steps", "round_steps", "augment_steps"):
        tree = ast.parse((ROOT / f"rsl_fairseq/experiment/planning/{name}.py").read_text())
        calls = (x for x in ast.walk(tree) if isinstance(x, ast.Call))
        words = (y.arg for x in calls if ast.unparse(x.func) == "flags" for y in x.keywords)
        written |= {f"--{word.replace('_', '-')}" for word in words if word}
    for_other_commands = {"--device", "--precision", "--model-overrides"}
    missed = (written & {*_aliases()}) - {*reserved_flags(False)} - FREE - for_other_commands
    assert "--back-translation-noise" in written and not missed


@pytest.mark.parametrize(
    ("place", "flags", "message"),
    [
        ("training", "--max-tokens 99", "training of one .*--max-tokens.*tokens_per_update"),
        ("training", "--adam-eps 1e-7 --lr=0.1", "`training.flags` has --lr,.*learning_rate"),
        ("training", "-sde", "has -s,.*languages"),
        ("training", "--num-workers 2", "Leave it out: on a CPU"),
        ("rounds__training", "--max-update 40", "rsl rounds of one .*max_updates"),
        ("models__two", "-a rsl_convs2s_micro", "two .*the model's `flags` has -a,.*`arch`"),
        ("models__two", "--ce-weight 1", "training.consistency"),
        ("models__two", "--max-upd 40", "--max-upd"),
    ],
)
def test_a_reserved_flag_is_refused_in_any_spelling(tmp_path, place, flags, message):
    with pytest.raises(UserError, match=message):
        check(tmp_path, **{f"{place}__flags": flags})


@pytest.mark.slow
def test_flags_that_act_are_allowed(tmp_path):
    flags = "--optimizer adam --adam-betas 0.9,0.99 --num-workers 2 --patience -1 --amp"
    check(tmp_path, on_gpu=True, training__flags=flags)


@pytest.mark.slow
def test_a_size_that_the_checkpoint_would_overrule_is_refused(tmp_path, small_run):
    config = tuning_config(small_run, tmp_path, models__one__flags="--encoder-layers 3")
    with pytest.raises(UserError, match=r"--encoder-layers, which .*model.pt decides"):
        check_flags(resolved(config))


@pytest.mark.slow
def test_a_run_stops_before_any_work(tmp_path):
    config = write_config(tmp_path, training__flags="--save-dir mine")
    with pytest.raises(UserError, match="--out"):
        rsl("run", config, "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()
