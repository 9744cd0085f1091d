"""Keeping what was found in the user's files, so that a restart need not read them again."""

import hashlib
import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from rsl_fairseq.experiment.config.experiment import Experiment
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.inputs import Inputs, digest_of, inspect_inputs
from rsl_fairseq.experiment.planning.step import make_key
from rsl_fairseq.shell import USER_DIR
from rsl_fairseq.storage import read_json, write_json

_FILE = layout.STATE / "inputs.json"
_QUICK_TEXT, _QUICK_DIGEST = 10**7, 5 * 10**8  # bytes, which are read without a word
_INPUTS = TypeAdapter(Inputs)
Stamps = dict[str, list[int] | None]


class Inspection:
    """A finding holds while its files' sizes, ctimes and inodes, its settings and the code do."""

    def __init__(self, run: Path) -> None:
        self._path, self._code = run / _FILE, _code_revision()
        try:
            self._earlier = read_json(self._path)
        except (FileNotFoundError, ValueError):
            self._earlier = {}
        self._found: dict[str, Any] = {"code": self._code, "digests": {}}

    def inputs(self, experiment: Experiment) -> Inputs:
        """Return what `inspect_inputs` finds, which runs only if the answer may have changed."""
        sections = experiment.data, experiment.cleaning, experiment.text
        decisive = [experiment.pair, *(section.model_dump() for section in sections)]
        decisive += [experiment.evaluation.model_dump(include={"bleu_tokenizer", "systems"})]
        models = [model for _, model in experiment.trainings()]
        sources = [(model.folder, model.checkpoint, model.parent) for model in models]
        stamps = _stamps(_paths([decisive, sources, experiment.paraphrase_files()]))
        # Whether anything gives raw text matters to a data-bin that has no subword model.
        stored = any(model.schedule.consistency.stored for model in models)
        uses = stored, list(experiment.outside_teachers), experiment.paraphrase_files()
        settings = make_key(decisive, sorted(stamps), uses)
        if not (reason := self._why_reread(settings, stamps)):
            self._found["inputs"] = self._earlier["inputs"]
            return _INPUTS.validate_python(self._found["inputs"]["content"])
        _announce("Reading and checking the inputs", stamps, reason, _QUICK_TEXT)
        inputs = inspect_inputs(experiment)
        contents = *inputs.training.values(), *inputs.sets.values()
        # sacreBLEU's sets have no path in the config.
        read = _stamps(path for x in contents for each in x.corpora for path in each.all_files())
        self._found["inputs"] = {
            "settings": settings,
            "stamps": read | stamps,
            "content": _INPUTS.dump_python(inputs, mode="json"),
        }
        return inputs

    def digest(self, *paths: Path) -> str:
        """Return `digest_of` these files and folders, which are read only if they have changed."""
        if (name := json.dumps(paths, default=str)) not in (found := self._found["digests"]):
            stamps, earlier = _stamps(paths), self._earlier.get("digests", {}).get(name)
            if not earlier or earlier["stamps"] != stamps or self._earlier["code"] != self._code:
                _announce(f"Reading {paths[0]}", stamps, "it is new or changed", _QUICK_DIGEST)
                earlier = {"stamps": stamps, "digest": digest_of(*paths)}
            found[name] = earlier
        return str(found[name]["digest"])

    def save(self) -> None:
        """Put the findings in the run folder."""
        write_json(self._path, self._found)

    def _why_reread(self, settings: str, stamps: Stamps) -> str:
        if not (earlier := self._earlier.get("inputs")):
            return "no run has read them here"
        if self._earlier["code"] != self._code:
            return "rsl_fairseq has changed"
        if earlier["settings"] != settings:
            return "the settings for them have changed"
        now = _stamps(map(Path, earlier["stamps"])) | stamps
        changed = (path for path, stamp in now.items() if stamp != earlier["stamps"].get(path))
        return next((f"{path} has changed" for path in changed), "")


def _paths(value: object) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _paths(each)


def _stamps(paths: Iterable[Path]) -> Stamps:
    """A folder stands for the files directly in it."""
    stamps: Stamps = {}
    for path in paths:
        for file in sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]:
            status = file.stat() if file.exists() else None
            stamps[str(file)] = status and [status.st_size, status.st_ctime_ns, status.st_ino]
    return stamps


def _announce(work: str, stamps: Stamps, reason: str, quick: int) -> None:
    if (size := sum(stamp[0] for stamp in stamps.values() if stamp)) > quick:
        print(f"{work} ({size / 1e6:,.0f} MB), since {reason}.", file=sys.stderr, flush=True)


def _code_revision() -> str:
    sources = (path.read_bytes() for path in sorted(USER_DIR.rglob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:16]
