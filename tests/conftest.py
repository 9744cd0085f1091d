import pytest
import torch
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
