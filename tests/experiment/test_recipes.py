"""The shipped configs, and the scripts that fetch their data."""

import functools
from collections import Counter

import pytest
from experiments import ROOT, call, rsl
from fairseq import options
from sacrebleu import DATASETS

from rsl_fairseq.cli.checks.fairseq_flags import build_empty_model
from rsl_fairseq.cli.drafting import recipes
from rsl_fairseq.experiment.config.experiment import Experiment
from rsl_fairseq.experiment.config.loading import load
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.planning import fairseq_commands as commands
from rsl_fairseq.experiment.planning.inputs import SIDES, Content, Inputs
from rsl_fairseq.experiment.planning.plan import make_plan
from rsl_fairseq.text.readers.corpus import Corpus
from rsl_fairseq.text.readers.lines import read_lines

SCRIPTS = ROOT / "scripts"


@functools.cache
def built(*words):
    return build_empty_model(options.parse_args_and_arch(options.get_training_parser(), words))


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("configs/machines/*")), ids=lambda path: path.name
)
def test_machine_files_are_valid(path):
    assert load(Machine, path).model_fields_set


@pytest.mark.parametrize("name", recipes.names())
def test_a_recipe_is_valid_and_builds_its_plan_and_its_models(name):
    experiment = load(Experiment, ROOT / "configs" / f"{name}.yaml")
    sets = {"dev": experiment.data.dev} | experiment.data.test
    for public in filter(None, (each.sacrebleu for each in sets.values())):
        assert "-".join(experiment.pair) in DATASETS[public].langpairs
    content = Content([Corpus((), experiment.pair)], "digest", Counter(kept=300_000))
    inputs = Inputs(dict.fromkeys(SIDES, content), dict.fromkeys(sets, content), [])
    steps = make_plan(experiment, load(Machine, ROOT / "configs/machines/gpu8.yaml"), inputs, 1)
    assert {step.name.split("/")[0] for step in steps} >= set(experiment.methods)
    for _, model, schedule in experiment.trainings():
        plain = experiment.schedule(next(iter(experiment.models)))
        flags = commands.training_flags(model, experiment.text.joint, plain, 1, 1)
        assert not schedule.flags
        assert built(*commands.fairseq("", ("x", "y"))[1:], *flags).direction == model.direction


@pytest.mark.parametrize("name", recipes.names())
def test_init_copies_a_recipe_with_its_data_beside_it(tmp_path, name):
    rsl("init", "--recipe", name, "--out", tmp_path / "mine.yaml")
    copy, recipe = (
        load(Experiment, path).model_dump_json()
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
    languages = 'grep -oE "(-[a-z]{3})+$" <<<"$2" | cut -c2- | tr - "\t"'
    (tmp_path / "stand_in").write_text(f"mtdata() {{ [[ $2 != *$BROKEN ]] && {languages}; }}")
    monkeypatch.setenv("BASH_ENV", str(tmp_path / "stand_in"))
    out = tmp_path / "a b"
    for broken, files in {"giga_fren-v2-eng-fra": [], "2016-fra": ["mono.en", "train.tsv"]}.items():
        monkeypatch.setenv("BROKEN", broken)
        call(SCRIPTS / "fetch_wmt.sh", "wmt14_en_fr", out, check=False)
        assert sorted(path.name for path in out.iterdir() if path.suffix != ".part") == files
    monkeypatch.setenv("BROKEN", "nothing")
    call(SCRIPTS / "fetch_wmt.sh", "wmt14_en_fr", out)
    assert list(Corpus((out / "train.tsv",), ("fr", "en")).rows()) == [("fra", "eng")] * 5
    assert set(read_lines(out / "mono.fr")) == {"fra"}
