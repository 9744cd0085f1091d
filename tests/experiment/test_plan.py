"""What each change to an experiment makes run again."""

import gzip
import re
import shlex

import pytest
from experiments import pair, write_config
from fairseq import options

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.experiment import Experiment
from rsl_fairseq.experiment.config.loading import load
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.config.rounds import KINDS
from rsl_fairseq.experiment.execution.controller import Controller
from rsl_fairseq.experiment.planning.plan import steps_until
from rsl_fairseq.storage import write_json

BASE = {"base/one", "base/two"}
RSL, CONTINUED, SELF = (
    {f"{method}/round_1/{model}" for model in ("one", "two")}
    for method in ("rsl", "continued", "self_training")
)
TUNED = RSL | CONTINUED | SELF
GPUS = Machine(gpus=8, gpus_per_training=4, precision="fp16")


def plan(folder, machine=None, **changes):
    steps = Controller(write_config(folder, **changes), folder / "run", machine or Machine()).steps
    return {step.name: step for step in steps}


def teachers_of(steps, method):
    return fairseq_commands(steps[f"{method}/round_1/one/train"])[0].teachers


def retrained(before, after):
    changed = (name for name in before if name in after and before[name].key != after[name].key)
    return {name.removesuffix("/train") for name in changed if re.search("(one|two)/train$", name)}


def fairseq_commands(step):
    """The step's fairseq commands, parsed by fairseq."""
    parsers = {"train": options.get_training_parser, "generate": options.get_generation_parser}
    found = re.findall(r"fairseq-(train|generate) (.*)", re.sub(r'"\$\(cat .*', "1", step.script))
    return [options.parse_args_and_arch(parsers[name](), shlex.split(rest)) for name, rest in found]


@pytest.mark.parametrize(
    ("changes", "wanted"),
    [
        ({"rounds__count": 2}, set()),
        ({"methods": {"rsl": None, "other": {"kind": "rsl", "own_outputs": "imitate"}}}, set()),
        ({"data__test__more": pair("dev")}, set()),
        ({"evaluation": {"last_checkpoint": True, "ensembles": {"e": ["one", "two"]}}}, set()),
        ({"data__mono_target": "synthetic.test.de", "cleaning__held_out": False}, set()),
        ({"rounds__training__consistency": True}, TUNED),
        ({"data__mono_source": []}, RSL | SELF),
        ({"data__dev": pair("test")}, RSL | SELF),
        ({"decoding__length_penalty": 0.6}, RSL | SELF),
        ({"rounds__beam": 3}, RSL | SELF),
        ({"rounds__real_per_pseudo": 2}, RSL | SELF),
        ({"rounds__own_outputs": "imitate"}, RSL),
        ({"models__three": {"arch": "rsl_convs2s_micro"}}, RSL),
        ({"rounds__closing_share": 0}, TUNED),
        ({"rounds__training__dropout": 0.1}, TUNED),
        ({"models__one__seed": 5}, RSL | {name for name in BASE | TUNED if name.endswith("one")}),
        ({"training__tokens_per_update": 999}, BASE | TUNED),
        ({"training__average": 9}, BASE | TUNED),
        ({"text__subwords": "bpe"}, BASE | TUNED),
        ({"data__train": [pair("train"), pair("test")], "cleaning__held_out": False}, BASE | TUNED),
    ],
)
def test_a_change_retrains_only_what_uses_it(tmp_path, changes, wanted):
    assert retrained(plan(tmp_path), plan(tmp_path, **changes)) == wanted


def test_no_key_depends_on_hardware_or_on_how_a_file_is_stored(tmp_path):
    before = plan(tmp_path)
    text = (tmp_path / "synthetic.mono.en").read_bytes()
    (tmp_path / "mono.gz").write_bytes(gzip.compress(text.replace(b"\n", b"\r\n")))
    after = plan(tmp_path, GPUS, data__mono_source="mono.gz")
    assert [step.key for step in after.values()] == [step.key for step in before.values()]


def test_an_edited_line_gives_a_new_checkpoint_folder(tmp_path):
    before = plan(tmp_path)["base/one/train"]
    target = tmp_path / "synthetic.train.de"
    target.write_text("Nun " + target.read_text())
    after = plan(tmp_path)["base/one/train"]
    assert fairseq_commands(before)[0].save_dir != fairseq_commands(after)[0].save_dir


@pytest.mark.parametrize("machine", [Machine(), GPUS, Machine(gpus=8, gpus_per_training=8)])
def test_an_update_has_the_same_tokens_on_any_hardware(tmp_path, machine):
    step = plan(tmp_path, machine, training__tokens_per_update=32_768)["base/one/train"]
    (args,) = fairseq_commands(step)
    assert (args.max_tokens, args.update_freq[0] * args.distributed_world_size) == (4096, 8)
    assert step.gpus == min(machine.gpus, machine.gpus_per_training)


