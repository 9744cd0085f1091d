"""Recording the finished work of a run folder of format 1 as today's steps.

Release 1 cut the E-step into other steps, so its stored config is planned anew. Each step whose
work the folder holds is then recorded as done, after its files are converted where need be.
"""

import math
import os
import subprocess
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

import numpy as np

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.config_file import Config
from rsl_fairseq.experiment.config.defaults import Defaults
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.config.resolving import resolve
from rsl_fairseq.experiment.execution.job import search_path
from rsl_fairseq.experiment.execution.migration.readers import Release1Folder
from rsl_fairseq.experiment.execution.run_folder import RunFolder, Status
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.inputs import SIDES, Content, Inputs, digest_of
from rsl_fairseq.experiment.planning.plan import Choices, make_plan
from rsl_fairseq.experiment.planning.planner import Planner
from rsl_fairseq.experiment.planning.sets import read_set
from rsl_fairseq.experiment.planning.step import Step
from rsl_fairseq.inference.health import fault
from rsl_fairseq.labels.pseudo_corpus import save_table
from rsl_fairseq.labels.shards import TeacherShard, read_sources
from rsl_fairseq.labels.teachers.model import as_hypothesis, read_generated
from rsl_fairseq.storage import checksum, copy_file, write_lines
from rsl_fairseq.text.indexed import count_lines, read_indexed, shard_range
from rsl_fairseq.text.readers.corpus import Corpus
from rsl_fairseq.text.readers.lines import read_lines
from rsl_fairseq.text.text_pipeline import TextPipeline


def adopt_work(folder: RunFolder, config: Config, defaults: Defaults) -> list[Step]:
    """Return the steps of the folder's stored config, with those recorded that it has done."""
    migration = _Migration(folder, config, defaults)
    for step in migration.steps:
        migration.adopt(step)
    return migration.steps


