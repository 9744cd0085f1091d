"""`rsl init`, `check`, `plan` and `doctor`."""

from types import SimpleNamespace

import pytest
from experiments import ROOT, call, resolved, results_of, rsl, write_config

from rsl_fairseq import UserError
from rsl_fairseq.cli.checks.installation import gpu_findings
from rsl_fairseq.cli.demo_corpus.files import write_corpus
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.execution.controller import Controller
from rsl_fairseq.text.readers.lines import read_aligned, read_lines


def test_init_splits_one_file_so_that_no_sentence_leaks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_corpus(tmp_path, {"train": 400})
    pairs = list(read_aligned(*(tmp_path / f"synthetic.train.{x}" for x in ("en", "de"))))
    rows = (f"{n}\t{german}{'!' * n}\t{english}\n" for english, german in pairs for n in (0, 1))
    (tmp_path / "no: #1.tsv").write_text("".join(rows))
    words = "init", "no: #1.tsv", "--langs", "en-de", "--columns", "3,2", "--out", "sub/my.yaml"
    rsl(*words)
    config = tmp_path / "sub/my.yaml"
    dev, test = (set(read_lines(config.with_suffix(f".{x}.en.txt"))) for x in ("dev", "test"))
    assert len(dev) == len(test) == 40 and not dev & test
    assert Controller(config, tmp_path / "run", Machine()).inputs.training["train"].rows == 640
    assert "# The bitext:" in config.read_text()
    with pytest.raises(UserError, match="exists"):
        rsl(*words)


@pytest.mark.parametrize("recipe", ["multi30k_cpu", "consistency/multi30k_cpu", "rsl/wmt14_en_de"])
def test_init_puts_a_users_files_and_budget_into_a_recipe(tmp_path, recipe):
    (tmp_path / "all.tsv").write_text("".join(f"a {n}\tb {n}\n" for n in range(300)))
    (tmp_path / "mono.it").write_text("".join(f"c {n}\n" for n in range(30)))
    more = "--recipe", recipe, "--updates", 50, "--out", tmp_path / "my.yaml"
    more += "--mono-target", tmp_path / "mono.it"
    rsl("init", tmp_path / "all.tsv", "--langs", "fr-it", *more)
    experiment = resolved(tmp_path / "my.yaml")
    assert experiment.pair == ("fr", "it")
    assert list(experiment.models) == list(resolved(ROOT / f"configs/{recipe}.yaml").models)
    assert max(model.schedule.max_updates for _, model in experiment.trainings()) == 50


@pytest.mark.slow
def test_check_finds_leaks_and_a_ceiling_and_writes_nothing(tmp_path):
    config = write_config(tmp_path, languages__target="ro", text__romanian_diacritics="comma")
    dev, test, mono = (tmp_path / f"synthetic.{x}" for x in ("dev.de", "test.en", "mono.en"))
    dev.write_text(dev.read_text().replace("e", "ş"))
    mono.write_text(mono.read_text() + test.read_text().upper())
    before, output = set(tmp_path.rglob("*")), rsl("check", config)
    assert "data.mono_source: 30 lines to use, 0 empty, 11 in dev or test" in output
    dev_line, test_line = (line for line in output.splitlines() if "caps BLEU" in line)
    assert not dev_line.endswith("at 100.0.") and test_line.endswith("at 100.0.")
    assert "BLEU on dev. See text.target_tokenizer" in output
    source, target = next(read_aligned(*(tmp_path / f"synthetic.train.{x}" for x in ("en", "de"))))
    assert f"  en: {source[:80]}" in output and f"  ro: {target[:80]}" in output
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--encoder-layrs 3", "did you mean --encoder-layers"),
        ("--encoder-layers three", "invalid int value"),
        ("--encoder-attention-heads 7", "heads"),
    ],
)
@pytest.mark.slow
def test_a_bad_fairseq_flag_stops_check_and_run_before_any_step(tmp_path, flags, message):
    config = write_config(tmp_path, models__two__flags=flags)
    for words in (["check"], ["run", "--out", tmp_path / "run"]):
        with pytest.raises(UserError, match=f"training of two .*{message}"):
            rsl(*words, config)
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
@pytest.mark.thorough
def test_the_plan_is_a_script_that_does_the_whole_run(tmp_path, quickly):
    from toys import NARROW

    (folder := tmp_path / "it's $x").mkdir()
    config = write_config(
        folder,
        models={"one": {"arch": "rsl_convs2s_micro", "flags": NARROW}},
        training={"max_updates": 20, "tokens_per_update": 300},
        rounds__count=0,
        evaluation__last_checkpoint=True,
    )
    script = call("rsl", "plan", config, "--out", folder / "run")
    call(*quickly, "bash", stdin=script, cwd=tmp_path)
    assert {score["model"] for score in results_of(folder / "run")["scores"]} == {"one", "one.last"}
    assert not (folder / "run/logs/snakemake.log").exists()
    assert rsl("run", config, "--out", folder / "run", "--dry-run").startswith("0 of")


@pytest.mark.slow
def test_doctor_passes_this_installation():
    assert "ok    torch" in rsl("doctor")


def test_doctor_tells_a_v100_owner_which_torch_to_install():
    cuda = SimpleNamespace(
        is_available=lambda: True,
        device_count=lambda: 1,
        get_device_name=lambda _: "Tesla V100",
        get_device_capability=lambda _: (7, 0),
        get_arch_list=lambda: ["sm_75", "sm_80", "sm_90a", "compute_120"],
    )
    ((good, text),) = gpu_findings(SimpleNamespace(cuda=cuda), 1)
    assert not good and "whl/cu126" in text
