"""The shipped configs, and the scripts that fetch their data."""

import functools
import re
import shlex
from dataclasses import fields

import pytest
from experiments import ROOT, call, resolved, rsl, steps_of
from fairseq import options
from sacrebleu import DATASETS

from rsl_fairseq.cli.checks.fairseq_flags import build_empty_model
from rsl_fairseq.cli.drafting import recipes
from rsl_fairseq.experiment.config.config_file import Config
from rsl_fairseq.experiment.config.loading import load
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.config.methods import Sizes
from rsl_fairseq.models.config import ModelConfig
from rsl_fairseq.text.readers.corpus import Corpus
from rsl_fairseq.text.readers.lines import read_lines

SCRIPTS = ROOT / "scripts"


MODELS = {}


@functools.cache
def parsed(*words):
    return options.parse_args_and_arch(options.get_training_parser(), words)


def built(args):
    key = tuple(str(getattr(args, each.name, None)) for each in fields(ModelConfig)), args.arch
    if key not in MODELS:
        MODELS[key] = build_empty_model(args)
    return MODELS[key]


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("configs/machines/*")), ids=lambda path: path.name
)
def test_machine_files_are_valid(path):
    assert load(Machine, path).model_fields_set


@pytest.mark.slow
@pytest.mark.parametrize("name", recipes.names())
def test_a_recipe_is_valid_and_builds_its_plan_and_its_models(name):
    path = ROOT / "configs" / f"{name}.yaml"
    data = load(Config, path).data
    experiment = resolved(path, Sizes(*(300_000 if getattr(data, x) else 0 for x in Sizes._fields)))
    sets = {"dev": experiment.data.dev} | experiment.data.test
    for public in filter(None, (each.sacrebleu for each in sets.values())):
        assert "-".join(experiment.pair) in DATASETS[public].langpairs
    steps = steps_of(
        experiment, machine=load(Machine, ROOT / "configs/machines/gpu8.yaml")
    ).values()
    assert {step.method for step in steps} >= set(experiment.methods)
    # Parsing is slow, so each base model and one student of each method stand for all.
    trainings = [step for step in steps if step.phases and not step.name.startswith("teachers/")]
    chosen = {step.method if step.round else step.name: step for step in reversed(trainings)}
    for step in chosen.values():
        (model,) = step.work[0].models
        schedule = model.schedule
        script = re.sub(r'"\$\(rsl tool peers-flag .*?\)"', "--peers=any", step.script)
        script = re.sub(r'"\$\(.*?\)"|\$\{RSL_KEY}', "any", script)
        script = re.sub(
            r"(--seed|--save-dir|--\S+logdir|--log-file|--finetune-from-model) \S+", r"\1 1", script
        )
        phases = [parsed(*shlex.split(x)) for x in re.findall(r"fairseq-train (.*)", script)]
        assert sum(args.max_update for args in phases) == schedule.max_updates
        first, consistency = phases[0], schedule.consistency
        assert (first.lr, first.warmup_updates) == (
            [schedule.learning_rate],
            schedule.warmup_updates,
        )
        assert (first.criterion == "consistency") == (
            consistency.enabled and not consistency.supervised
        )
        assert bool(first.back_translations) == schedule.back_translation.enabled
        assert built(first).direction == model.direction


@pytest.mark.parametrize("name", recipes.names())
def test_no_recipe_has_an_estimate_of_eq_4_that_does_harm(name):
    experiment = resolved(ROOT / "configs" / f"{name}.yaml")
    methods = [x for name, x in experiment.methods.items() if name != "exact_eq4"]  # It shows that.
    assert {x.reverse_kl.form for x in methods if x.own_outputs == "reverse_kl"} <= {"tokens"}


@pytest.mark.parametrize("name", recipes.names())
def test_init_copies_a_recipe_with_its_data_beside_it(tmp_path, name):
    rsl("init", "--recipe", name, "--out", tmp_path / "mine.yaml")
    copy, recipe = (
        load(Config, path).model_dump_json()
        for path in (tmp_path / "mine.yaml", ROOT / "configs" / f"{name}.yaml")
    )
    assert copy.replace(str(tmp_path), str(ROOT.resolve())) == recipe


def test_multi30k_with_a_wrong_checksum_is_refused(tmp_path):
    for line in read_lines(SCRIPTS / "multi30k.sha256"):
        (path := tmp_path / line.split()[1]).parent.mkdir(exist_ok=True)
        path.write_text("something else")
    assert "FAILED" in call(SCRIPTS / "fetch_multi30k.sh", tmp_path, tmp_path / "out", check=False)
    assert not (tmp_path / "out").exists()


def test_wmt_sides_are_put_in_order_and_a_failed_download_leaves_no_file(tmp_path, monkeypatch):
    """With a stand-in for mtdata, which gives the languages of a name as its text."""
    languages = (
        'grep -oE "(-[a-z]{3})+$" <<<"$2" | cut -c2- | tr - "\t" | sed "s/\\w\\+/& is here./g"'
    )
    (tmp_path / "stand_in").write_text(f"mtdata() {{ [[ $2 != *$BROKEN ]] && {languages}; }}")
    monkeypatch.setenv("BASH_ENV", str(tmp_path / "stand_in"))
    out = tmp_path / "a b"
    for broken, files in {"giga_fren-v2-eng-fra": [], "2016-fra": ["mono.en", "train.tsv"]}.items():
        monkeypatch.setenv("BROKEN", broken)
        call(SCRIPTS / "fetch_wmt.sh", "wmt14_en_fr", out, check=False)
        assert sorted(path.name for path in out.iterdir() if path.suffix != ".part") == files
    monkeypatch.setenv("BROKEN", "nothing")
    call(SCRIPTS / "fetch_wmt.sh", "wmt14_en_fr", out)
    assert (
        list(Corpus((out / "train.tsv",), ("fr", "en")).rows())
        == [("fra is here.", "eng is here.")] * 5
    )
    assert set(read_lines(out / "mono.fr")) == {"fra is here."}
