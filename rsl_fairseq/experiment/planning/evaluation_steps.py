"""The steps of the stage `evaluate`: translating the test sets, and the results."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.data_steps import copy_output, set_files
from rsl_fairseq.experiment.planning.fairseq_commands import decoding_hardware
from rsl_fairseq.experiment.planning.model_steps import Trained, calibrate
from rsl_fairseq.experiment.planning.planner import Planner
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
            for name, (role, members, system) in self._systems(
                method, number, seed, models
            ).items():
                entry = {"method": method, "round": number, "model": name, "seed": seed}
                entry |= {"role": role, "folder": str(system.folder), "updates": system.updates}
                model = self.experiment.models[members[0]]
                entry["ctranslate2"] = (
                    model.arch.startswith("rsl_transformer_") and model.direction == "l2r"
                )
                self.systems.append(entry | self._rivals(method, number, members))
                systems.append(system)
        self._translate(layout.round_folder(method, number), systems)

    def finish(self, labels: Sequence[Path]) -> None:
        """Add the step `results`. `labels` are the files that score pseudo-labels on dev."""
        planner, settings = self.planner, self.experiment.evaluation
        words = flags(uncased_tokenized=settings.uncased_tokenized, **settings.scoring())
        for name in planner.inputs.sets:
            words += ["--set" if name in self.experiment.scored_sets else "--unscored", name]
        for system, files in settings.systems.items():
            for name, path in files.items():
                self.inputs.append(copy_output(planner, system, name, path))
                words += ["--outside", f"{system}/{name}"]
        words += [word for system in self.systems for word in ("--system", json.dumps(system))]
        words += [word for path in labels for word in ("--labels", str(path))]
        best = [layout.BEST / layout.MODEL, *text_files(layout.BEST, *self.experiment.pair)]
        # The report also tells what was removed from the text.
        counts = (x for step in planner.steps.values() for x in step.outputs if ".counts." in x)
        planner.add(
            "results",
            "evaluate",
            tool("results", *words),
            [layout.RESULTS, layout.REPORT, *best],
            words,
            [*self.inputs, *labels, *map(layout.evaluation_file, planner.inputs.sets), *counts],
            work=[
                Work("select", split, planner.lines(split), width=4 * len(self.systems))
                for split in (f"sets/{name}" for name in self.experiment.scored_sets)
            ],
        )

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
                own = layout.model_name(
                    name, seed, self.experiment.seeds_of(method)[0] if number else 0
                )
                folder = layout.round_folder(method, number) / own
                checkpoints = [models[x].checkpoint for x in members]
                parts = [self.experiment.models[x] for x in members]
                files = calibrate(planner, folder, "evaluate", checkpoints, parts)
                group[name] = "ensemble", members, Trained(folder, files, parts)
        return group

    def _rivals(self, method: str, number: int, members: list[str]) -> dict[str, Any]:
        """The methods that a system is compared with, and what kind of control it is itself."""
        experiment = self.experiment
        schedule, teachers, controls = experiment.schedule(members[0]), "none", []
        if number:
            schedule = experiment.tuning_schedule(method, members[0])
            teachers = experiment.kind(method).teachers
            first, *others = (experiment.controls(method, each) for each in members)
            controls = [name for name in first if all(name in each for each in others)]
        plain = teachers == "none" and not schedule.back_translation.enabled
        kind = "bitext" if plain else "one_model" if teachers in ("none", "own") else None
        return {"controls": controls, "control": kind}

    def _translate(self, folder: Path, systems: list[Trained]) -> None:
        """One process for all of a round, since starting one costs seconds."""
        files = [file for system in systems for file in system.files]
        self.inputs += [*files, *(system.fault for system in systems)]
        self.inputs += [layout.translation_file(system.folder, "dev") for system in systems]
        if names := list(self.experiment.data.test):
            folders, beam = [system.folder for system in systems], self.experiment.decoding.beam
            words = [*folders, *(word for name in names for word in ("--set", name))]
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
