"""From a config, the sizes of its data and a run's defaults to an explicit plan."""

import copy
from pathlib import Path

import pytest
import yaml
from experiments import KINDS, SMALL, steps_of, write_config
from hypothesis import assume, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from rsl_fairseq import UserError
from rsl_fairseq.experiment.config.config_file import Config
from rsl_fairseq.experiment.config.defaults import Defaults
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.config.methods import Sizes
from rsl_fairseq.experiment.config.resolving import resolve
from rsl_fairseq.experiment.execution import run_folder
from rsl_fairseq.experiment.execution.controller import Controller
from rsl_fairseq.experiment.execution.migration import settings as old_settings
from rsl_fairseq.schema import merged

PLAIN = {key: SMALL[key] for key in ("languages", "data", "models")}
BOTH_SIDES = merged(PLAIN, {"data": {"mono_target": "more.de"}})
THREE = {"models__three": {"arch": "rsl_dynamicconv_micro"}}
MULTI30K = Sizes(10_000, 77_000, 90_000)
R_DROP = {"consistency": True, "max_updates": 8000, "dropout": 0.15}


def plan(settings, sizes=MULTI30K):
    return resolve(Config.model_validate(settings), sizes, Defaults())


def schedule(experiment, method, model="one"):
    return experiment.methods[method].models[model].schedule


def test_with_much_text_of_both_sides_the_defaults_are_the_measured_recipe():
    methods = plan(BOTH_SIDES).written_out["methods"]
    training = {"max_updates": 8600, "dropout": 0.1, "learning_rate": 0.004}
    training["back_translation"] = {"enabled": True, "tag": True}
    alone = {"training": training, "teacher_updates": 2000, "selector": "rerank", "top_k": 5}
    alone |= {"closing_share": 0.07, "real_per_pseudo": 0.25}
    wanted = {
        "rsl": alone | {"ensemble_teachers": True, "own_outputs": "imitate"},
        "self_training": alone,
        "continued": {"matches": "rsl", "training": {"max_updates": 10_600, "dropout": 0.3}},
    }
    assert merged(methods, wanted) == methods


def with_r_drop(term=True, **more):
    three = {"arch": "rsl_dynamicconv_micro", "training": R_DROP | {"consistency": term}}
    return merged(BOTH_SIDES, {"models": {"three": three}}, more)


def test_one_long_training_with_r_drop_leaves_the_taught_rounds_as_they_are():
    experiment = plan(with_r_drop())
    for method in ("rsl", "self_training"):
        assert experiment.methods[method].tuned_teachers["three"].schedule.max_updates == 2000
        assert schedule(experiment, method, "three") == schedule(plan(BOTH_SIDES), method)
    control = schedule(experiment, "continued", "three")
    assert (control.consistency.enabled, control.dropout) == (True, 0.15)


@pytest.mark.parametrize(
    ("optimizer", "text", "decay"), [("muon", 90_000, 0.1), ("muon", 0, 0.4), ("adam", 90_000, 0.4)]
)
def test_much_synthetic_text_takes_the_place_of_muons_weight_decay(optimizer, text, decay):
    settings = BOTH_SIDES | {"training": {"optimizer": optimizer, "weight_decay": 0.4}}
    experiment = plan(settings, Sizes(10_000, text, text))
    assert schedule(experiment, "rsl").weight_decay == decay
    assert schedule(experiment, "continued").weight_decay == 0.4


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
    found = schedule(plan(settings, Sizes(10_000, text, text)), "rsl", "three")
    assert (found.consistency.enabled, found.dropout) == (True, 0.15)


@pytest.mark.parametrize(
    ("settings", "sizes"),
    [(PLAIN, Sizes(10_000, 0, 0)), (BOTH_SIDES | {"rounds": {"auto_settings": False}}, MULTI30K)],
    ids=["no monolingual text", "turned off"],
)
def test_without_a_reason_a_round_is_like_the_base_training(settings, sizes):
    experiment = plan(settings, sizes)
    for found in (schedule(experiment, method) for method in experiment.methods):
        assert (found.max_updates, found.dropout) == (3000, 0.2)
        assert not found.back_translation.enabled


def test_what_the_config_gives_stays():
    rounds = {"selector": "consensus", "closing_share": 0.2, "training": {"max_updates": 70}}
    methods = {"rsl": {"training": {"back_translation": False}}}
    settings = BOTH_SIDES | {"rounds": rounds, "methods": methods, "training": {"dropout": 0.25}}
    method = plan(settings).methods["rsl"]
    first, closing = method.models["one"].phases
    assert (method.selector, first.updates, closing.updates) == ("consensus", 56, 14)
    assert (first.schedule.dropout, first.schedule.back_translation.enabled) == (0.25, False)


@pytest.mark.parametrize("rounds", [1, 2, 3])
@pytest.mark.parametrize("control", ["continued", "back_translation", "consistency"])
def test_a_control_ends_with_the_updates_of_the_method_that_it_matches(control, rounds):
    methods = {"rsl_paper": {}, "rsl": {"training": {"max_updates": 7000}}, control: {}}
    experiment = plan(BOTH_SIDES | {"methods": methods, "rounds": {"count": rounds}})
    assert experiment.methods[control].matches == "rsl"
    assert 0 <= schedule(experiment, control).max_updates * rounds - (7000 * rounds + 2000) < rounds