def test_controls_get_the_same_updates_and_schedule(tmp_path):
    steps = plan(tmp_path)
    for name in TUNED:
        tuning, closing = fairseq_commands(steps[f"{name}/train"])
        assert (tuning.max_update, closing.max_update, tuning.lr) == (16, 4, [0.004])
        teachers = "one,two" if name in RSL else name[-3:] if name in SELF else ""
        assert (tuning.teachers, closing.teachers) == (teachers, "")
        assert closing.finetune_from_model == f"{tuning.save_dir}/checkpoint_last.pt"


def test_the_papers_settings_reach_fairseq(tmp_path):
    rounds = {"count": 2, "pseudo_labels": "sampling", "shard_lines": 50}
    methods = {"rsl": {"kind": "rsl_paper"}}
    steps = plan(tmp_path, GPUS, rounds=rounds, methods=methods, training__schedule="inverse_sqrt")
    (train,) = fairseq_commands(steps["rsl/round_2/two/train"])
    assert (train.reverse_kl_form, train.lr_scheduler, train.fp16) == (
        "exact",
        "inverse_sqrt",
        True,
    )
    assert train.peer_scores == "rsl/round_2/scores/two.npy"
    assert train.finetune_from_model == "rsl/round_1/two/model.pt"
    assert (train.teacher_logits, train.real_per_pseudo) == (None, 1)
    (name,) = (name for name in steps if re.fullmatch("rsl/round_1/two/e_step/.*/shard_2", name))
    (generate,) = fairseq_commands(steps[name])
    assert (generate.shard, generate.sampling, generate.lenpen) == ("2/3", True, 0.6)


def test_each_kind_of_method_has_its_teachers_and_controls(tmp_path):
    methods = dict.fromkeys(KINDS) | {"chosen": {"kind": "rsl", "teachers": ["two", "three"]}}
    methods["longer"] = {"kind": "continued", "training": {"max_updates": 21}}
    more = {"data__mono_target": "synthetic.train.de", "methods": methods}
    steps = plan(tmp_path, models__three={"arch": "rsl_convs2s_micro"}, **more)
    wanted = dict.fromkeys(["rsl", "rsl_paper", "bt_rsl"], "one,three,two")
    wanted |= dict.fromkeys(["continued", "consistency", "back_translation", "longer"], "")
    wanted |= dict.fromkeys(["self_training", "bt_self_training"], "one")
    wanted |= {"ml_nmt": "one,three", "chosen": "three,two"}
    assert {method: teachers_of(steps, method) for method in methods} == wanted
    controls = load(Experiment, tmp_path / "experiment.yaml").controls("bt_rsl", "one")
    assert controls == ["back_translation", "bt_self_training", "continued"]


@pytest.mark.parametrize(("gains", "rounds"), [((1, 0.2), 2), ((0.1, 5), 1), ((1, 1), 3)])
def test_rounds_stop_after_one_that_gains_too_little(tmp_path, gains, rounds):
    config = write_config(tmp_path, rounds__count=3, rounds__min_gain=0.3, methods=["continued"])
    controller = Controller(config, tmp_path / "run", Machine())
    controller.folder.save_plan(controller.steps)
    for step in (step for step in controller.steps if step.name.endswith("/calibrate")):
        number = int(re.sub(r"\D", "", step.name) or 0)
        for output in step.outputs if number < 3 else ():
            write_json(tmp_path / "run" / output, {"bleu": 20 + sum(gains[:number])})
        controller.folder.mark_done(step)
    names = " ".join(step.name for step in Controller(config, tmp_path / "run", Machine()).steps)
    assert max(map(int, re.findall(r"round_(\d)", names))) == rounds


def test_no_e_step_runs_without_a_method_that_needs_it(tmp_path):
    assert not any(
        "e_step" in step.stage for step in plan(tmp_path, methods=["continued"]).values()
    )


def test_every_stage_can_run_without_those_after_it(tmp_path):
    methods = {"rsl": {"models": ["one"], "own_outputs": "reverse_kl"}, "self_training": None}
    pending = steps = list(plan(tmp_path, rounds__count=2, methods=methods).values())
    with pytest.raises(UserError, match="--until must be one of start, prepare, base, e_step_1"):
        steps_until("m_step_3", 2, steps, pending)
    done, stages = set(), []
    for until in ("prepare", "base", "e_step", "m_step", "e_step", "m_step", "evaluate"):
        for step in (now := steps_until(until, 2, steps, pending)):
            assert done.issuperset(step.after)
            done.add(step.name)
        stages += {step.stage for step in now}
        pending = [step for step in pending if step.name not in done]
    assert stages == ["prepare", "base", "e_step_1", "m_step_1", "e_step_2", "m_step_2", "evaluate"]
    assert not pending


def test_keys_are_those_that_stored_runs_have(tmp_path):
    """The last step's key depends on all others. If it changes, users' runs train again."""
    assert plan(tmp_path, rounds__own_outputs="reverse_kl")["results"].key == "43bd1778088abffd"
