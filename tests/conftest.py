import fcntl
import os
import sys
import tarfile

import pytest
import shortcuts
from experiments import ROOT, small_run_config, warm_server
from hypothesis import settings

from rsl_fairseq.compat.quick_start import quicken_start
from rsl_fairseq.experiment.execution.job import KEEP_MEMORY

# The tests run side by side, and so do the commands that they start.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ.update(KEEP_MEMORY, PYTHONPATH=str(ROOT / "tests/startup"))
quicken_start()
shortcuts.skip_flushing()
settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="Also run the tests with that mark.")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("thorough") and not config.getoption("thorough"):
            item.add_marker(pytest.mark.skip(reason="It runs with --thorough."))
    # Files with slow tests go first, so that no worker is left alone with one at the end.
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow)


@pytest.fixture(autouse=True)
def _seeded():
    if torch := sys.modules.get("torch"):  # Tests of text alone need not wait for its import.
        torch.manual_seed(0)


@pytest.fixture(autouse=True)
def _init_without_an_estimate(monkeypatch):
    """It takes seconds. `test_budget.py` has the tests of it."""
    monkeypatch.setattr("rsl_fairseq.cli.init.MOST_BYTES_TO_TIME", 0)


@pytest.fixture(scope="session")
def copy_data(tmp_path_factory):
    from toys import write_copy_task

    return write_copy_task(tmp_path_factory.mktemp("copy"))


def stored(release, tmp_path_factory):
    folder = tmp_path_factory.mktemp(release)
    with tarfile.open(ROOT / "tests" / release / "stored.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def release_1(tmp_path_factory):
    """What release 1 stored: `run/` with its inputs, and `models/`. Copy it before changing it."""
    return stored("release_1", tmp_path_factory)


@pytest.fixture(scope="session")
def release_2(tmp_path_factory):
    """The same of release 2, and `onnx/`."""
    return stored("release_2", tmp_path_factory)


@pytest.fixture(scope="session")
def quickly(tmp_path_factory):
    """Words to put before a command, so that its steps start from `warm.py`."""
    with warm_server(tmp_path_factory.mktemp("warm")) as functions:
        yield "env", f"BASH_ENV={functions}"


@pytest.fixture(scope="session")
def run_here(quickly):
    """Does `rsl run`'s work step by step from this process, and returns the steps that started."""
    from experiments import run_steps

    return lambda *words, **options: run_steps(quickly[1].partition("=")[2], *words, **options)


@pytest.fixture(scope="session")
def small_run(tmp_path_factory, run_here):
    """A folder with synthetic text, and `run/base/one` and `two` as today's code trains them.

    The workers of one session share it. Copy it before changing it.
    """
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "small_run"
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        run_here(small_run_config(folder), folder / "run", "base")
    return folder
