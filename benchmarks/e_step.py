"""The memory of one E-step job as the monolingual text grows."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.workloads import Workbench
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.shell import USER_DIR
from rsl_fairseq.text.indexed import indexed_writer

_GENERATE = """
from fairseq_cli.generate import cli_main
cli_main()
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def e_step_rows(bench: Workbench) -> Iterator[dict[str, Any]]:
    """The input is 250 lines of dev, repeated. Each job translates one copy of them."""
    text, sources = bench.text, bench.sources()[::4][:250]
    source, target = text.settings.source, text.settings.target
    for shards in (400, 4000):
        with tempfile.TemporaryDirectory() as name:
            for dictionary in (bench.run / layout.DATA).glob("dict.*"):
                shutil.copy(dictionary, name)
            split = layout.split_prefix(layout.UNLABELLED, (source, target), source)
            prefix = Path(name, split.name)
            with indexed_writer(prefix, len(text.source.dictionary.symbols)) as append:
                for line in sources * shards:
                    append(line)
            words = [sys.executable, "-c", _GENERATE, name, "--user-dir", USER_DIR]
            words += ["--task", "rsl_translation", "--gen-subset", layout.UNLABELLED, "--quiet"]
            words += ["--path", bench.run / "base/transformer" / layout.MODEL, "-s", source]
            words += ["-t", target, "--num-shards", str(shards), "--max-tokens", "3000"]
            words += ["--num-workers", "0", *["--cpu"] * (bench.hardware.device == "cpu")]
            job = subprocess.run(
                words,
                env=os.environ | {"OMP_NUM_THREADS": "1"},
                capture_output=True,
                check=True,
            )
        yield {
            "lines of input": f"{shards * len(sources):,}",
            "peak MB of a job": int(job.stdout.split()[-1]) // 1024,
        }
