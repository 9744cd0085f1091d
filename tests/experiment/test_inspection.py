"""A restart reads the user's files again only if what it found in them may have changed."""

import os
from unittest import mock

import pytest
from experiments import write_config

from rsl_fairseq import UserError
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.execution import inspection
from rsl_fairseq.experiment.execution.controller import Controller


@pytest.fixture
def restart(tmp_path, monkeypatch):
    """Returns a new controller of a started run, and whether it read the text."""
    Controller(write_config(tmp_path), tmp_path / "run", Machine()).run("start")
    monkeypatch.setattr(inspection, "_QUICK_TEXT", 0)

    def restart(**changes):
        with mock.patch.object(inspection, "inspect_inputs", wraps=inspection.inspect_inputs) as x:
            return Controller(
                write_config(tmp_path, **changes), tmp_path / "run", Machine()
            ), x.called

    return restart


def test_a_restart_reads_nothing_and_finds_the_same(restart, capsys):
    controller, read = restart(training__max_updates=7, evaluation__metric="chrf")
    assert not read and not capsys.readouterr().err
    assert controller.inputs == inspection.inspect_inputs(controller.experiment)


@pytest.mark.parametrize(
    "change",
    [{"cleaning__held_out": False}, {"data__test": {}}, {"evaluation__bleu_tokenizer": "char"}],
)
def test_a_setting_that_matters_has_the_text_read_again(restart, change, capsys):
    assert restart(**change)[1] and "settings for them have changed" in capsys.readouterr().err


def test_an_edit_is_seen_though_size_and_date_stay(restart, tmp_path, capsys):
    before, path = restart()[0].inputs, tmp_path / "synthetic.mono.en"
    times = path.stat()
    path.write_text(path.read_text().replace("e", "a", 1))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert restart()[0].inputs.training["mono_source"] != before.training["mono_source"]
    assert f"since {path} has changed" in capsys.readouterr().err


def test_other_code_or_a_damaged_note_has_the_text_read_again(restart, tmp_path):
    with mock.patch.object(inspection, "_code_revision", lambda: "other"):
        assert restart()[1]
    (tmp_path / "run/.rsl/inputs.json").write_text('{"form')
    assert restart()[1]


def test_a_file_that_has_gone_is_missed(restart, tmp_path):
    (tmp_path / "synthetic.dev.de").unlink()
    with pytest.raises(UserError, match="do not exist"):
        restart()


def test_a_models_checksum_is_kept_while_its_folder_stays(tmp_path):
    (model := tmp_path / "model").mkdir()
    (model / "a").write_text("a")
    digest = (first := inspection.Inspection(tmp_path)).digest(model)
    first.save()
    with mock.patch.object(inspection, "digest_of", side_effect=AssertionError):
        assert inspection.Inspection(tmp_path).digest(model) == digest
    (model / "b").write_text("b")
    assert inspection.Inspection(tmp_path).digest(model) != digest
