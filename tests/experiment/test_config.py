import shutil
from dataclasses import replace

import pytest
from experiments import pair, resolved, tuning_config, write_config

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.config_file import Config
from rsl_fairseq.experiment.config.loading import load
from rsl_fairseq.experiment.config.machine import Machine, visible_gpus
from rsl_fairseq.experiment.execution.controller import Controller
from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.inference.model_folder import DecodingSettings


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"training__max_update": 5}, "training.max_update: unknown key; did you mean max_updates"),
        (
            {"models__one__directon": "r2l"},
            "models.one.directon: unknown key; did you mean direction",
        ),
        (
            {"models__one__arch": "transformer"},
            "models.one.arch: transformer is not rsl_FAMILY_SIZE",
        ),
        ({"models__one__direction": "rtl"}, "models.one.direction: .*'l2r' or 'r2l', not 'rtl'"),
        ({"models__one__flags": "--dropout 'x"}, "models.one.flags: No closing quotation"),
        ({"training__max_updates": 0}, "training.max_updates: .*greater than 0"),
        ({"training__tokens_per_update": 100}, "tokens_per_update .*text.max_length"),
        ({"rounds__training__tokens_per_update": 100}, "tokens_per_update .*text.max_length"),
        ({"training__warmup_updates": 60}, "warmup_updates .*max_updates"),
        ({"models": {"one": {"arch": "rsl_convs2s_big"}}}, "RSL needs at least two models"),
        ({"models__pseudo": {"arch": "rsl_convs2s_big"}}, "models.pseudo: a run folder uses"),
        ({"models": {"../x": {"arch": "rsl_convs2s_big"}}}, r"models.\.\./x"),
        ({"rounds__count": 10**9}, "rounds.count: .*less than or equal to 100"),
        ({"seeds": [1, 1]}, "seeds: each may be given once"),
        ({"rounds": {"selector": "best"}}, "best is none of random, consensus"),
        ({"rounds__students": "one"}, "give `all`, `best` or an architecture"),
        ({"rounds__students": "rsl_big"}, "rsl_big is not rsl_FAMILY_SIZE"),
        ({"methods": {"rsl": {"students": "best", "models": "one"}}}, "not both"),
        ({"methods": {"continued": {"matches": "rsl"}}}, "rsl is not among the methods"),
        ({"methods": {"continued": {"matches": "continued"}}}, "match in a circle"),
        ({"methods": {"continued": {"loss": "distillation"}}}, "needs other models"),
        ({"rounds__reverse_kl": {"clip": 2}}, "`clip` needs `form: robust`"),
        (
            {"outside_teachers": {"x": {"file": "a.tsv"}}, "methods": ["self_training"]},
            "outside_teachers.x: no method has it among its `teachers`",
        ),
        ({"methods": {"rsl": {"selector": "random", "scorers": "one"}}}, "uses no scores"),
        ({"outside_teachers": {"x": {"flie": "a"}}}, "outside_teachers.x: give one of the keys"),
        ({"outside_teachers": {"x": {"file": "a.tsv"}}}, "a.tsv does not exist"),
        (
            {"outside_teachers": {"x": {"file": "a.tsv"}}, "methods": ["rsl_paper"]},
            "needs each teacher's probabilities",
        ),
        ({"models__one": {"from": "."}}, "models.one: .* Give a model folder"),
        ({"decoding__flags": "--beam 4"}, "decoding.flags: .* --beam itself; use decoding.beam"),
        ({"decoding__flags": "--unkpen 2 --sampling"}, "use rounds.pseudo_labels"),
        ({"decoding__flags": "--max-len-b=9"}, "use decoding.max_length_ratio"),
        ({"decoding__flags": "--replace-unk"}, "--replace-unk is not one that a run can apply"),
        ({"decoding__flags": "--unkpen"}, "--unkpen: .* valid number"),
        ({"decoding__flags": "--min-len 11"}, "--min-len: .* less than or equal to 10"),
        ({"decoding__flags": "--no-repeat-ngram-size 1"}, "greater than or equal to 2"),
        ({"training__consistency": {"augmentation": "file"}}, "go together"),
        ({"training__consistency": {"augmentation": "swap", "file": "a"}}, "go together"),
        ({"training__consistency": {"file": "a.tsv"}}, "These files do not exist"),
        ({"methods": ["rls"]}, "methods.rls: name it, or give it a kind"),
        ({"methods": {"data": {"kind": "rsl"}}}, "methods.data: a run folder uses"),
        ({"methods": {"rsl": {"models": ["three"]}}}, "three is not among the models"),
        ({"methods": ["bt_rsl"]}, "back-translation needs data.mono_target"),
        ({"methods": {"rsl": {"top_k": 9}}}, r"top_k \(9\) is above the beam"),
        ({"methods": {"ml_nmt": {"teachers": "one"}}}, "no teacher has the direction of two"),
        ({"training__consistency": {"augmentation": "round_trip"}}, "needs a `forward` model"),
        ({"training__consistency": {"rat": 0.1}}, "did you mean rate"),
        ({"evaluation__ensembles": {"all": ["one", "six"]}}, "six is not among the models"),
        ({"models__one__checkpoint": "a.pt"}, "give its dictionaries and subwords"),
        ({"data__dev__encoding": "utf8x"}, "utf8x is no text encoding"),
        ({"data__dev": pair("train")}, "Nothing is left of data.train"),
        ({"languages__target": "en"}, "different names"),
        ({"languages": "en-de"}, "languages: should be a section"),
        ({"data__test": {"dev": pair("test")}}, "cannot be named dev"),
        ({"data__mono_source": ["a.en", "b.en"]}, r"do not exist.*\n.*a\.en\n.*b\.en"),
        ({"data__dev__target": "synthetic.test.de"}, "test.de has 11 lines but .*dev.en has 13"),
    ],
)
def test_faults_are_named_before_anything_is_written(tmp_path, changes, message):
    with pytest.raises(UserError, match=message):
        Controller(write_config(tmp_path, **changes), tmp_path / "run", Machine())
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nseed: 2\n", "(?s)seed is given twice.*line 2"),
        ("a: [\n", "not valid YAML"),
        ("", "languages: this key is required"),
        ("!!python/object/apply:os.getcwd []", "not valid YAML"),
        pytest.param("#" * 300_000, "over 262,144 bytes", id="large"),
        pytest.param("[" * 20_000, "nested too deeply", id="deep"),
        pytest.param(
            "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40)),
            "over 50,000 values",
            id="aliases",
        ),
    ],
)
def test_broken_yaml(tmp_path, text, message):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        resolved(tmp_path / "bad.yaml")


