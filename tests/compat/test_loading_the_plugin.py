import shutil
import subprocess
import sys

import pytest
from toys import USER_DIR

LOAD = """
from argparse import Namespace
from fairseq import models, tasks, utils
utils.import_user_module(Namespace(user_dir=sys.argv[1]))
assert "rsl_dynamicconv_big" in models.ARCH_MODEL_REGISTRY
assert "rsl_translation" in tasks.TASK_REGISTRY
print(sys.modules["rsl_fairseq"].__file__)
"""


def python(code, *arguments, cwd):
    command = [sys.executable, "-c", f"import sys\n{code}", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.slow
def test_an_uninstalled_copy(tmp_path):
    copy = shutil.copytree(USER_DIR, tmp_path / "checkout" / "rsl_fairseq")
    assert python(LOAD, copy, cwd=tmp_path).startswith(str(copy))


@pytest.mark.slow
def test_imported_before_fairseq_and_given_by_another_path(tmp_path):
    (tmp_path / "link").symlink_to(USER_DIR.parent)
    found = python(f"import rsl_fairseq\n{LOAD}", tmp_path / "link" / "rsl_fairseq", cwd=tmp_path)
    assert found.startswith(str(USER_DIR))


@pytest.mark.parametrize("module", ["cli.main", "experiment.execution.controller"])
def test_the_command_line_starts_without_torch(tmp_path, module):
    code = f"import rsl_fairseq.{module}; print({{'torch', 'fairseq'}} & set(sys.modules))"
    assert python(code, cwd=tmp_path) == "set()\n"


@pytest.mark.slow
def test_a_program_that_stops_within_an_epoch_exits_cleanly(tmp_path):
    """One prefetcher is busy inside torch at the exit, and one waits for room in its buffer."""
    code = """
import torch
from fairseq.data.iterators import BufferedIterator

class Batches:
    def __len__(self):
        return 10**9
    def __getitem__(self, _):
        return torch.rand(100_000).sum()

for size in (1, 10**9):
    next(BufferedIterator(size, Batches()))
print("done")
"""
    assert python(LOAD + code, USER_DIR, cwd=tmp_path).endswith("done\n")
