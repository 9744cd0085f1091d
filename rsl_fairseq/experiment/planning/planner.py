"""Collecting the steps of an experiment, in an order in which they can run."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from rsl_fairseq.experiment.config.experiment import Experiment, PlannedModel
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.inputs import Inputs, digest_of
from rsl_fairseq.experiment.planning.revisions import REVISIONS
from rsl_fairseq.experiment.planning.step import Place, Step
from rsl_fairseq.experiment.planning.work import Work
from rsl_fairseq.shell import ToolCommand, by_flag
from rsl_fairseq.text.text_pipeline import text_files

ON_DEMAND = "on_demand"  # The stage of a step that runs when one of any other stage needs it.
_LONG = "train", layout.UNLABELLED, "mono_target"  # Dev and test sets are small.
_NO_PLACE = Place()


@dataclass
class Planner:
    experiment: Experiment
    machine: Machine
    inputs: Inputs
    digest: Callable[..., str] = digest_of  # of the user's files and folders
    steps: dict[str, Step] = field(default_factory=dict)
    _makers: dict[str, str] = field(default_factory=dict)  # the step that writes each file

    def add(
        self,
        name: str | Path,
        stage: str,
        script: str,
        outputs: Iterable[object],
        settings: Iterable[object] = (),
        inputs: Iterable[object] = (),
        also_reads: Iterable[object] = (),
        uses: Literal["core", "cores", "device"] | int = "core",
        phases: dict[str, int] | None = None,
        work: Sequence[Work] = (),
        place: Place = _NO_PLACE,
        updates_before: int = 0,
        tools: Sequence[str] = (),
        keep: bool = True,
    ) -> None:
        """Add a step, unless one of that name is there: methods share steps in this way.

        `inputs` are the earlier steps' outputs that decide its result, and `also_reads` those that
        do not. `uses` may be a number of devices. `tools` are those that write its outputs, and
        are needed if `script` is more than one `tool(...)`.
        A device's outputs are kept for an undone edit, unless `keep` says that they are not all.
        """
        if (name := str(name)) in self.steps:
            return
        if not tools:
            assert isinstance(script, ToolCommand), name
            tools = [script.name]
        devices = uses if isinstance(uses, int) else int(uses == "device")
        threads = max(devices, self.machine.threads_per_job) if devices else 1
        read = list(dict.fromkeys(map(str, inputs)))
        self.steps[name] = Step(
            name,
            stage,
            script,
            list(map(str, outputs)),
            by_flag(settings),
            read,
            list(dict.fromkeys(self._makers[str(path)] for path in (*read, *also_reads))),
            {tool: REVISIONS[tool] for tool in sorted(tools)},
            gpus=devices if self.machine.gpus else 0,
            threads=self.machine.cores if uses == "cores" else threads,
            phases=phases or {},
            keep=keep and uses == "device",
            long=bool(phases) or (uses == "device" and any(x.split in _LONG for x in work)),
            method=place.method,
            round=place.round,
            model=place.model,
            updates_before=updates_before,
            work=work,
        )
        self._makers |= dict.fromkeys(self.steps[name].outputs, name)

    @property
    def text_files(self) -> list[Path]:
        """The files of the run's text pipeline: its settings, dictionaries and subword models."""
        return text_files(layout.DATA, *self.experiment.pair)

    def split_files(self, split: str) -> list[str]:
        """Return the `.bin` and `.idx` files of a binarized split."""
        pair = self.experiment.pair
        languages = {layout.UNLABELLED: pair[:1], "mono_target": pair[1:]}.get(split, pair)
        prefixes = (layout.split_prefix(split, pair, language) for language in languages)
        return [file for prefix in prefixes for file in layout.indexed_files(prefix)]

    def other_pairs_files(self, pairs: Iterable[tuple[str, str]]) -> list[str]:
        """Return the binarized files of related corpora. A pair may be given in either order."""
        stored = (x if x in self.experiment.data.related_pairs else x[::-1] for x in pairs)
        prefixes = (layout.split_prefix("train", x, language) for x in stored for language in x)
        return [file for prefix in prefixes for file in layout.indexed_files(prefix)]

    def lines(self, split: str) -> int:
        """Return the lines of a part of `data`, of `unlabelled` or of a set, before cleaning."""
        return sum(each.rows for each in self.inputs.contents(split))

    def is_reverse(self, model: PlannedModel) -> bool:
        """Return whether a model translates from the run's target language into its source."""
        return model.languages != self.experiment.pair

    def length_ratio(self, reverse: bool) -> float | Path:
        """Return `decoding.max_length_ratio`, or the file that will hold the bitext's own."""
        file = layout.REVERSE_LENGTH_RATIO if reverse else layout.LENGTH_RATIO
        return self.experiment.decoding.max_length_ratio or file
