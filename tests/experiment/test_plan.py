"""What each change to an experiment makes run again."""

import contextlib
import gzip
import json
import re
import shlex

import pytest
from experiments import KINDS, pair, rsl, write_config
from fairseq import options

from rsl_fairseq.cli.main import tools
from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.execution.controller import Controller
from rsl_fairseq.experiment.planning.plan import named_stage, steps_until
from rsl_fairseq.experiment.planning.revisions import REVISIONS
from rsl_fairseq.experiment.planning.step import make_key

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


def keys(steps):
    """As if each step wrote something else for each key."""
    found, checksums = {}, {}
    for step in steps.values():
        found[step.name] = step.key(checksums)
        checksums |= {path: make_key(found[step.name], path) for path in step.outputs}
    return found


def retrained(before, after):
    before, after = keys(before), keys(after)
    changed = (name for name in before if name in after and before[name] != after[name])
    return {name.removesuffix("/train") for name in changed if re.search("(one|two)/train$", name)}


def fairseq_commands(step):
    """The step's fairseq commands, parsed by fairseq."""
    parsers = {"train": options.get_training_parser, "generate": options.get_generation_parser}
    script = re.sub(r'"\$\(rsl tool peers-flag .*?\)"', "--peers=1", step.script)
    script = re.sub(r'"\$\(.*?\)"|\$\(\(.*?\)\)', "1", script)
    found = re.findall(r"fairseq-(train|generate) (.*)", script)
    return [options.parse_args_and_arch(parsers[name](), shlex.split(rest)) for name, rest in found]


