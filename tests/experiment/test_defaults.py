"""What a run fills in once it knows how much text there is."""

import pytest
from experiments import SMALL, write_config
from hypothesis import given
from hypothesis import strategies as st

from rsl_fairseq import UserError
from rsl_fairseq.experiment.config.coherence import idle_settings, problems
from rsl_fairseq.experiment.config.defaults import as_in_release_1, completed
from rsl_fairseq.experiment.config.experiment import Experiment
from rsl_fairseq.experiment.config.kinds import KINDS
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.execution.controller import Controller
from rsl_fairseq.schema import merged

PLAIN = {key: SMALL[key] for key in ("languages", "data", "models")}
BOTH_SIDES = merged(PLAIN, {"data": {"mono_target": "more.de"}})
THREE = {"models__three": {"arch": "rsl_dynamicconv_micro"}}


def complete(settings, source=77_000, target=0):
    lines = {"train": 10_000, "mono_source": source, "mono_target": target}
    return completed(Experiment.model_validate(settings), lines)


def test_a_run_of_release_1_keeps_its_search_and_its_eq_4():
    methods = {"rsl_paper": {"reverse_kl": {"weight": 2}}, "rsl": {}}
    old = as_in_release_1(Experiment.model_validate(PLAIN | {"methods": methods}))
    assert not old.decoding.chooses_min_length
    found = [(x.form, x.weight) for x in (old.tuning(name).reverse_kl for name in methods)]
    assert found == [("exact", 2), ("robust", None)]


@pytest.mark.parametrize(
    ("term", "wanted"),
    [
        (True, ("swap", False, [])),
        ({"supervised": True}, ("swap", False, [])),
        ({"augmentation": "none"}, ("none", False, [])),
        ({"augmentation": "none", "symmetric": True}, ("none", True, [])),
    ],
)
def test_a_run_of_release_1_keeps_its_consistency_term(term, wanted):
    settings = PLAIN | {"rounds": {"training": {"consistency": term}}}
    old = as_in_release_1(Experiment.model_validate(settings))
    found = old.tuning_schedule("rsl", "one").consistency
    assert found.enabled and not old.schedule("one").consistency.enabled
    assert (found.augmentation, found.is_symmetric, found.idle_keys) == wanted


def test_with_much_text_of_both_sides_they_are_the_measured_recipe():
    experiment = complete(BOTH_SIDES, target=90_000)
    training = {"max_updates": 8600, "dropout": 0.1}
    training["back_translation"] = {"enabled": True, "tag": True}
    alone = {"training": training, "teacher_updates": 2000, "selector": "rerank", "top_k": 5}
    alone |= {"closing_share": 0.07, "real_per_pseudo": 0.25}
    assert {name: method.given() for name, method in experiment.methods.items()} == {
        "rsl": alone | {"ensemble_teachers": True, "own_outputs": "imitate"},
        "self_training": alone,
        "continued": {"training": {"max_updates": 10_600, "dropout": 0.3}},
    }


R_DROP = {"consistency": True, "max_updates": 8000, "dropout": 0.15}


def with_r_drop(term=True, **more):
    three = {"arch": "rsl_dynamicconv_micro", "training": R_DROP | {"consistency": term}}
    return merged(BOTH_SIDES, {"models": {"three": three}}, more)


def test_one_long_training_with_r_drop_leaves_the_taught_rounds_as_they_are():
    experiment, plain = (complete(x, target=90_000) for x in (with_r_drop(), BOTH_SIDES))
    for method in ("rsl", "self_training"):
        assert experiment.teacher_updates(method) == 2000
        assert experiment.tuning_schedule(method, "three") == plain.tuning_schedule(method, "one")
    control = experiment.tuning_schedule("continued", "three")
    assert (control.consistency.enabled, control.dropout) == (True, 0.15)
    assert complete(experiment.given(), target=90_000).methods == experiment.methods


@pytest.mark.parametrize(
    ("settings", "text"),
    [
        (with_r_drop(), 0),
        (with_r_drop({"augmentation": "swap"}), 90_000),
        (with_r_drop(rounds={"training": {"consistency": True}}), 90_000),
        (with_r_drop(rounds={"training": {"consistency": {"ce_weight": 0.4}}}), 90_000),
    ],
    ids=["little text", "paraphrases", "asked for", "refined"],
)
def test_a_round_otherwise_keeps_the_consistency_term_and_its_dropout(settings, text):
    schedule = complete(settings, text, text).tuning_schedule("rsl", "three")
    assert (schedule.consistency.enabled, schedule.dropout) == (True, 0.15)


def test_without_monolingual_text_a_round_is_like_the_base_training():
    experiment = complete(PLAIN, source=0)
    for method in experiment.methods:
        schedule = experiment.tuning_schedule(method, "one")
        assert (schedule.max_updates, schedule.dropout) == (3000, None)


