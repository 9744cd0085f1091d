"""Time and memory of preparation, and of loading the M-step's mixture, as the text grows."""

import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from benchmarks.measuring import measure
from benchmarks.workloads import Workbench
from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.text.readers.lines import read_aligned
from rsl_fairseq.text.text_pipeline import TextSettings
from rsl_fairseq.training.task import RSLTranslationTask
from rsl_fairseq.training.task_config import RSLTranslationConfig

TEACHERS = "abcdef"


def scale_rows(bench: Workbench, fewest: int) -> Iterator[dict[str, Any]]:
    """A third of the lines are pairs, and the rest monolingual, as in the paper's largest run."""
    for lines in (fewest, 10 * fewest):
        with tempfile.TemporaryDirectory() as name:
            config, run = write_experiment(bench, Path(name), lines, 1, {}), Path(name, "run")
            words = [sys.executable, "-m", "rsl_fairseq", "run", config, "--out", run]
            start = time.monotonic()
            process = subprocess.Popen([*words, "--until", "prepare"], stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0
            seconds, folder = time.monotonic() - start, RunFolder(run)
            peaks = {x: y.usage.get("peak_mb", 0) for x, y in folder.survey(folder.plan()).items()}
            learning = peaks.pop("data/vocabulary")
            loading = measure(lambda data=run / layout.DATA: _first_batch(data), "cpu")
        yield {
            "lines": f"{lines:,}",
            "prepare, s": round(seconds),
            "core-s": round(usage.ru_utime + usage.ru_stime),
            "peak MB, learning subwords": learning,
            "peak MB, other steps": max(peaks.values()),
            "load mixture, s": f"{loading.seconds:.1f}",
            "peak MB": round(loading.megabytes),
            "bytes a line": round(loading.megabytes * 2**20 / lines),
        }


def write_experiment(
    bench: Workbench, folder: Path, lines: int, sentences: int, changes: dict[str, Any]
) -> Path:
    """Write a config and its text: in each line `sentences` of the run's, and the line's number."""
    languages = bench.text.settings.source, bench.text.settings.target
    pairs = list(read_aligned(*(bench.run / layout.TEXT / f"train.{x}" for x in languages)))
    files = {"source": (0, lines // 3), "target": (1, lines // 3), "mono": (0, lines - lines // 3)}
    for name, (side, count) in files.items():
        draws = random.Random(name == "mono")
        with (folder / name).open("w", encoding="utf-8") as file:
            for at in range(count):
                print(*(draws.choice(pairs)[side] for _ in range(sentences)), at, file=file)
    dev = {"file": str(bench.run.resolve() / layout.evaluation_file("dev"))}
    data = {"train": {"source": "source", "target": "target"}, "dev": dev, "mono_source": "mono"}
    settings = {
        "languages": dict(zip(("source", "target"), languages, strict=True)),
        "data": data,
        "text": {"size": 8000},
        "models": {"one": {"arch": "rsl_transformer_base"}},
        "rounds": {"count": 0},
    }
    (folder / "scale.yaml").write_text(yaml.safe_dump(settings | changes))
    return folder / "scale.yaml"


def _first_batch(data: Path) -> None:
    """Six teachers, whose translations are the sources themselves."""
    text = TextSettings.load(data)
    sources = layout.split_prefix(layout.UNLABELLED, (text.source, text.target), text.source).name
    for teacher in TEACHERS:
        for suffix in ("bin", "idx"):
            (data / f"{teacher}.{suffix}").symlink_to(f"{sources}.{suffix}")
    task = RSLTranslationTask.setup_task(
        RSLTranslationConfig(
            data=str(data),
            source_lang=text.source,
            target_lang=text.target,
            pseudo_data=str(data),
            teachers=",".join(TEACHERS),
            dataset_impl="mmap",
            train_subset="train",
            update_freq=[1],
            seed=1,
        )
    )
    task.load_dataset("train")
    batches = task.get_batch_iterator(task.dataset("train"), max_tokens=4096, max_positions=1024)
    next(batches.next_epoch_itr())
