"""`rsl clean`, mostly with shell commands in place of real steps."""

import os
import shutil
from unittest import mock

import pytest
from experiments import rsl, run_steps, write_config

from rsl_fairseq import UserError
from rsl_fairseq.experiment.execution import controller
from rsl_fairseq.experiment.execution.cleaning import clean_run
from rsl_fairseq.experiment.execution.job import needed_steps, run_step
from rsl_fairseq.experiment.execution.locks import try_lock
from rsl_fairseq.experiment.execution.run_folder import RunFolder, foreseen
from rsl_fairseq.experiment.planning.step import KEY, Step


def step(name, tool, inputs=(), setting="a", script="", **more):
    made = f"{{ echo {name} {setting}; cat {' '.join(inputs)}; }} >draft"
    script = f"{script}\nmkdir -p $(dirname {name}); {made}; mv draft {name}; echo {name} >>ran"
    return Step(name, "base", script, [name], [setting], [*inputs], [*inputs], {tool: 1}, **more)


def plan(setting="a", fails=False):
    """Two teachers' shards, each joined, and a student of the first."""
    folder = "m/checkpoints/$RSL_KEY"
    training = f"mkdir -p {folder}; echo 12345 >{folder}/checkpoint_last.pt; {'false' * fails}"
    phases = {f"m/checkpoints/{KEY}": 1}
    return [
        step("sources", "split"),
        *(step(f"by_{x}", "collect", ["sources"], keep=True) for x in "ab"),
        *(step(f"joined_{x}", "join-pseudo", [f"by_{x}"]) for x in "ab"),
        step("m/train", "average", ["joined_a"], setting, training, keep=True, phases=phases),
    ]


def run(folder, steps):
    """The steps that really ran."""
    (folder / "ran").write_text("")
    (own := RunFolder(folder)).save_plan(steps)
    for each in own.pending(steps, restore=True):
        run_step(own, needed_steps(steps, each.name))
    return (folder / "ran").read_text().split()


def files(folder):
    paths = (x for x in folder.rglob("*") if x.is_file() and x.suffix not in (".lock", ".json"))
    return {str(path.relative_to(folder)): path.stat() for path in paths}


def sizes(found):
    return sum({status.st_ino: status.st_size for status in found.values()}.values())


def test_it_frees_what_it_says_and_nothing_runs_again(tmp_path):
    run(tmp_path, plan())
    before = files(tmp_path)
    planned = clean_run(RunFolder(tmp_path), dry_run=True)
    assert files(tmp_path).keys() == before.keys()
    assert clean_run(RunFolder(tmp_path)) == planned
    after = files(tmp_path)
    assert {x.rpartition("/")[2] for x in before.keys() - after} == {"sources", "by_a", "by_b"}
    assert sum(each.size for each in planned) == sizes(before) - sizes(after)
    assert after["m/train"].st_ctime_ns == before["m/train"].st_ctime_ns  # Or it is read again.
    assert run(tmp_path, plan()) == [] and clean_run(RunFolder(tmp_path)) == []


def test_a_freed_output_is_made_again_only_for_a_step_that_must_run_and_reads_it(tmp_path):
    run(tmp_path, plan())
    clean_run(RunFolder(tmp_path))
    assert run(tmp_path, plan("other")) == ["m/train"]
    more = [*plan(), step("new", "join-pseudo", ["by_b"])]
    assert "new reads them" in RunFolder(tmp_path).survey(more)["by_b"].reason
    assert run(tmp_path, more) == ["sources", "by_b", "new"]
    assert not RunFolder(tmp_path).pending(more)


def test_what_an_unfinished_step_reads_stays(tmp_path):
    run(tmp_path, plan()[:-2])
    RunFolder(tmp_path).save_plan(plan())
    clean_run(RunFolder(tmp_path))
    assert {"sources", "by_a", "by_b"} & files(tmp_path).keys() == {"by_b"}
    assert run(tmp_path, plan()) == ["joined_b", "m/train"]