def test_what_the_config_gives_stays():
    rounds = {"selector": "consensus", "closing_share": 0.2, "training": {"max_updates": 70}}
    methods = {"rsl": {"training": {"back_translation": False}}, "rsl_paper": {}}
    settings = BOTH_SIDES | {"rounds": rounds, "methods": methods, "training": {"dropout": 0.25}}
    experiment = complete(settings, source=20_000, target=90_000)
    assert {name: method.given() for name, method in experiment.methods.items()} == {
        "rsl": {"training": {"back_translation": {"enabled": False}}},
        "rsl_paper": {},
    }


def test_they_can_be_turned_off():
    settings = BOTH_SIDES | {"rounds": {"auto_settings": False}}
    assert complete(settings, target=90_000) == Experiment.model_validate(settings)


@given(
    st.sampled_from(sorted(KINDS)),
    st.fixed_dictionaries(
        {},
        optional={
            "selector": st.sampled_from(["random", "consensus", "rerank"]),
            "own_outputs": st.sampled_from(["reverse_kl", "imitate", "drop"]),
            "pseudo_labels": st.sampled_from(["beam", "sampling"]),
            "beam": st.integers(1, 9),
            "from_scratch": st.booleans(),
            "mono_lines": st.integers(0, 10**5),
        },
    ),
    st.integers(0, 10**7),
    st.integers(1, 10**7),
)
def test_they_keep_a_config_valid_and_a_completed_one_as_it_is(kind, rounds, source, target):
    settings = BOTH_SIDES | {"rounds": rounds, "methods": {"it": {"kind": kind}, "continued": {}}}
    experiment = complete(settings, source, target)
    assert not [*problems(experiment), *idle_settings(experiment)]
    assert complete(experiment.given(), source, target).methods == experiment.methods


def test_models_of_one_direction_teach_together_after_their_back_translation(tmp_path):
    changes = {"data__mono_target": "synthetic.train.de", "rounds__students": "best"} | THREE
    steps = Controller(write_config(tmp_path, **changes), tmp_path / "run", Machine()).steps
    tuned = {
        x.name.split("/")[1][:-9]: x.outputs[0] for x in steps if x.phases and "teachers/" in x.name
    }
    assert sorted(tuned) == ["one", "three", "two"]  # Self-training shares the first.
    ensemble = next(x for x in steps if "/ensemble_" in x.name and "unlabelled" in x.name)
    assert [x for x in ensemble.inputs if x.endswith(".pt")] == [tuned["one"], tuned["three"]]
    scorers = next(x for x in steps if x.name == "rsl/round_1/scores/@labels").settings
    assert "--scorers one,two" in scorers
    starts = {
        x.name: [y for y in x.inputs if y.endswith(".pt")] for x in steps if x.stage == "m_step_1"
    }
    assert (
        starts["rsl/round_1/one/train"]
        == starts["self_training/round_1/one/train"]
        == [tuned["one"]]
    )
    assert starts["continued/round_1/one/train"] == ["base/one/model.pt"]


def test_a_key_may_refine_what_is_filled_in(tmp_path):
    methods = {"rsl": {"scorers": "two", "teacher_updates": 7}}
    config = write_config(tmp_path, methods=methods, data__mono_target="synthetic.train.de")
    steps = Controller(config, tmp_path / "run", Machine()).steps
    assert {sum(x.phases.values()) for x in steps if x.phases and "teachers/" in x.name} == {7}
    assert "--scorers two" in next(x for x in steps if x.name.endswith("@labels")).settings


def test_a_method_can_have_seeds_of_its_own(tmp_path):
    methods = {"rsl": {"models": "one"}, "continued": {"models": "one", "seeds": 2}}
    config = write_config(tmp_path, seeds=[1, 2], methods=methods)
    names = {x.name for x in Controller(config, tmp_path / "run", Machine()).steps if x.phases}
    students = "rsl/round_1/one", "rsl/round_1/one.seed_2", "continued/round_1/one"
    assert {x for x in names if "round" in x} == {f"{x}/train" for x in students}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rounds__teacher_updates": 5}, "both teachers and back-translation"),
        ({"methods": {"continued": {"teacher_updates": 5}}}, "both teachers and back-translation"),
        ({"methods": {"self_training": {"ensemble_teachers": True}}}, "only the kinds of RSL"),
        ({"rounds": {"ensemble_teachers": True, "own_outputs": "reverse_kl"}}, "cannot be used"),
    ],
)
def test_a_setting_that_cannot_act_is_refused(tmp_path, changes, message):
    with pytest.raises(UserError, match=message):
        Controller(write_config(tmp_path, **changes), tmp_path / "run", Machine())
