"""The last step: `results.json` and `best/`."""

import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.plan import with_ancestors
from rsl_fairseq.experiment.planning.sets import read_set
from rsl_fairseq.inference.metrics import Scorer
from rsl_fairseq.inference.model_folder import DECODING, DecodingSettings
from rsl_fairseq.storage import published, write_json
from rsl_fairseq.text.readers.lines import read_lines
from rsl_fairseq.text.text_pipeline import TextSettings, text_files

Entry = dict[str, Any]


@dataclass(frozen=True)
class System:
    method: str
    round: int
    model: str
    role: str = "model"  # or ensemble, or checkpoint
    controls: Sequence[str] = ()

    @property
    def folder(self) -> Path:
        return layout.round_folder(self.method, self.round) / self.model

    @property
    def identity(self) -> Entry:
        return {"method": self.method, "round": self.round, "model": self.model}


def publish_results(
    run: RunFolder, systems: Sequence[System], sets: Sequence[str], uncased_tokenized: bool
) -> None:
    text = TextSettings.load(run.path / layout.DATA)
    scores, comparisons, diversity = [], [], []
    for name in sets:
        scorer = Scorer([row[1:] for row in read_set(name, run.path)], text.target)
        files = {each.folder: layout.translation_file(each.folder, name) for each in systems}
        outputs = {folder: list(read_lines(run.path / file)) for folder, file in files.items()}
        for system in systems:
            lines, decoding = (
                outputs[system.folder],
                DecodingSettings.load(run.path / system.folder),
            )
            entry = system.identity | {"set": name} | scorer.score(lines)._asdict()
            entry |= {"role": system.role, "length_penalty": decoding.length_penalty}
            scores.append(entry | (scorer.uncased_tokenized(lines) if uncased_tokenized else {}))
        comparisons += [each | {"set": name} for each in _comparisons(systems, outputs, scorer)]
        if name == "dev":
            diversity = _diversity(systems, outputs, text.target)
    dev = [pair for pair in zip(systems, scores, strict=False) if pair[0].role == "model"]
    best = max(dev, key=lambda pair: pair[1]["bleu"])[0]
    with published(run.path / layout.BEST) as draft:
        draft.mkdir()
        own = best.folder / layout.MODEL, best.folder / DECODING
        for file in (*own, *text_files(best.folder, text.source, text.target)):
            shutil.copy(run.path / file, draft)
    more = {"comparisons": comparisons, "diversity": diversity, "costs": _costs(run, systems)}
    write_json(run.path / layout.RESULTS, {"best": best.identity, "scores": scores} | more)


def _comparisons(
    systems: Sequence[System], outputs: dict[Path, list[str]], scorer: Scorer
) -> list[Entry]:
    """Each tuned system against its base model, and against each control in the same round."""
    rivals: dict[tuple[str, Path], list[System]] = defaultdict(list)
    for system in systems:
        for control in ("base", *system.controls) if system.round else ():
            if (folder := System(control, system.round, system.model).folder) in outputs:
                rivals[control, folder].append(system)
    found = []
    for (control, folder), group in rivals.items():
        lines, theirs = [outputs[each.folder] for each in group], scorer.bleu(outputs[folder])
        for system, own, p in zip(
            group, lines, scorer.p_values(outputs[folder], lines), strict=True
        ):
            gain = scorer.bleu(own) - theirs
            found.append(system.identity | {"control": control, "gain": gain, "p_value": float(p)})
    return found


def _diversity(
    systems: Sequence[System], outputs: dict[Path, list[str]], language: str
) -> list[Entry]:
    """For each round, `bleu[i][j]` scores model j's output with model i's as the reference."""
    rounds: dict[tuple[str, int], list[System]] = defaultdict(list)
    for system in systems:
        if system.role == "model":
            rounds[system.method, system.round].append(system)
    found = []
    for (method, number), group in rounds.items():
        if len(group) > 1:
            texts = [outputs[each.folder] for each in group]
            scorers = (Scorer([[line] for line in lines], language) for lines in texts)
            matrix = [list(map(scorer.bleu, texts)) for scorer in scorers]
            models = [each.model for each in group]
            found.append({"method": method, "round": number, "models": models, "bleu": matrix})
    return found


def _costs(run: RunFolder, systems: Sequence[System]) -> list[Entry]:
    """What each system took, beyond the data and, after round 0, the base models.

    Work that several systems share, such as an E-step, counts in full for each.
    """
    plan = run.plan()
    records = {step.name: run.record(step) for step in plan}
    found = []
    for system in systems:
        given = ("prepare", "base") if system.round else ("prepare",)
        shared = with_ancestors(plan, (step.name for step in plan if step.stage in given))
        own = [records[x] for x in with_ancestors(plan, [f"{system.folder}/calibrate"]) - shared]
        if all("core_seconds" in record for record in own):
            hours = {
                f"{x}_hours": sum(r[f"{x}_seconds"] for r in own) / 3600 for x in ("core", "gpu")
            }
            found.append(system.identity | hours)
    return found