def some_of(**keys):
    choices = {x: st.sampled_from(y) if isinstance(y, list) else y for x, y in keys.items()}
    return st.fixed_dictionaries({}, optional=choices)


TRAINING = some_of(max_updates=[900, 3000, 8000], dropout=[0.15, 0.2], consistency=[True, False])
TUNING = {
    "selector": ["random", "consensus", "rerank"],
    "own_outputs": ["imitate", "drop"],
    "pseudo_labels": ["beam", "sampling"],
    "beam": [2, 7],
    "from_scratch": [True],
    "mono_lines": [0, 30_000],
    "students": ["all", "best", "rsl_convs2s_tiny"],
    "training": some_of(dropout=[0.25], learning_rate=[0.001], back_translation=[True, False]),
}
METHOD = st.builds(
    merged, st.fixed_dictionaries({"kind": st.sampled_from(sorted(KINDS))}), some_of(**TUNING)
)
CONFIGS = st.builds(
    lambda three, **sections: merged(
        BOTH_SIDES,
        sections,
        {"models": {"three": {"arch": "rsl_dynamicconv_micro", "training": three}}},
    ),
    three=TRAINING,
    training=some_of(max_updates=[1200, 3000], dropout=[0.2, 0.3]),
    rounds=some_of(count=[1, 2], students=["best"]),
    methods=st.dictionaries(st.sampled_from(["rsl", "a", "z"]), METHOD, min_size=1),
)
SIZES = st.builds(Sizes, *(st.sampled_from(x) for x in ([10_000], [1, 77_000], [2000, 90_000])))


few_examples = hypothesis_settings(max_examples=30)


def valid_plan(settings, sizes):
    try:
        return plan(settings, sizes)
    except UserError:
        return assume(False)


def work(experiment):
    """All that decides each step, but for the results, which belong to no one method."""
    steps = steps_of(experiment).values()
    return {x.name: (x.script, x.settings, x.inputs) for x in steps if x.name != "results"}


@few_examples
@given(CONFIGS, SIZES, st.sampled_from(["rsl", "b"]), METHOD)
def test_another_method_changes_no_step_but_those_of_a_control_that_matches_it(
    settings, sizes, name, method
):
    assume(name not in settings["methods"])
    before = valid_plan(settings, sizes)
    after = valid_plan(settings | {"methods": {name: method} | settings["methods"]}, sizes)
    controls = {x for x, each in after.methods.items() if each.matches == name}
    assert all(not after.methods[x].teachers for x in controls)
    steps = work(after)
    for step, content in work(before).items():
        assert steps.get(step) == content or step.partition("/")[0] in controls


def leaves(section, place=()):
    for key, value in section.items():
        if isinstance(value, dict) and key in ("training", "reverse_kl"):
            yield from leaves(value, (*place, key))
        else:
            yield (*place, key), value


@few_examples
@given(CONFIGS, SIZES, st.randoms(use_true_random=False))
def test_writing_out_any_resolved_values_changes_no_step(settings, sizes, random):
    experiment = valid_plan(settings, sizes)
    written = copy.deepcopy(settings)
    for name, method in experiment.written_out["methods"].items():
        for place, value in random.sample(list(leaves(method)), random.choice([1, 2, 6])):
            for key in reversed(("methods", name, *place)):
                value = {key: value}
            written = merged(written, value)
    name, model = random.choice(list(experiment.models.items()))
    key, value = random.choice(list(model.schedule.model_dump(exclude_none=True).items()))
    base = {"training": {key: value}, "seed": model.seed}
    assert work(plan(merged(written, {"models": {name: base}}), sizes)) == work(experiment)


@few_examples
@given(CONFIGS, SIZES)
def test_the_stored_config_resolves_to_itself(settings, sizes):
    experiment = valid_plan(settings, sizes)
    again = plan(yaml.safe_load(yaml.safe_dump(experiment.written_out, sort_keys=False)), sizes)
    assert again.written_out == experiment.written_out and work(again) == work(experiment)


def test_a_run_folder_keeps_the_defaults_that_it_began_with(tmp_path, monkeypatch):
    config = write_config(tmp_path, data__mono_target="synthetic.train.de", rounds={}, training={})
    (begun := Controller(config, tmp_path / "run", Machine())).run("start")
    changes = {
        "keys": {"decoding": {"beam": 3}, "training": {"average": 1}, "text": {"max_length": 99}},
        "sizes": {"micro": {"max_updates": 77}},
        "kinds": {"rsl": {"top_k": 2}},
        "round_length": 3,
    }
    later = Defaults.model_validate(merged(Defaults().model_dump(), changes))
    stored = run_folder.RunFolder.defaults
    monkeypatch.setattr(
        run_folder.RunFolder, "defaults", lambda run: stored(run) if run.path.exists() else later
    )
    assert Controller(config, tmp_path / "run", Machine()).steps == begun.steps
    assert Controller(config, tmp_path / "new", Machine()).steps != begun.steps


def test_each_default_has_a_value_for_the_folders_of_earlier_releases():
    """Or a new key would act on a run that began without it."""

    def names(section):
        for key, value in section.items():
            yield key
            if isinstance(value, dict) and key not in ("dropout", "decided", "kinds"):
                yield from (f"{key}.{name}" for name in names(value))

    old = yaml.safe_load(Path(old_settings.__file__).with_name("release_2.yaml").read_text())
    assert set(names(Defaults().model_dump(exclude_none=True))) == set(names(old))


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
