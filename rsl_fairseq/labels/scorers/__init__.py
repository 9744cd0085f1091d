"""Scorers give each candidate a number, which a selector such as `rerank` weighs.

Any model of the run is a scorer. To add another kind, subclass `Scorer` and list it below. A
config names it under `scorers`, and `rsl pseudo select` with `--scorer`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rsl_fairseq.labels.candidates import NBestFile, nbest_flags
from rsl_fairseq.labels.jobs import HardwareFlags, Job
from rsl_fairseq.labels.scorers.numbers import Numbers
from rsl_fairseq.labels.scorers.scorer import Scorer
from rsl_fairseq.shell import flags, tool

SCORERS: dict[str, type[Scorer]] = {
    "numbers": Numbers,
}


@dataclass(frozen=True)
class NamedScorer:
    """How the planner sees a row of `SCORERS`."""

    name: str

    def job(
        self,
        sources: Path,
        files: Sequence[NBestFile],
        filtered: bool,
        output: Path,
        hardware: HardwareFlags,
    ) -> Job:
        """Return the command that writes a `.npy` of [sources, columns], with NaN for no score."""
        settings = flags(filtered=filtered)
        words = self.name, sources, output, *nbest_flags(files), *settings, *hardware.tool
        settings += flags(scorer=self.name) + _ranks(files)
        inputs = [file.path for file in files]
        return Job(tool("score", *words), ["score"], settings, inputs, SCORERS[self.name].device)


@dataclass(frozen=True)
class ModelScorer:
    """How the planner sees a model of the run that scores by its log-probabilities."""

    checkpoint: Path
    fault: Path  # a file that is not empty if the model has diverged or collapsed
    reverse: bool = False  # whether it translates from the target language

    def job(
        self,
        sources: Path,
        files: Sequence[NBestFile],
        filtered: bool,
        output: Path,
        hardware: HardwareFlags,
    ) -> Job:
        """Return the command that writes a `.npy` of [sources, columns], with NaN for no score."""
        settings = flags(filtered=filtered, reverse=self.reverse)
        words = self.checkpoint, sources, output, *nbest_flags(files), *settings, *hardware.tool
        inputs = [self.checkpoint, self.fault, *(file.path for file in files)]
        script = tool("score", *words, fault=self.fault)
        return Job(script, ["score"], settings + _ranks(files), inputs, device=True)


def _ranks(files: Sequence[NBestFile]) -> list[str]:
    return flags(ranks=",".join(str(file.ranks) for file in files))