@pytest.mark.parametrize(
    ("changes", "wanted"),
    [
        ({"rounds__count": 2}, set()),
        ({"methods": {"rsl": None, "other": {"kind": "rsl", "own_outputs": "imitate"}}}, set()),
        ({"data__test__more": pair("test")}, set()),
        ({"seeds": [1, 2]}, set()),
        ({"seeds": [2]}, TUNED),
        ({"rounds__selector": "random"}, RSL | SELF),
        ({"evaluation": {"last_checkpoint": True, "ensembles": {"e": ["one", "two"]}}}, set()),
        ({"data__mono_target": "synthetic.test.de", "cleaning__held_out": False}, RSL | SELF),
        ({"rounds__training__consistency": True}, TUNED),
        ({"data__mono_source": []}, RSL | SELF),
        ({"data__dev": pair("test"), "data__test": {}}, RSL | SELF),
        ({"decoding__length_penalty": 0.6}, RSL | SELF),
        ({"rounds__beam": 3}, RSL | SELF),
        ({"rounds__real_per_pseudo": 2}, RSL | SELF),
        ({"rounds__own_outputs": "drop"}, RSL),
        ({"models__three": {"arch": "rsl_convs2s_micro"}}, RSL),
        ({"rounds__closing_share": 0}, TUNED),
        ({"rounds__training__dropout": 0.1}, TUNED),
        ({"models__one__seed": 5}, RSL | {name for name in BASE | TUNED if name.endswith("one")}),
        ({"training__tokens_per_update": 999}, BASE | TUNED),
        ({"training__join_share": 0.5}, BASE | TUNED),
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
    assert keys(after) == keys(before)


def test_an_edited_line_gives_a_new_checkpoint_folder(tmp_path):
    before = keys(plan(tmp_path))["base/one/train"]
    target = tmp_path / "synthetic.train.de"
    target.write_text("Nun " + target.read_text())
    steps = plan(tmp_path)
    assert keys(steps)["base/one/train"] != before
    assert (
        fairseq_commands(steps["base/one/train"])[0].save_dir == "base/one/checkpoints/${RSL_KEY}"
    )


@pytest.mark.parametrize("machine", [Machine(), GPUS, Machine(gpus=8, gpus_per_training=8)])
def test_an_update_has_the_same_tokens_on_any_hardware(tmp_path, machine):
    step = plan(tmp_path, machine, training__tokens_per_update=32_768)["base/one/train"]
    (args,) = fairseq_commands(step)
    assert (args.max_tokens, args.update_freq[0] * args.distributed_world_size) == (4096, 8)
    assert step.gpus == min(machine.gpus, machine.gpus_per_training)


def test_controls_get_the_same_updates_and_schedule(tmp_path):
    steps = plan(tmp_path, rounds__top_k=1)
    for name in TUNED:
        tuning, closing = fairseq_commands(steps[f"{name}/train"])
        assert (tuning.max_update, closing.max_update, tuning.lr) == (16, 4, [0.004])
        teachers = "one,two" if name in RSL else name[-3:] if name in SELF else ""
        assert (tuning.teachers, closing.teachers) == (teachers, "")
        assert closing.finetune_from_model == f"{tuning.save_dir}/checkpoint_last.pt"


def test_the_papers_settings_reach_fairseq(tmp_path):
    rounds = {"count": 2, "pseudo_labels": "sampling", "shard_lines": 50}
    methods = {"rsl": {"kind": "rsl_paper", "reverse_kl": {"form": "exact"}}}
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
    (name,) = (x for x in steps if re.fullmatch("rsl/round_1/two/e_step/.*/unlabelled_2", x))
    (generate,) = fairseq_commands(steps[name])
    assert (generate.sampling, generate.lenpen, generate.per_sentence_length_limit) == (
        True,
        0.6,
        True,
    )
    assert name.replace("unlabelled_2", "unlabelled_3") not in steps


def test_each_kind_of_method_has_its_teachers_and_controls(tmp_path):
    methods = dict.fromkeys(KINDS) | {"chosen": {"kind": "rsl", "teachers": ["two", "three"]}}
    methods["longer"] = {"kind": "continued", "training": {"max_updates": 21}}
    more = {"data__mono_target": "synthetic.train.de", "methods": methods}
    more["rounds__selector"] = "consensus"
    steps = plan(tmp_path, models__three={"arch": "rsl_convs2s_micro"}, **more)
    wanted = dict.fromkeys(["rsl", "rsl_paper", "bt_rsl"], "one,three,two")
    wanted |= dict.fromkeys(["continued", "consistency", "back_translation", "longer"], "")
    wanted |= dict.fromkeys(["self_training", "bt_self_training"], "one")
    wanted |= {"ml_nmt": "one,three", "chosen": "three,two"}
    assert {method: teachers_of(steps, method) for method in methods} == wanted
    systems = (x for x in steps["results"].settings if x.startswith("--system"))
    systems = (json.loads(shlex.split(x)[1]) for x in systems)
    controls = {x["method"]: set(x["controls"]) for x in systems if x["model"] == "one"}
    alone = {"continued", "longer"}
    assert controls["consistency"] == controls["back_translation"] == alone
    assert controls["bt_rsl"] == alone | {"back_translation", "self_training", "bt_self_training"}


def finish(controller, dev_score):
    """Record steps as done, with made-up outputs, for as long as `dev_score` gives their scores."""
    folder = controller.folder
    folder.save_plan(controller.steps)
    for at, step in enumerate(controller.steps):
        status = folder.survey(controller.steps[: at + 1])[step.name]
        if status.key and (bleu := dev_score(step.name)) is not None:
            for path in (folder.path / output for output in step.outputs):
                path.parent.mkdir(parents=True, exist_ok=True)
                sound = path.name == "fault.txt" and bleu >= 0
                path.write_text("" if sound else json.dumps({"format": 1, "bleu": abs(bleu)}))
            folder.mark_done(step, status)


@pytest.mark.parametrize(("gains", "rounds"), [((1, 0.05), 2), ((-0.1, 5), 1), ((1, 0.2), 3)])
def test_rounds_stop_after_one_that_gains_too_little(tmp_path, gains, rounds):
    def dev_score(name):
        number = int(re.sub(r"\D", "", name) or 0)
        return 20 + sum(gains[:number]) if number <= min(rounds, 2) else None

    config = write_config(tmp_path, rounds__count=3, methods=["continued"])
    finish(Controller(config, tmp_path / "run", Machine()), dev_score)
    steps = Controller(config, tmp_path / "run", Machine()).steps
    names = " ".join(step.name for step in steps)
    assert max(map(int, re.findall(r"round_(\d)", names))) == rounds
    assert (f"continued stopped after round {rounds} of 3" in steps[-1].script) == (rounds < 3)


@pytest.mark.parametrize(("two", "best"), [(19, "one"), (21, "two"), (-21, "one")])
def test_the_last_round_is_spent_on_the_best_sound_base_model(tmp_path, two, best):
    """A negative score stands for a model that has collapsed."""
    config = write_config(tmp_path, rounds__count=2, rounds__students="best", seeds=[1, 2])
    controller = Controller(config, tmp_path / "run", Machine())
    assert controller.next_gate() == "base"
    finish(controller, lambda name: None if "round" in name else two if "/two/" in name else 20)
    controller = Controller(config, tmp_path / "run", Machine())
    students = {x.name[:-6] for x in controller.steps if x.phases and "round" in x.name}
    methods = "rsl", "continued", "self_training"
    wanted = {f"{x}/round_{n}/{best}{y}" for x in methods for n in (1, 2) for y in ("", ".seed_2")}
    assert students == wanted | {"rsl/round_1/one", "rsl/round_1/two"}
    assert controller.next_gate() == "m_step_1"


def test_a_further_seed_tunes_its_own_student_on_the_same_labels(tmp_path):
    steps = plan(tmp_path, seeds=[1, 7], rounds__count=2)
    first, other = (
        fairseq_commands(steps[f"rsl/round_2/{x}/train"])[0] for x in ("one", "one.seed_7")
    )
    assert first.seed != other.seed and first.teacher_logits == other.teacher_logits
    assert other.finetune_from_model == "rsl/round_1/one.seed_7/model.pt"
    assert not any("seed_7/e_step" in name for name in steps)


def test_eq_4_token_by_token_has_the_peers_of_the_students_direction(tmp_path):
    steps = plan(tmp_path, methods=["rsl_paper"], models__three={"arch": "rsl_dynamicconv_micro"})
    one, two = (steps[f"rsl_paper/round_1/{name}/train"] for name in ("one", "two"))
    assert '"$(rsl tool peers-flag base/three)"' in one.script
    assert [fairseq_commands(x)[0].own_outputs for x in (one, two)] == ["reverse_kl", "drop"]
    assert not [name for name in steps if name.startswith("base/one/scores")]


@pytest.mark.parametrize(
    ("term", "wanted"),
    [
        (True, ("none", True)),
        ({"symmetric": False}, ("none", False)),
        ({"augmentation": "swap"}, ("swap", False)),
        ({"augmentation": "swap", "symmetric": True}, ("swap", True)),
    ],
)
def test_consistency_is_r_drop_unless_an_augmentation_is_named(tmp_path, term, wanted):
    steps = plan(tmp_path, training__consistency=term)
    for name in ("base/one/train", "rsl/round_1/one/train"):
        flags = fairseq_commands(steps[name])[0]
        assert (flags.augmentation, flags.symmetric_kl) == wanted


@pytest.mark.parametrize("term", [{"supervised": True}, {"paraphrases": 2}, {"rate": 0.1}])
def test_a_setting_of_paraphrases_needs_an_augmentation_at_some_level(tmp_path, term):
    with pytest.raises(UserError, match=f"`{next(iter(term))}` needs an `augmentation`"):
        plan(tmp_path, rounds__training__consistency=term)
    above = {"augmentation": "word_dropout"}
    steps = plan(tmp_path, training__consistency=above, rounds__training__consistency=term)
    assert fairseq_commands(steps["rsl/round_1/one/train"])[0].augmentation == "word_dropout"


def test_teachers_that_search_alike_translate_once(tmp_path):
    """One method names the length penalty that the other takes from `decoding`."""
    steps = plan(tmp_path, methods=["rsl_paper", "ml_nmt"], decoding__length_penalty=0.6)
    assert sum(bool(re.fullmatch("base/one/e_step/.*/unlabelled_0", x)) for x in steps) == 1


def test_every_tool_that_writes_a_result_has_a_revision_in_its_steps_key(tmp_path, monkeypatch):
    commands = (
        each
        for group in tools.registered_groups
        for each in group.typer_instance.registered_commands
    )
    names = {each.name or each.callback.__name__.replace("_", "-") for each in commands}
    helpers = {
        "run-step",
        "resume",
        "untranslated",
        "usable-models",
        "require-labels",
        "peers-flag",
        "last-checkpoint",
    }
    helpers |= {name for name in names if name.startswith("trial-")}  # of `rsl doctor --full`
    assert names - helpers == set(REVISIONS) - {"fairseq-train", "fairseq-generate"}
    before = plan(tmp_path)
    monkeypatch.setitem(REVISIONS, "select", 2)
    assert retrained(before, plan(tmp_path)) == RSL | SELF


def test_models_learn_placeholders_where_the_vocabulary_has_them(tmp_path, release_2):
    steps = plan(tmp_path, data__mono_target="synthetic.train.de")
    assert "--placeholders" in steps["data/vocabulary"].settings
    shares = {
        x: {y.span_share for y in fairseq_commands(steps[f"{x}/train"])} for x in (*RSL, "reverse")
    }
    assert shares == dict.fromkeys(RSL, {0.1}) | {"reverse": {0}}  # noqa: RUF024
    older = {"models": {"one": {"from": str(release_2 / "run/best")}}, "methods": ["continued"]}
    assert "--span-share" not in plan(tmp_path, **older)["continued/round_1/one/train"].script
    with pytest.raises(UserError, match="span_share needs placeholders"):
        plan(tmp_path, rounds__training__span_share=0.1, **older)


def test_no_e_step_runs_without_a_method_that_needs_it(tmp_path):
    assert not any(
        "e_step" in step.stage for step in plan(tmp_path, methods=["continued"]).values()
    )


def test_every_stage_can_run_without_those_after_it(tmp_path):
    methods = {"rsl": {"models": ["one"], "own_outputs": "reverse_kl"}, "self_training": None}
    pending = steps = list(plan(tmp_path, rounds__count=2, methods=methods).values())
    with pytest.raises(UserError, match="--until must be one of start, prepare, base, labels"):
        named_stage("m_step_3", 2, pending)
    done, stages = set(), []
    for until in ("prepare", "base", "labels", "e_step", "m_step", "e_step", "m_step", "evaluate"):
        wanted = steps_until(named_stage(until, 2, pending), 2, steps)
        for step in (now := [step for step in wanted if step in pending]):
            assert done.issuperset(step.after)
            done.add(step.name)
        stages += {step.stage for step in now} - {"on_demand"}
        pending = [step for step in pending if step.name not in done]
    rounds = ["e_step_1", "m_step_1", "e_step_2", "m_step_2"]
    assert stages == ["prepare", "base", "labels", *rounds, "evaluate"]
    assert not pending


@pytest.mark.parametrize(
    ("changes", "ratio"),
    [
        ({}, 1),  # which `fairseq_commands` puts for the file of the calibrated one
        ({"decoding": {"min_length_ratio": 0.7}}, 0.7),
        ({"decoding": {"min_length_ratio": 0}}, 0),
        ({"decoding": {"length_penalty": 0.6}}, 0),
        ({"rounds__length_penalty": 0.6}, 0),
        ({"rounds__pseudo_labels": "sampling"}, 0),
    ],
)
def test_teachers_have_a_minimum_length_unless_their_search_is_fixed(tmp_path, changes, ratio):
    steps = (step for name, step in plan(tmp_path, **changes).items() if "/e_step/" in name)
    assert {fairseq_commands(step)[0].min_length_ratio for step in steps} == {ratio}


def test_an_ensemble_searches_as_its_best_member_that_is_fit_to_teach(tmp_path):
    steps = plan(tmp_path, models__three={"arch": "rsl_dynamicconv_micro"})
    (step,) = (x for name, x in steps.items() if name.endswith("/best_member"))
    (search,) = (x for name, x in steps.items() if re.search("ensemble_.*/unlabelled_0", name))
    assert set(step.outputs) < set(search.inputs)
    for name, (bleu, fault) in {"one": (30, "diverged"), "three": (20, "")}.items():
        (folder := tmp_path / "base" / name).mkdir(parents=True)
        (folder / "dev.json").write_text(json.dumps({"format": 1, "bleu": bleu}))
        (folder / "fault.txt").write_text(fault)
        for file in ("length_penalty.txt", "min_length_ratio.txt"):
            (folder / file).write_text(name)
    with contextlib.chdir(tmp_path):
        rsl(*shlex.split(step.script)[1:])
    assert {(tmp_path / path).read_text() for path in step.outputs} == {"three"}


def test_a_new_student_has_no_base_training_and_teaches_from_its_second_round(tmp_path):
    steps = plan(tmp_path, rounds={"count": 2, "students": "rsl_convs2s_tiny", "top_k": 1})
    assert not [name for name in steps if name.startswith("base/convs2s")]
    teachers = {"rsl": ("one,two", "l2r_ensemble,two"), "self_training": ("one", "convs2s_tiny")}
    for method, wanted in (teachers | {"continued": ("", "")}).items():
        first, second = (
            fairseq_commands(steps[f"{method}/round_{x}/convs2s_tiny/train"])[0] for x in (1, 2)
        )
        assert (first.arch, first.lr, first.finetune_from_model) == (
            "rsl_convs2s_tiny",
            [0.005],
            None,
        )
        assert second.finetune_from_model == f"{method}/round_1/convs2s_tiny/model.pt"
        assert (first.teachers, second.teachers) == wanted
    assert "rsl/round_1/two/train" in steps and "rsl/round_2/two/train" not in steps


def test_a_student_whose_teachers_have_all_collapsed_has_no_result(tmp_path):
    config = write_config(tmp_path, methods=["ml_nmt", "self_training", "rsl"])
    scores = lambda name: None if "round" in name else -5 if "/two/" in name else 20  # noqa: E731
    finish(Controller(config, tmp_path / "run", Machine()), scores)
    steps = Controller(config, tmp_path / "run", Machine()).steps
    students = {(step.method, step.model) for step in steps if step.model and step.round}
    assert students == {("ml_nmt", "one"), ("self_training", "one"), ("rsl", "one"), ("rsl", "two")}
    assert "two has no result in round 1 of ml_nmt" in steps[-1].script


def test_a_run_stops_if_every_base_model_has_collapsed(tmp_path):
    config = write_config(tmp_path)
    finish(Controller(config, tmp_path / "run", Machine()), lambda x: None if "round" in x else -5)
    with pytest.raises(UserError, match=r"(?s)No base model is fit.*base/two has.*max_updates"):
        Controller(config, tmp_path / "run", Machine()).run()
