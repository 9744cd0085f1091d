"""The steps of the stage `evaluate`: translating the test sets, and the results."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rsl_fairseq.experiment.config.experiment import PlannedMethod, PlannedModel
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.augment_steps import reverse_model
from rsl_fairseq.experiment.planning.data_steps import copy_output, set_files
from rsl_fairseq.experiment.planning.fairseq_commands import decoding_hardware
from rsl_fairseq.experiment.planning.model_steps import Trained, calibrate
from rsl_fairseq.experiment.planning.planner import Planner
from rsl_fairseq.experiment.planning.step import Step
from rsl_fairseq.experiment.planning.work import Work
from rsl_fairseq.shell import flags, tool
from rsl_fairseq.text.text_pipeline import text_files


class Evaluator:
    """Collects the systems to score, round by round, and then adds the step `results`."""

    def __init__(self, planner: Planner) -> None:
        self.planner, self.experiment = planner, planner.experiment
        self.systems: list[dict[str, Any]] = []
        self.inputs: list[Path] = []

    def add(self, method: str, number: int, seeds: dict[int | None, dict[str, Trained]]) -> None:
        """Score the models of one round, given by seed and name. Base models have the seed None."""
        systems = []
        for seed, models in seeds.items():
            found = self._systems(method, number, seed, models)
            for name, (role, members, system) in found.items():
                entry = {"method": method, "round": number, "model": name, "seed": seed}
                entry |= {"role": role, "folder": str(system.folder), "updates": system.updates}
                model = system.models[0]
                is_transformer = model.architecture.family == "rsl_transformer"
                entry["ctranslate2"] = is_transformer and model.direction == "l2r"
                self.systems.append(entry | self._rivals(method, members, model))
                systems.append(system)
        self._translate(
            layout.round_folder(method, number), systems, list(self.experiment.data.test)
        )

    def finish(self, notes: Sequence[str]) -> None:
        """Add the step `results`, whose verdict ends with `notes`."""
        planner, settings = self.planner, self.experiment.evaluation
        words = flags(uncased_tokenized=settings.uncased_tokenized, **settings.scoring())
        for name in planner.inputs.sets:
            words += ["--set" if name in self.experiment.scored_sets else "--unscored", name]
        for system, files in settings.systems.items():
            for name, path in files.items():
                self.inputs.append(copy_output(planner, system, name, path))
                words += ["--outside", f"{system}/{name}"]
        words += [word for system in self.systems for word in ("--system", json.dumps(system))]
        words += self._reverse_model()
        labels = judged_labels(planner.steps.values())
        words += [word for each in labels for word in ("--labels", json.dumps(each))]
        outputs = [Path(x) for step in planner.steps.values() for x in step.outputs]
        scored = {Path(system["folder"]) for system in self.systems}
        faults = [x for x in outputs if x.name == layout.FAULT and x.parent not in scored]
        words += [word for fault in faults for word in flags(helper=fault.parent)]
        words += [word for note in notes for word in flags(note=note)]
        self.inputs += [*(each["file"] for each in labels), *faults]
        best = [layout.BEST / layout.MODEL, *text_files(layout.BEST, *self.experiment.pair)]
        # The report also tells what was removed from the text.
        counts = (x for x in outputs if ".counts." in x.name)
        planner.add(
            "results",
            "evaluate",
            tool("results", *words),
            [layout.RESULTS, layout.REPORT, *best],
            words,
            [*self.inputs, *map(layout.evaluation_file, planner.inputs.sets), *counts],
            work=[
                Work("select", split, planner.lines(split), candidates=4 * len(self.systems))
                for split in (f"sets/{name}" for name in self.experiment.scored_sets)
            ],
        )

    def _reverse_model(self) -> list[str]:
        """Score the reverse model if the run has it anyway, and return the flag that says so."""
        if f"{layout.REVERSE}/calibrate" not in self.planner.steps:
            return []
        self._translate(
            layout.REVERSE, [reverse_model(self.planner)], self.experiment.scored_sets[1:], True
        )
        return flags(reverse=True)

    def _systems(
        self, method: str, number: int, seed: int | None, models: dict[str, Trained]
    ) -> dict[str, tuple[str, list[str], Trained]]:
        """By name: each system's role, the models that it is made of, and its folder."""
        planner, settings = self.planner, self.experiment.evaluation
        group = {name: ("model", [name], model) for name, model in models.items()}
        for name, model in models.items() if settings.last_checkpoint else ():
            if f"{model.folder}/train" in planner.steps:
                folder = Path(f"{model.folder}.last")
                files = calibrate(
                    planner, folder, "evaluate", [folder / layout.MODEL], model.models
                )
                group[f"{name}.last"] = "checkpoint", [name], Trained(folder, files, model.models)
        for name, members in settings.ensembles.items():
            if set(members) <= set(models):
                first_seed = self.experiment.methods[method].seeds[0] if number else 0
                folder = layout.round_folder(method, number)
                folder /= layout.model_name(name, seed, first_seed)
                checkpoints = [models[x].checkpoint for x in members]
                parts = [models[x].models[0] for x in members]
                files = calibrate(planner, folder, "evaluate", checkpoints, parts)
                group[name] = "ensemble", members, Trained(folder, files, parts)
        return group

    def _rivals(self, name: str, members: list[str], model: PlannedModel) -> dict[str, Any]:
        """The methods that a system is compared with, and what kind of control it is itself."""
        method, controls = self.experiment.methods.get(name), []
        ours = _ingredients(method, model)
        for other in self.experiment.methods.values() if method else ():
            if not other.has_committee and set(members) <= set(other.models):
                theirs = _ingredients(other, other.models[members[0]])
                if theirs < ours or ("committee" in ours and "labels" in theirs):
                    controls.append(other.name)
        kind = "bitext" if ours <= {"consistency"} else "one_model"
        return {"controls": controls, "control": None if "committee" in ours else kind}

    def _translate(
        self, folder: Path, systems: list[Trained], names: list[str], reverse: bool = False
    ) -> None:
        """One process for all of a round, since starting one costs seconds."""
        files = [file for system in systems for file in system.files]
        self.inputs += [*files, *(system.fault for system in systems)]
        self.inputs += [layout.translation_file(system.folder, "dev") for system in systems]
        if systems and names:
            folders, beam = [system.folder for system in systems], self.experiment.decoding.beam
            words = [*folders, *(word for name in names for word in ("--set", name))]
            words += flags(reverse=reverse)
            outputs = [layout.translation_file(each, name) for each in folders for name in names]
            self.planner.add(
                folder / "test",
                "evaluate",
                tool("translate-sets", *words, *decoding_hardware(self.planner.machine).tool),
                outputs,
                words,
                [*files, *(file for name in names for file in set_files(self.planner, name))],
                uses="device",
                work=[
                    Work("search", split, self.planner.lines(split), system.models, beam)
                    for split in (f"sets/{name}" for name in names)
                    for system in systems
                ],
            )
            self.inputs += outputs


def judged_labels(steps: Iterable[Step]) -> list[dict[str, Any]]:
    """Return the method, the round and the file of each scoring of pseudo-labels on dev."""
    judging = (step for step in steps if "judge-labels" in step.revisions)
    return [{"method": x.method, "round": x.round, "file": x.outputs[0]} for x in judging]


def _ingredients(method: PlannedMethod | None, model: PlannedModel) -> set[str]:
    """What a training has beyond the bitext. Its controls are those with fewer of these."""
    found = {
        "labels": method and method.teachers,
        "committee": method and method.has_committee,
        "back_translation": model.schedule.back_translation.enabled,
        "consistency": model.schedule.consistency.enabled,
    }
    return {name for name, has in found.items() if has}
