"""The steps of the stage `evaluate`."""

import json
from pathlib import Path
from typing import Any

from rsl_fairseq.experiment.planning import fairseq_commands as commands
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.model_steps import Trained, calibrated
from rsl_fairseq.experiment.planning.planner import Planner
from rsl_fairseq.experiment.planning.step import Step
from rsl_fairseq.shell import flags, tool


class Evaluator:
    """Collects what is to be scored, round by round."""

    def __init__(self, planner: Planner) -> None:
        self.planner, self.experiment = planner, planner.experiment
        self.systems: list[dict[str, Any]] = []
        self.needs: list[Step] = []

    def add(self, method: str, number: int, models: dict[str, Trained]) -> None:
        folder, settings = layout.round_folder(method, number), self.experiment.evaluation
        group = {name: ("model", [name], model) for name, model in models.items()}
        for name, model in models.items() if settings.last_checkpoint else ():
            if phases := list(model.weights.phases):
                last = [Path(phases[-1], "checkpoint_last.pt")]
                single = calibrated(
                    self.planner, folder / f"{name}.last", "evaluate", last, [model.weights]
                )
                group[f"{name}.last"] = "checkpoint", [name], single
        for name, members in settings.ensembles.items():
            if set(members) <= set(models):
                files = [models[each].checkpoint for each in members]
                makers = [models[each].weights for each in members]
                ensemble = calibrated(self.planner, folder / name, "evaluate", files, makers)
                group[name] = "ensemble", members, ensemble
        for name, (role, members, _) in group.items():
            controls = [
                self.experiment.controls(method, each) if number else [] for each in members
            ]
            identity = {"method": method, "round": number, "model": name, "role": role}
            shared = [each for each in controls[0] if all(each in others for others in controls)]
            self.systems.append(identity | {"controls": shared})
        self._translate(folder, [system for _, _, system in group.values()])

    def finish(self) -> None:
        sets = [word for name in self.planner.inputs.sets for word in ("--set", name)]
        words = flags(uncased_tokenized=self.experiment.evaluation.uncased_tokenized) + sets
        words += [word for system in self.systems for word in ("--system", json.dumps(system))]
        outputs = [layout.RESULTS, layout.REPORT, layout.BEST / layout.MODEL]
        # The report also tells what was removed from the text.
        cleaning = [step for name, step in self.planner.steps.items() if name.startswith("data/")]
        script = tool("results", *words)
        self.planner.add("results", "evaluate", script, outputs, words, [*self.needs, *cleaning])

    def _translate(self, folder: Path, systems: list[Trained]) -> None:
        """One process for all of a round, since starting one costs seconds."""
        self.needs += (ready := [system.calibrate for system in systems])
        if names := list(self.experiment.data.test):
            folders = [system.folder for system in systems]
            words = [*folders, *(word for name in names for word in ("--set", name))]
            step = self.planner.add(
                folder / "test",
                "evaluate",
                tool("translate-sets", *words, *commands.tool_hardware(self.planner.machine)),
                [layout.translation_file(each, name) for each in folders for name in names],
                words,
                [*ready, *(self.planner.data(f"sets/{name}") for name in names)],
                uses="device",
            )
            self.needs.append(step)
