"""The steps of the E-step: teachers translate shards, scorers score, and a selector chooses."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from rsl_fairseq.experiment.config.experiment import Search
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.data_steps import set_files
from rsl_fairseq.experiment.planning.fairseq_commands import decoding_hardware
from rsl_fairseq.experiment.planning.model_steps import Trained
from rsl_fairseq.experiment.planning.planner import ON_DEMAND, Planner
from rsl_fairseq.experiment.planning.step import Place, make_key
from rsl_fairseq.experiment.planning.work import Work
from rsl_fairseq.labels.candidates import NBestFile, column_names, nbest_flags
from rsl_fairseq.labels.jobs import Job
from rsl_fairseq.labels.scorers import ModelScorer, NamedScorer
from rsl_fairseq.labels.selectors import SELECTORS
from rsl_fairseq.labels.teachers.model import SAMPLINGS, ModelTeacher
from rsl_fairseq.labels.teachers.teacher import Teacher
from rsl_fairseq.shell import flags, tool

Scorers = Mapping[str, Trained | str]  # by name: a model, or a key of `SCORERS`


class Member(NamedTuple):
    teacher: Teacher
    home: Path  # the folder in which its translations are stored
    models: Sequence[Trained] = ()  # none, for an outside teacher
    beam: int = 1
    inputs: Sequence[Path] = ()  # files of the run that it reads, besides those that its job names


def model_member(planner: Planner, models: Sequence[Trained], search: Search) -> Member:
    """Return a model, or an ensemble of one direction, as a teacher."""
    decoding, first = planner.experiment.decoding, models[0].models[0]
    home = models[0].folder
    if len(models) > 1:
        home = layout.TEACHERS / f"ensemble_{make_key([each.folder for each in models])[:8]}"
    penalty: Any = search.length_penalty
    minimum = None
    if penalty is None:
        penalty = decoding.length_penalty
    if penalty == "calibrate":
        calibrated = _calibration(planner, models, home)
        penalty = calibrated / layout.LENGTH_PENALTY
        if decoding.chooses_min_length and search.kind not in SAMPLINGS:
            minimum = calibrated / layout.MIN_LENGTH_RATIO
    teacher = ModelTeacher(
        [each.checkpoint for each in models],
        [each.fault for each in models],
        first.languages,
        search.kind,
        search.beam,
        search.top_k,
        penalty,
        planner.length_ratio(planner.is_reverse(first)),
        decoding.options,
        minimum,
    )
    return Member(teacher, home, models, search.top_k if search.kind in SAMPLINGS else search.beam)


def outside_member(planner: Planner, name: str) -> Member:
    """Return one of `outside_teachers`, after adding the step that tunes it, if it has one."""
    teacher, home = planner.experiment.outside_teachers[name], layout.OUTSIDE_TEACHERS / name
    if not (tuning := teacher.tuning(home / "tuned", decoding_hardware(planner.machine))):
        return Member(teacher, home)
    job, bitext = tuning.job, [layout.raw_file(f"train.{x}") for x in planner.experiment.pair]
    planner.add(
        home / "tune",
        ON_DEMAND,
        job.script,
        [tuning.output],
        [*job.settings, *flags(content=planner.digest(*job.outside) if job.outside else None)],
        [*bitext, layout.evaluation_file("dev")],
        also_reads=planner.text_files,
        uses="device",
        work=[Work("outside", "train", planner.lines("train"))],
        tools=job.tools,
        keep=False,
    )
    return Member(tuning.teacher, home, inputs=[tuning.output])


def _calibration(planner: Planner, models: Sequence[Trained], home: Path) -> Path:
    """Return the folder with the length settings that these models search with, as one teacher."""
    experiment = planner.experiment
    if len(models) == 1 or experiment.ensemble_search == "first":
        return models[0].folder
    names = [layout.LENGTH_PENALTY]
    if experiment.decoding.chooses_min_length:
        names.append(layout.MIN_LENGTH_RATIO)
    folders, settings = [each.folder for each in models], flags(metric=experiment.evaluation.metric)
    files = [word for name in names for word in flags(file=name)]
    planner.add(
        home / "best_member",
        ON_DEMAND,
        tool("best-member", home, *folders, *files, *settings),
        [home / name for name in names],
        settings,
        [x / name for x in folders for name in (*names, layout.DEV_SCORE, layout.FAULT)],
    )
    return home


def source_shards(planner: Planner, split: str) -> list[Path]:
    """Add the step that cuts a split into shards of `rounds.shard_lines`, and return them.

    They are counted before cleaning, so the last may be empty. Dev is one shard.
    """
    if split == "dev":
        count, size, inputs = 1, None, [*set_files(planner, "dev"), *planner.text_files]
    else:
        size = planner.experiment.shard_lines
        count = math.ceil(planner.lines(split) / size)
        inputs = [layout.raw_file(split), *map(Path, planner.split_files(split))]
    shards, settings = [layout.shard_file(split, at) for at in range(count)], flags(lines=size)
    script = tool("split", split, *settings, shards=count)
    planner.add(
        f"data/shards/{split}",
        ON_DEMAND,
        script,
        shards,
        settings,
        inputs,
        work=[Work("store", split, planner.lines(split), copies=1)],
    )
    return shards


@dataclass
class Committee:
    """Teachers whose translations are pooled. Methods share the steps that they have in common."""

    planner: Planner
    stage: str
    teachers: Mapping[str, Member]
    _translated: dict[str, list[list[NBestFile]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.hardware = decoding_hardware(self.planner.machine)
        self.filtered = self.planner.experiment.cleaning.pseudo

    @property
    def columns(self) -> list[str]:
        """A name for each place in each teacher's n-best list."""
        lists = (column_names(name, each.teacher.ranks) for name, each in self.teachers.items())
        return [name for names in lists for name in names]

    def translate(self, split: str) -> list[list[NBestFile]]:
        """Add the teachers' steps, and return each shard's file of each teacher."""
        if split not in self._translated:
            self._translated[split] = [
                [self._translate(name, split, at, shard) for name in self.teachers]
                for at, shard in enumerate(source_shards(self.planner, split))
            ]
        return self._translated[split]

    def join(self, split: str, folder: Path) -> list[str]:
        """Add the steps that write `folder/COLUMN.bin`, `.idx` and `.txt`. Return what trains."""
        limits = flags(filtered=self.filtered, max_length=self.planner.experiment.text.max_length)
        for files in zip(*self.translate(split), strict=True):
            name, ranks, shards = files[0].teacher, files[0].ranks, [file.path for file in files]
            prefixes = [folder / column for column in column_names(name, ranks)]
            outputs = [x for each in prefixes for x in (*layout.indexed_files(each), f"{each}.txt")]
            settings = flags(ranks=ranks) + limits
            self.planner.add(
                folder / name,
                self.stage,
                tool("join-pseudo", split, folder / name, *shards, *settings),
                [*outputs, layout.counts_file(folder / name)],
                settings,
                shards,
                work=[
                    Work(
                        "store",
                        split,
                        self.planner.lines(split),
                        candidates=ranks,
                        copies=2 * ranks,
                    )
                ],
            )
        return [file for column in self.columns for file in layout.indexed_files(folder / column)]

    def label_check(self, folder: Path, teachers: Sequence[str]) -> str:
        """Return the command that fails unless `join` has put a label of those in `folder`."""
        models = (model for name in teachers for model in self.teachers[name].models)
        faults = [word for model in models for word in flags(fault=model.fault)]
        return tool("require-labels", *(layout.counts_file(folder / x) for x in teachers), *faults)

    def score(self, split: str, by: Trained | str, without: str = "") -> list[Path]:
        """Add the steps in which a model, or the scorer of that name, scores the candidates.

        Those of the teacher `without` are left out. Returns each shard's file.
        """
        scorer: ModelScorer | NamedScorer
        if isinstance(by, str):
            scorer, home, models = NamedScorer(by), layout.SCORERS / by, []
        else:
            scorer = ModelScorer(by.checkpoint, by.fault, self.planner.is_reverse(by.models[0]))
            home, models = by.folder, list(by.models)
        outputs = []
        shards = source_shards(self.planner, split)
        for at, (shard, every) in enumerate(zip(shards, self.translate(split), strict=True)):
            files = [file for file in every if file.teacher != without]
            pool = make_key([file.path.parent for file in files])[:8]
            outputs.append(home / "scores" / pool / f"{_stem(shard)}.npy")
            job = scorer.job(shard, files, self.filtered, outputs[-1], self.hardware)
            kind: Any = "score" if models else "store"
            work = Work(kind, split, self._lines(split, at), models, sum(x.ranks for x in files))
            self._add(job, shard, outputs[-1], work)
        return outputs

    def judge(self, selector: str, scorers: Scorers, folder: Path, place: Place) -> None:
        """Add the step that fits a selector on dev, and scores its labels there."""
        ((words, settings, inputs),) = self._pools("dev", selector, scorers)
        scoring = flags(**self.planner.experiment.evaluation.scoring())
        outputs = folder / "@labels.json", folder / "@weights.json"
        script = tool("judge-labels", *outputs, *words, *scoring)
        inputs += [layout.evaluation_file("dev"), layout.DATA / "text.json"]
        work = [Work("select", "dev", self.planner.lines("dev"), candidates=6 * len(self.columns))]
        settings += scoring
        stage = "labels" if place.round == 1 else self.stage
        self.planner.add(
            folder / "@labels", stage, script, outputs, settings, inputs, work=work, place=place
        )

    def select(self, selector: str, scorers: Scorers, folder: Path) -> Path:
        """Add the steps that write the logit of each column for each source. Return that file."""
        weights = folder / "@weights.json" if SELECTORS[selector].is_fitted else None
        parts = []
        for at, (words, settings, inputs) in enumerate(
            self._pools(layout.UNLABELLED, selector, scorers)
        ):
            parts.append(part := folder / "@selected" / f"shard_{at}.npy")
            script = tool("select", part, *words, weights=weights)
            inputs += filter(None, [weights])
            lines, width = self._lines(layout.UNLABELLED, at), len(self.columns)
            work = [Work("store", layout.UNLABELLED, lines, candidates=8 * width)]
            self.planner.add(
                part.with_suffix(""), self.stage, script, [part], settings, inputs, work=work
            )
        output = folder / f"@{selector}.npy"  # No model's name has an @.
        script = tool("join-logits", output, *parts)
        self.planner.add(output.with_suffix(""), self.stage, script, [output], (), parts)
        return output

    def _pools(
        self, split: str, selector: str, scorers: Scorers
    ) -> list[tuple[list[str], list[str], list[Path]]]:
        """For each shard: the options of a tool that reads its pools, the settings, the inputs."""
        scores = {name: self.score(split, model) for name, model in scorers.items()}
        options = flags(selector=selector, filtered=self.filtered)
        settings = options + flags(
            columns=",".join(self.columns), scorers=",".join(scorers) or None
        )
        found = []
        for at, files in enumerate(self.translate(split)):
            tables = [x for name in scores for x in ("--scores", f"{name}:{scores[name][at]}")]
            inputs = [*(file.path for file in files), *(each[at] for each in scores.values())]
            found.append(([*options, *nbest_flags(files), *tables], settings, inputs))
        return found

    def _lines(self, split: str, shard: int) -> int:
        lines, size = self.planner.lines(split), self.planner.experiment.shard_lines
        return lines if split == "dev" else min(size, lines - shard * size)

    def _translate(self, name: str, split: str, at: int, shard: Path) -> NBestFile:
        teacher, home, members, beam, inputs = self.teachers[name]
        search = teacher.job(shard, Path("any"), self.hardware)
        output = home / "e_step" / make_key(search.settings)[:8] / shard.name
        models = [model for member in members for model in member.models]
        kind: Any = "search" if models else "outside" if search.device else "encode"
        work = Work(kind, split, self._lines(split, at), models, beam, teacher.ranks)
        job = teacher.job(shard, output, self.hardware)
        self._add(job._replace(inputs=[*job.inputs, *inputs]), shard, output, work)
        return NBestFile(name, teacher.ranks, output, outside=not models)

    def _add(self, job: Job, shard: Path, output: Path, work: Work) -> None:
        files = flags(content=self.planner.digest(*job.outside) if job.outside else None)
        self.planner.add(
            output.with_name(_stem(output)),
            self.stage if shard != layout.shard_file("dev", 0) else ON_DEMAND,
            job.script,
            [output],
            [*job.settings, *files],
            [shard, *job.inputs, *self.planner.text_files],
            uses="device" if job.device else "core",
            work=[work],
            tools=job.tools,
        )


def _stem(path: Path) -> str:
    return path.name.partition(".")[0]