def test_only_checkpoints_of_finished_trainings_of_other_keys_go(tmp_path):
    folders = {}
    for setting in ("old", "imported", "unfinished", "now"):
        run(tmp_path, steps := plan(setting, fails=setting == "unfinished"))
        folders[setting] = (
            tmp_path / "m/checkpoints" / RunFolder(tmp_path).survey(steps)["m/train"].key
        )
    (folders["old"] / "my_best.pt").touch()
    run(tmp_path, [*steps, step("x", "import", script=f"ls {folders['imported']}/*.pt")])
    clean_run(RunFolder(tmp_path))
    assert {name: [x.name for x in folder.iterdir()] for name, folder in folders.items()} == {
        "old": ["my_best.pt"]
    } | {key: ["checkpoint_last.pt"] for key in ("imported", "unfinished", "now")}
    kept = [path.read_text() for path in tmp_path.glob(".rsl/kept/*/m/train")]
    assert kept == [(tmp_path / "m/train").read_text()]


def test_a_file_that_the_user_has_replaced_and_a_model_that_is_only_kept_stay(tmp_path):
    run(tmp_path, plan())
    (tmp_path / "m/train").unlink()
    run(tmp_path, plan()[:1])
    RunFolder(tmp_path).save_plan(plan()[:2] + plan()[3::2])
    (tmp_path / "by_b").unlink()
    (tmp_path / "by_b").write_text("mine")
    clean_run(RunFolder(tmp_path))
    assert (tmp_path / "by_b").read_text() == "mine"
    assert run(tmp_path, plan()) == [] and (tmp_path / "m/train").exists()


@pytest.mark.parametrize("lock", ["controller", "steps/of/an/earlier/plan"])
def test_a_live_run_is_refused(tmp_path, lock):
    run(tmp_path, plan())
    with (
        try_lock(RunFolder(tmp_path).lock_file(lock)),
        pytest.raises(UserError, match=r"at work|of/an/earlier/plan is still running"),
    ):
        clean_run(RunFolder(tmp_path))
    assert (tmp_path / "by_a").exists()


def test_other_folders_are_refused_and_left_as_they_are(tmp_path, release_1):
    for folder, message in ((tmp_path, "not a run folder"), (release_1 / "run", "--until start")):
        with pytest.raises(UserError, match=message):
            rsl("clean", folder)
    assert not list(tmp_path.iterdir())


def test_a_run_goes_back_for_a_freed_output_once_it_knows_that_a_step_must_read_it(tmp_path):
    def run_with(setting):
        first = step("first", "clean", setting=setting)
        steps = [*plan()[:2], first, step("both", "join-pseudo", ["by_a", "first"])]
        with mock.patch.object(controller, "make_plan", lambda *_: steps):
            return run_steps(os.devnull, write_config(tmp_path), tmp_path / "run")

    run_with("a")
    clean_run(RunFolder(tmp_path / "run"))
    assert run_with("b") == ["first", "sources", "by_a", "both"]
    assert "FAILED" not in (tmp_path / "run/logs/events.log").read_text()


def test_a_dry_run_foresees_what_a_remade_shard_may_bring_about(tmp_path):
    run(tmp_path, plan())
    clean_run(RunFolder(tmp_path))
    more = [*plan(), step("new", "join-pseudo", ["by_a"])]
    states = {x: y.state for x, y in foreseen(more, RunFolder(tmp_path).survey(more)).items()}
    assert {x for x, y in states.items() if y == "will run"} == {"sources", "by_a", "new"}
    assert {x for x, y in states.items() if y == "may run"} >= {"joined_a", "m/train"}
    assert all(x.done for x in foreseen(plan(), RunFolder(tmp_path).survey(plan())).values())


@pytest.mark.slow
def test_a_real_run_has_no_more_to_do_afterwards(release_2, tmp_path):
    copy = shutil.copytree(release_2, tmp_path / "copy")
    words = "run", copy / "run.yaml", "--out", (out := copy / "run")
    left, checkpoints = rsl(*words, "--dry-run"), sorted(out.glob("**/checkpoints/*/*.pt"))
    assert "shards of translations" in rsl("clean", out)
    assert not [*out.rglob("unlabelled_*.gz"), *out.rglob("shard_*.npy")]
    assert checkpoints and all(path.exists() for path in checkpoints)
    assert rsl(*words, "--dry-run") == left and "(freed)" in rsl("status", out)
