"""The benchmarks start a run's programs themselves, so they must follow a change of those."""

import pytest

from benchmarks import whole_e_step
from benchmarks.workloads import Workbench
from rsl_fairseq.inference.hardware import Hardware


@pytest.mark.slow
def test_the_restart_table_starts_a_run_and_its_jobs(small_run, monkeypatch):
    monkeypatch.setattr(whole_e_step, "_PAPER", 10 * whole_e_step._SHARD)
    rows = list(whole_e_step.restart_rows(Workbench(small_run / "run", Hardware("cpu", "fp32"))))
    assert len(rows) == 3 and all(row["peak MB"] > 0 for row in rows)
