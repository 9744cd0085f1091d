import os
import signal
import subprocess
import sys

import pytest
import torch
import warm
from experiments import environment
from toys import write_copy_task

# The tests run side by side, and so do the commands that they start.
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def _seeded(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def copy_data(tmp_path_factory):
    return write_copy_task(tmp_path_factory.mktemp("copy"))


@pytest.fixture(scope="session")
def quickly(tmp_path_factory):
    """Words to put before a command, so that its steps start from `warm.py`."""
    folder = tmp_path_factory.mktemp("warm")
    words = [sys.executable, warm.__file__]
    options = {"cwd": folder, "env": environment(), "stdout": subprocess.PIPE, "process_group": 0}
    with subprocess.Popen(words, **options) as server:
        try:
            assert server.stdout.readline() == b"ready\n"
            yield "env", f"BASH_ENV={folder}/functions.sh"
        finally:
            os.killpg(server.pid, signal.SIGKILL)  # With any command that hangs.
