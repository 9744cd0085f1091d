"""Reading, publishing and rebuilding checkpoints."""

import zipfile
from dataclasses import asdict

import pytest
import torch
from fairseq import options
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from torch.testing import assert_close

from rsl_fairseq.errors import UserError
from rsl_fairseq.inference.checkpoints import LAST, finish_training, read_checkpoint
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.inference.loading import architecture_flags, load_model, load_task

DAMAGE = {
    "cut": lambda whole: whole[: len(whole) // 2],
    "empty": lambda whole: b"",
    "start": lambda whole: bytes(4096) + whole[4096:],
    "weights": lambda whole: whole[:30000] + bytes(4096) + whole[34096:],
    "index": lambda whole: whole[:-600] + bytes(300) + whole[-300:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_checkpoint_is_refused(release_1, tmp_path, damage):
    whole = (release_1 / "run/base/one/model.pt").read_bytes()
    (tmp_path / "model.pt").write_bytes(DAMAGE[damage](whole))
    with pytest.raises(UserError, match=r"model\.pt is damaged"):
        read_checkpoint(tmp_path / "model.pt")


def test_a_checkpoint_from_before_torch_had_checksums_opens(tmp_path):
    torch.save({"model": {"x": 1}}, tmp_path / "old.pt", _use_new_zipfile_serialization=False)
    assert read_checkpoint(tmp_path / "old.pt") == {"model": {"x": 1}}


def test_a_published_model_names_no_absolute_path(release_1, tmp_path):
    state = read_checkpoint(release_1 / "run/base/one/model.pt")
    state["cfg"]["common"]["user_dir"] = "/home/someone/rsl_fairseq"
    state["cfg"]["task"]["data"] = "/home/someone/run/data/"
    state["cfg"]["criterion"]["agents"] = "/home/someone/a.pt:b.pt:/home/someone/c.pt"
    state["cfg"]["distributed_training"]["distributed_init_method"] = "file:///home/someone/x"
    torch.save(state, tmp_path / LAST)
    finish_training([tmp_path], 1, tmp_path / "model.pt")
    with zipfile.ZipFile(tmp_path / "model.pt") as archive:
        assert b"someone" not in archive.read("archive/data.pkl")
    assert_close(read_checkpoint(tmp_path / "model.pt")["model"], state["model"], rtol=0, atol=0)


@pytest.mark.parametrize(
    "name", ["run/base/one", "run/base/two", "models/hybrid", "models/convs2s"]
)
def test_architecture_flags_rebuild_the_model(release_1, name):
    task, checkpoint = load_task(release_1 / name), release_1 / name / "model.pt"
    stored = load_model(checkpoint, task, Hardware())
    words = ["data", "--task", "rsl_translation", *architecture_flags(checkpoint)]
    args = options.parse_args_and_arch(options.get_training_parser(), words)
    rebuilt = task.build_model(convert_namespace_to_omegaconf(args).model)
    rebuilt.load_state_dict(read_checkpoint(checkpoint)["model"])
    wanted = {key: str(value) for key, value in asdict(stored.cfg).items() if key != "_name"}
    assert {key: str(getattr(rebuilt.cfg, key)) for key in wanted} == wanted


def test_architecture_flags_are_single_harmless_words(tmp_path):
    def flags(kernels):
        settings = {"_name": "rsl_dynamicconv_tiny", "encoder_kernel_size_list": kernels}
        torch.save({"model": {}, "cfg": {"model": settings}}, tmp_path / "model.pt")
        return " ".join(architecture_flags(tmp_path / "model.pt"))

    wanted = "--arch=rsl_dynamicconv --direction=l2r --encoder-kernel-size-list=3,7"
    assert flags("[3, 7]") == wanted
    with pytest.raises(UserError, match="impossible value for --encoder-kernel-size-list"):
        flags("3;7")
