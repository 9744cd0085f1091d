"""Keys by content, with shell commands in place of real steps."""

import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rsl_fairseq.experiment.execution import records
from rsl_fairseq.experiment.execution.job import run_step
from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.experiment.planning.step import Step


def chain(text, keep=False, revision=1):
    """`text`, then its first letter, then that letter twice."""
    scripts = {"text": f"printf {text}", "first": "head -c1 text", "twice": "cat first first"}
    steps = []
    for name, script in scripts.items():
        script = f"{script} >draft; mv draft {name}; echo {name} >>ran"
        inputs, own = [step.name for step in steps[-1:]], [text] * (not steps)
        tools = {name: revision if name == "first" else 1}
        steps.append(Step(name, "base", script, [name], own, inputs, inputs, tools, keep=keep))
    return steps


def run(folder, steps):
    """The steps that really ran."""
    (folder / "ran").write_text("")
    for end in range(len(steps)):
        assert run_step(RunFolder(folder), steps[: end + 1])
    return (folder / "ran").read_text().split()


def states(folder, steps):
    return [status.state for status in RunFolder(folder).survey(steps).values()]


@settings(max_examples=15)
@given(st.lists(st.text("ab", min_size=1, max_size=2), min_size=1, max_size=4), st.booleans())
def test_after_any_edits_the_outputs_are_right_and_only_changed_inputs_were_worked_on(texts, keep):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for at, text in enumerate(texts):
            known = texts[:at] if keep else texts[:at][-1:]
            wanted = ["text", "first"] * (text not in known)
            wanted += ["twice"] * (text[0] not in [each[0] for each in known])
            assert run(folder, chain(text, keep)) == wanted
            assert (folder / "twice").read_text() == 2 * text[0]
            assert states(folder, chain(text, keep)) == ["done"] * 3


words = st.lists(st.text(max_size=3), max_size=3)


@given(words, words, words, words)
def test_a_key_tells_settings_and_checksums_apart_but_not_paths(first, second, read, other):
    def key(own, checksums, name):
        files = {f"{name}{at}": each for at, each in enumerate(checksums)}
        return Step(name, name, name, [name], own, list(files), gpus=len(name)).key(files)

    assert (key(first, read, "a") == key(second, other, "bb")) == ((first, read) == (second, other))


def test_will_run_is_told_from_may_run(tmp_path):
    assert states(tmp_path, chain("ab")) == ["will run"] * 3
    run(tmp_path, chain("ab"))
    assert states(tmp_path, chain("ac")) == ["will run", "may run", "may run"]
    assert RunFolder(tmp_path).survey(chain("ac"))["text"].reason == "it had ab; it has ac"


def test_a_corrected_tool_runs_again_and_later_steps_only_if_it_writes_otherwise(tmp_path):
    run(tmp_path, chain("ab"))
    assert states(tmp_path, chain("ab", revision=2)) == ["done", "will run", "may run"]
    assert run(tmp_path, chain("ab", revision=2)) == ["first"]


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("damage", [b"", b"a", b"\0b", None])
def test_a_damaged_or_missing_output_is_made_again_and_nothing_else(tmp_path, damage, keep):
    run(tmp_path, steps := chain("ab", keep))
    times = (tmp_path / "text").stat()
    if damage is None:
        (tmp_path / "text").unlink()
    else:
        (tmp_path / "text").write_bytes(damage)
        os.utime(tmp_path / "text", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert states(tmp_path, steps) == ["will run", "may run", "may run"]
    assert run(tmp_path, steps) == ["text"] * (damage is not None or not keep)
    assert (tmp_path / "text").read_text() == "ab"


def test_damage_that_the_file_system_hides_is_found_before_the_file_is_used(tmp_path):
    run(tmp_path, (steps := chain("ab"))[:1])
    folder, path = RunFolder(tmp_path), tmp_path / ".rsl/records/text.json"
    (tmp_path / "text").write_text("xy")
    records.add_record(path, records.read_records(path)[0].restamped(tmp_path))
    assert states(tmp_path, steps)[0] == "done"
    assert not run_step(folder, steps[:2])
    assert run(tmp_path, steps) == ["text", "first", "twice"]
    assert (tmp_path / "twice").read_text() == "aa"


def test_the_steps_of_a_private_run_write_private_files(tmp_path):
    (tmp_path / "run").mkdir(0o700)
    run(tmp_path / "run", chain("ab"))
    assert not any(x.stat().st_mode & 0o077 for x in (tmp_path / "run").rglob("[!r]*"))
