"""The user's files that an experiment reads: its corpora, models and teachers."""

from itertools import islice
from pathlib import Path

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.experiment import Experiment
from rsl_fairseq.experiment.planning.inputs import Inputs
from rsl_fairseq.experiment.planning.layout import UNLABELLED

_SAMPLE = 2000  # lines of each corpus


def outside_files(experiment: Experiment, inputs: Inputs) -> list[Path]:
    """Return every file whose content, or something made from it, goes into the run folder."""
    contents = *inputs.training.values(), *inputs.sets.values()
    files = [path for each in contents for corpus in each.corpora for path in corpus.all_files()]
    models = [*experiment.models.values(), experiment.reverse_model]
    files += filter(None, (model.sized_by for model in models))
    files += experiment.text.existing.files() if experiment.text.existing else []
    files += experiment.paraphrase_files()
    files += (path for system in experiment.evaluation.systems.values() for path in system.values())
    teachers = experiment.outside_teachers.values()
    return files + [value for each in teachers for _, value in each if isinstance(value, Path)]


def check_outside_teachers(experiment: Experiment, inputs: Inputs) -> None:
    """Raise `UserError` if an outside teacher cannot work on the start of the unlabelled text."""
    corpora = [corpus for content in inputs.contents(UNLABELLED) for corpus in content.corpora]
    for teacher in experiment.outside_teachers.values():
        sample = (row[0] for corpus in corpora for row in islice(corpus.rows(), _SAMPLE))
        teacher.check(sample, experiment.pair)


def check_model_folders(experiment: Experiment, run: Path) -> None:
    """Raise `UserError` if a `from` folder is the run's own."""
    written = [run / name for name in ("base", "best", "reverse", "teachers", *experiment.methods)]
    for model in [*experiment.models.values(), experiment.reverse_model]:
        if (folder := model.folder or model.parent) and any(map(folder.is_relative_to, written)):
            raise UserError(
                f"`from: {folder}` is in the run folder, where this run may replace it."
                " Copy that model elsewhere, or give --out a new folder."
            )
