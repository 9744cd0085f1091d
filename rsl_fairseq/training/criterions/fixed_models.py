"""Trained models that a student learns from, token by token."""

from typing import Any

from fairseq import checkpoint_utils, utils


class FixedModels:
    """The checkpoints in `paths`, which `flag` gave.

    This is no torch module, so fairseq neither trains them nor saves them with the student.
    """

    def __init__(self, flag: str, paths: str, task: Any) -> None:
        self._flag = flag
        files = utils.split_paths(paths)
        models, _ = checkpoint_utils.load_model_ensemble(files, task=task)
        for file, model in zip(files, models, strict=False):
            if not all(weight.isfinite().all() for weight in model.parameters()):
                raise ValueError(
                    f"{file} has diverged: its weights are not finite. Leave it out of {flag}."
                )
        self._models = [model.eval() for model in models]

    def beside(self, student: Any) -> list[Any]:
        """Return the models, without dropout, on the student's device and in its precision."""
        if len({getattr(each, "direction", "l2r") for each in (student, *self._models)}) > 1:
            raise ValueError(
                f"{self._flag} must have the student's direction, since models of the other"
                " direction predict each token from other words."
            )
        like = next(student.parameters())
        if next(self._models[0].parameters()).type() != like.type():
            self._models = [model.to(like) for model in self._models]
        return self._models
