import shutil

import numpy as np
import pytest
import torch
from toys import random_lines, write_indexed


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a GPU, and is skipped without one")


@pytest.fixture(autouse=True)
def _gpu_or_skip(request):
    if request.node.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")


@pytest.fixture(scope="session")
def data(copy_data, tmp_path_factory):
    """The copy task, and 60 more sources with the translations of the teachers `me` and `peer`."""
    folder = shutil.copytree(copy_data, tmp_path_factory.mktemp("mixture"), dirs_exist_ok=True)
    for seed, name in enumerate(["unlabelled.x-y.x", "me", "peer", "mono_target.x-y.y"]):
        write_indexed(folder / name, random_lines(60, seed, size=16))
    np.save(folder / "m.npy", -np.linspace(1, 30, 60))
    np.save(folder / "logits.npy", np.linspace(-1, 1, 120).reshape(60, 2))
    return folder