class _Migration:
    def __init__(self, folder: RunFolder, config: Config, defaults: Defaults) -> None:
        self.experiment = resolve(config, None, defaults)  # It had no automatic settings.
        self.folder, self.run, stored = folder, folder.path, Release1Folder(folder.path)
        self.old = {step.name: step for step in stored.plan()}
        self.finished = {name: x.usage for name, x in stored.survey([]).items() if x.done}
        if running := [step.name for step in self.old.values() if stored.is_running(step)]:
            raise UserError(f"Release 1 is still running {running[0]} there. Let that step end.")
        self.checksums: dict[str, str] = {}
        self.streams: dict[Path, Iterator[Any]] = {}  # the old rows, for a folder of new shards
        self.steps = [
            replace(step, settings=self.old[step.name].settings)
            if step.name in self.old and _by_outside_files(step)
            else step
            for step in self._plan()
        ]

    def adopt(self, step: Step) -> None:
        """Record a new step as done if release 1 has done its work."""
        if not all(path in self.checksums for path in step.inputs):
            return
        old = self.old.get(step.name)
        step = replace(step, revisions=dict.fromkeys(step.revisions, 1))
        inputs = {path: self.checksums[path] for path in step.inputs}
        usage = self._convert(step, old, inputs) if not old or _agree(step, old) else None
        if usage is not None and all((self.run / path).exists() for path in step.outputs):
            status = Status("will run", key=step.key(inputs), inputs=inputs)
            self.folder.mark_done(step, status, **usage)
            self.checksums |= {path: checksum(self.run / path) for path in step.outputs}

    def _plan(self) -> list[Step]:
        """From the stored config, without the user's files, which may have changed or gone."""
        experiment = self.experiment
        self.pair, self.shard_lines = experiment.pair, experiment.shard_lines
        corpora, training = [Corpus((), self.pair)], {}
        for name in SIDES:
            settings = (
                self.old[f"data/text/{name}"].settings if f"data/text/{name}" in self.old else []
            )
            kept = (int(each.split()[1]) for each in settings if each.startswith("--kept "))
            training[name] = Content(corpora, "", Counter(kept=sum(kept)))
        sets = dict.fromkeys(["dev", *experiment.data.test], Content(corpora, "", Counter()))

        def digest(*paths: Path) -> str:
            return digest_of(*paths) if all(map(Path.exists, paths)) else ""

        planner = Planner(experiment, Machine(), Inputs(training, sets, []), digest)
        return make_plan(planner, Choices.open(experiment))

    def _convert(self, step: Step, old: Step | None, inputs: dict[str, str]) -> Any:
        """Give the step's outputs their new form. Returns what the work took, or None if undone."""
        tools, usage = set(step.revisions), self.finished.get(step.name)
        if step.phases and old:
            self._link_checkpoints(step, old, step.key(inputs), usage is not None)
        elif tools & {"length-ratios", "split"} and not step.name.endswith("/dev"):
            variables = {"PATH": search_path()}
            subprocess.run(
                ["bash", "-ec", step.script], cwd=self.run, env=os.environ | variables, check=True
            )
            return dict.fromkeys(("seconds", "core_seconds", "gpu_seconds", "peak_mb"), 0)
        elif "collect" in tools:
            return self._translations(step, step.setup_key(inputs))
        elif tools & {"score", "select"}:
            return self._table(step)
        elif "peer-scores" in tools:
            return self.finished.get(str(Path(step.name).parent))
        elif "binarize" in tools and usage is not None:
            self._raw_text(step)
        elif "calibrate" in tools and usage is not None:
            return usage if self._is_sound(Path(step.name).parent) else None
        return None if step.name == "results" else usage

    def _link_checkpoints(self, step: Step, old: Step, key: str, finished: bool) -> None:
        """Also of an unfinished training, which then resumes."""
        for new, stored in zip(step.checkpoint_folders(key), map(Path, old.phases), strict=True):
            if (self.run / stored).is_dir() and not (self.run / new).exists():
                (self.run / new).symlink_to(stored.name)
        for output in step.outputs[1:] if finished else ():
            copy_file(self.run / stored / "checkpoint_last.pt", self.run / output)

    def _raw_text(self, step: Step) -> None:
        text = TextPipeline(self.run / layout.DATA)
        codecs = dict(zip(self.pair, (text.source, text.target), strict=True))
        binarized = [
            Path(path.removesuffix(".bin")) for path in step.outputs if path.endswith(".bin")
        ]
        raw = [path for path in step.outputs if path.endswith(".txt")]
        for prefix, path in zip(binarized, raw, strict=False):
            decode = codecs[prefix.suffix[1:]].decode
            write_lines(self.run / path, map(decode, read_indexed(self.run / prefix)))

    def _is_sound(self, folder: Path) -> bool:
        lines = list(read_lines(self.run / layout.translation_file(folder, "dev")))
        side = 0 if folder == layout.REVERSE else 1
        references = [row[side] for row in read_set("dev", self.run)]
        if sound := not fault(0, 2, lines, references):
            write_lines(self.run / folder / layout.FAULT, [])
        return sound

    def _translations(self, step: Step, setup: str) -> Any:
        """A shard that release 1 had partly translated keeps those lines."""
        output, reverse = Path(step.outputs[0]), step.name.startswith(f"{layout.REVERSE}/")
        joins = (x.name for x in self.steps if str(output) in x.inputs and x.name in self.old)
        if not (join := next(joins, None)):
            return None
        parts = [self.old[name] for name in self.old[join].after]
        rows = self.streams.setdefault(output.parent, self._generated(parts, reverse))
        sources, text = (
            read_sources(self.run / step.inputs[0]),
            TextPipeline(self.run / layout.DATA, reverse),
        )
        known = [(x, row) for x, row in zip(sources, rows, strict=False) if row is not None]
        (self.run / output).unlink(missing_ok=True)
        TeacherShard(self.run / output, [source for source, _ in known], setup).complete(
            [[as_hypothesis(x, source, text, math.inf) for x in row] for source, row in known]
        )
        return self._share(parts, step) if len(known) == len(sources) else None

    def _generated(self, parts: list[Step], reverse: bool) -> Iterator[list[str] | None]:
        split = "mono_target" if reverse else layout.UNLABELLED
        language = self.pair[1] if reverse else self.pair[0]
        total = count_lines(self.run / layout.split_prefix(split, self.pair, language))
        for index, part in enumerate(parts):
            lines = len(shard_range(total, index, len(parts)))
            done = part.name in self.finished
            yield from (
                read_generated(self.run / part.outputs[0], lines) if done else repeat(None, lines)
            )

    def _table(self, step: Step) -> Any:
        """A scorer's or the consensus's rows, cut at the new shards' bounds."""
        output = Path(step.outputs[0])
        join = Path(next(x.name for x in self.steps if str(output) in x.inputs))
        pattern = (
            str(join) if "select" in step.revisions else f"{join.parent}/by_{output.parts[-4]}/"
        )
        parts = [each for name, each in self.old.items() if name.startswith(pattern)]
        if not parts or not all(part.name in self.finished for part in parts):
            return None
        tables = [np.load(self.run / part.outputs[0], mmap_mode="r") for part in parts]
        rows = islice(self.streams.setdefault(output.parent, chain(*tables)), self.shard_lines)
        table = np.array(list(rows), tables[0].dtype).reshape(-1, tables[0].shape[1])
        save_table(self.run / output, table)
        return self._share(parts, step)

    def _share(self, parts: list[Step], step: Step) -> dict[str, float]:
        """What the old shard with the number of this new one took. There are as many of each."""
        index = int(step.name.rpartition("_")[2])
        if "select" in step.revisions:  # That was one step, which the join's record now has.
            return dict.fromkeys(self.finished[parts[0].name], 0)
        return self.finished.get(parts[index].name, {}) if index < len(parts) else {}


def _by_outside_files(step: Step) -> bool:
    """Whether a digest of the user's files is among its settings. Only the old step knows that."""
    return bool(set(step.revisions) & {"copy-set", "clean", "import"}) or (
        "vocabulary" in step.revisions and not step.inputs
    )


def _agree(step: Step, old: Step) -> bool:
    """Whether the stored config still says what the old step did. It may have been edited."""
    if step.phases:
        return step.settings == old.settings
    ours, theirs = ({x.split()[0]: x for x in each.settings} for each in (step, old))
    return all(ours[flag] == theirs[flag] for flag in ours.keys() & theirs.keys())