def test_yaml_as_people_type_it(tmp_path):
    text = """\ufefflanguages: {source: no, target: de}
data:
  train: {source: a, target: b}
  dev: {source: c, target: d}
  test: {2016: {source: e, target: f}}
  mono_source: g
  mono_target:
models:
  1: &small {arch: rsl_transformer_micro, flags: [--encoder-layers, 3]}
  2: {<<: *small, direction: r2l}
training: {learning_rate: 5e-4, max_updates: 10_000}
text: {joint: no}
rounds:
methods: [rsl]
"""
    (tmp_path / "typed.yaml").write_bytes(text.replace("\n", "\r\n").encode())
    experiment = load(Config, tmp_path / "typed.yaml")
    assert (experiment.languages.source, experiment.text.joint) == ("no", False)
    assert [each.file for each in experiment.data.mono_source] == [tmp_path / "g"]
    assert list(experiment.data.test) == ["2016"]
    assert experiment.models["2"].flags == "--encoder-layers 3"
    assert experiment.training.given() == {"learning_rate": 0.0005, "max_updates": 10_000}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"models__two": {"from": "models/hybrid"}}, "have different subwords"),
        ({"models__one__direction": "r2l"}, "is an rsl_transformer_micro, l2r"),
        ({"models__one__arch": "rsl_convs2s_micro"}, "Leave out arch"),
        ({"text__size": 900}, "text.size: models.one.from brings its own text pipeline"),
        ({"text__subwords": "bpe"}, "text.subwords: models.one.from brings"),
        ({"models__two": {"from": "run/best"}}, "is in the run folder"),
    ],
)
def test_a_model_folder_that_does_not_fit_is_refused(release_1, tmp_path, changes, message):
    (tmp_path / "models").symlink_to(release_1 / "models")
    shutil.copytree(release_1 / "run/best", tmp_path / "run/best")
    RunFolder(tmp_path / "run").save_plan([])
    with pytest.raises(UserError, match=message):
        Controller(tuning_config(release_1, tmp_path, **changes), tmp_path / "run", Machine())


def test_a_model_folder_brings_its_architecture_and_its_text_pipeline(release_1, tmp_path):
    models = {name: {"from": str(release_1 / "models" / name)} for name in ("hybrid", "convs2s")}
    experiment = resolved(write_config(tmp_path, models=models))
    assert [(model.architecture.name, model.direction) for model in experiment.models.values()] == [
        ("rsl_convs2s_micro", "l2r"),
        ("rsl_hybrid_rnmt_micro", "r2l"),
    ]
    assert (experiment.text.subwords, experiment.text.target_tokenizer) == ("bpe", "moses")


def test_a_folder_with_other_work_is_not_written_over(tmp_path):
    (tmp_path / "data").mkdir()
    with pytest.raises(UserError, match="would write over its data"):
        Controller(write_config(tmp_path), tmp_path, Machine())


def test_gpus_are_the_inherited_ones(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3, 5")
    assert visible_gpus() == ["3", "5"]
    with pytest.raises(UserError, match="asks for 8 GPUs, but 2 are visible"):
        Controller(write_config(tmp_path), tmp_path / "run", Machine(gpus=8)).run()


@pytest.mark.parametrize(("schedule", "rate"), [("linear", 0.001), ("inverse_sqrt", 0.002)])
def test_the_closing_phase_starts_at_the_rate_reached(tmp_path, schedule, rate):
    rounds = {"closing_share": 0.2, "training": {"max_updates": 1000, "warmup_updates": 200}}
    experiment = resolved(write_config(tmp_path, training__schedule=schedule, rounds=rounds))
    tuning, closing = (x.schedule for x in experiment.methods["rsl"].models["one"].phases)
    assert (tuning.learning_rate, closing.learning_rate) == (0.004, rate)
    assert closing.rate_after(200) == 0


def test_a_model_folder_brings_its_search(release_2, tmp_path):
    folder = shutil.copytree(release_2 / "models/format_3", tmp_path / "narrow")
    replace(DecodingSettings.load(folder), beam=2).save(folder)
    alone = {"models": {"a": {"from": "narrow"}}, "methods": ["self_training"]}
    decoding = resolved(write_config(tmp_path, **alone)).decoding
    assert (decoding.beam, decoding.options) == (2, {"no_repeat_ngram_size": 4})
    alone["models"]["b"] = {"from": str(release_2 / "models/format_3")}
    with pytest.raises(UserError, match="has the beam 5, and another model 2"):
        resolved(write_config(tmp_path, **alone))
    assert resolved(write_config(tmp_path, decoding__beam=3, **alone)).decoding.beam == 3
