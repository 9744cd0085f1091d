"""The commands in examples/, and the generated page of the manual."""

import shlex

import pytest
from cli.plain_files import write_data_bin
from experiments import ROOT, call, results_of, rsl
from toys import NARROW, printed

from rsl_fairseq.inference.checkpoints import read_checkpoint

EXAMPLES = ROOT / "examples"
LAUNCHER = "SLURM_JOB_NODELIST=node[1-2]", "SLURM_NNODES=2", "RANK=1", "WORLD_SIZE=2"
# Every command starts from the warm process, and fails if it would see a launcher's variable.
FUNCTIONS = """
alone() { ! env | grep -E '^(SLURM_|RANK=|WORLD_SIZE=)' >&2 && warm "$@"; }
rsl() { warm rsl "$@"; }
fairseq-preprocess() { alone fairseq-preprocess "$@"; }
fairseq-interactive() { alone fairseq-interactive "$@"; }
fairseq-train() { alone fairseq-train "$@"; }
"""
SMALLER = f"""
training: {{tokens_per_update: 300, learning_rate: 0.02, flags: {NARROW}}}
decoding: {{beam: 2, min_length_ratio: 0}}
rounds: {{closing_share: 0}}"""


@pytest.fixture
def with_functions(quickly, tmp_path):
    """Returns the words to put before a script, given more shell functions for it."""

    def words(more=""):
        warm = shlex.quote(quickly[1].partition("=")[2])
        (tmp_path / "functions.sh").write_text(f"source {warm}\n{FUNCTIONS}\n{more}")
        return "env", f"BASH_ENV={tmp_path}/functions.sh"

    return words


@pytest.mark.slow
@pytest.mark.thorough
def test_plain_fairseq_sorts_digits(tmp_path, with_functions):
    output = call(*with_functions(), *LAUNCHER, EXAMPLES / "plain_fairseq.sh", tmp_path)
    assert printed(output, "H") == {0: "1 3 4 5 9"}


@pytest.mark.slow
@pytest.mark.thorough
def test_the_tatoeba_example_on_a_file_of_its_form(tmp_path, with_functions):
    subjects = {"I": "我", "We": "我们", "You": "你", "They": "他们"}
    verbs = {"like": "喜欢", "want": "想要", "have": "有", "need": "需要", "see": "看见"}
    rows = (
        f"{subject} {verb} {count} cats.\t{who}{does}{count}只猫。\tCC-BY 2.0\n"
        for subject, who in subjects.items()
        for verb, does in verbs.items()
        for count in range(2, 13)
    )
    (tmp_path / "pairs.tsv").write_text("\ufeff" + "".join(rows))
    # The run's steps follow each other in one process. Other tests have Snakemake start them.
    code = "import sys, pathlib, experiments as x; x.run_steps(*map(pathlib.Path, sys.argv[1:]))"
    start = with_functions(f"""
        rsl() {{
          [ "$1" != init ] || echo {shlex.quote(SMALLER)} >>small.yaml
          [ "$1" = run ] || {{ warm rsl "$@"; return; }}
          PYTHONPATH={shlex.quote(f"{ROOT}:{ROOT}/tests")}:$PYTHONPATH python -c '{code}' \\
            "$BASH_ENV" "$PWD/$2" "$PWD/$4"
        }}""")
    script = EXAMPLES / "tatoeba_zh_en.sh", tmp_path / "pairs.tsv", tmp_path / "work", 40
    output = call(*start, *script)
    *_, first, blank, last = output.splitlines()
    assert "cats" in first and not blank and last
    assert {x["method"] for x in results_of(tmp_path / "work/run")["scores"]} >= {
        "rsl",
        "continued",
    }
    assert (tmp_path / "work/deployed/model.bin").exists()


@pytest.mark.slow
def test_co_em_does_two_rounds_and_resumes_without_repeating_work(
    tmp_path, with_functions, release_1
):
    data, work = write_data_bin(release_1, tmp_path / "data bin"), tmp_path / "my work"
    rsl("pseudo", "sources", data)
    # It notes each fairseq command, and breaks off the second shard of round 2 once.
    functions = with_functions("""
        fairseq-train() { echo train >>../calls; alone fairseq-train "$@"; }
        fairseq-generate() {
          echo generate >>../calls
          if [ "$(wc -l <../calls)" = 8 ]; then echo S-9; return 1; fi
          alone fairseq-generate "$@"
        }""")
    settings = [
        "GPUS=",
        "JOBS=1",
        "SHARDS=2",
        "BEAM=1",
        "UPDATES=1",
        "BATCHES=1",
        "OWN_OUTPUTS=reverse_kl",
    ]
    start = *functions, *LAUNCHER, *settings
    models = [f"{name}={release_1}/run/base/{name}/model.pt" for name in ("one", "two")]
    script = EXAMPLES / "co_em.sh", data, work, 2, *models
    assert "round_2/one/shard_1.log" in call(*start, *script, check=False)
    assert "other settings" in call(*start, "BEAM=2", *script, check=False)
    assert "still at work" in call("flock", work / "lock", *start, *script, check=False)
    call(*start, *script)
    assert not work.stat().st_mode & 0o077  # Like the inputs, which are in pytest's private folder.
    calls = (tmp_path / "calls").read_text().split()
    assert calls == [*["generate"] * 4, *["train"] * 2, *["generate"] * 5, *["train"] * 2]
    for name in ("one", "two"):
        state = read_checkpoint(work / f"round_2/{name}/model.pt")["cfg"]
        assert state["checkpoint"]["finetune_from_model"] == f"round_1/{name}/model.pt"
        task = state["task"]
        assert (task["teachers"], task["student"]) == ("one,two", name)
        assert task["peer_scores"] == f"round_2/pseudo/scores/{name}.npy"
    labels = (work / "round_2/pseudo/two.txt").read_text().splitlines()
    assert len(set(labels) & set((release_1 / "synthetic.train.de").read_text().splitlines())) > 1


def test_the_config_reference_is_up_to_date():
    page = call("python", ROOT / "scripts/config_reference.py")
    assert page == (ROOT / "docs/configuration.md").read_text()
