"""The sentences that a model has trained on, as far as its run folder tells."""

from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import yaml

from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.text.language.comparison import comparable
from rsl_fairseq.text.readers.lines import raw_lines
from rsl_fairseq.text.segmented import unpacked


class TrainedText:
    """The training text and dev set of the run that holds a model folder, and of its parents' runs.

    `is_complete` is false if the model, or one that it began from, is not in its run folder.
    """

    def __init__(self, model: Path) -> None:
        self.is_complete = True
        hashes = array("q")
        for path in self._files(model.resolve(), set()):
            lines = (line for row in raw_lines(path) for line in row.split("\t"))
            hashes.extend(hash(comparable(unpacked(line))) for line in lines)
        self._hashes = np.sort(np.frombuffer(hashes, np.int64))

    def has(self, row: Sequence[str]) -> bool:
        """Return whether the model has seen a sentence of this row, in any spelling."""
        for key in map(hash, map(comparable, row)):
            place = self._hashes.searchsorted(key)
            if place < len(self._hashes) and self._hashes[place] == key:
                return True
        return False

    def _files(self, model: Path, visited: set[Path]) -> Iterator[Path]:
        run = next((each for each in model.parents if (each / layout.CONFIG).is_file()), None)
        if not run or not (run / layout.TEXT).is_dir():
            self.is_complete = False
            return
        if run in visited:
            return
        visited.add(run)
        yield from (path for path in (run / layout.TEXT).glob("[!.]*") if path.suffix != ".json")
        yield from filter(Path.is_file, [run / layout.evaluation_file("dev")])
        config = yaml.safe_load((run / layout.CONFIG).read_text(encoding="utf-8"))
        for settings in config["models"].values():
            if parent := settings.get("from") or settings.get("folder"):
                yield from self._files((run / parent).resolve(), visited)
            elif settings.get("checkpoint"):
                self.is_complete = False
