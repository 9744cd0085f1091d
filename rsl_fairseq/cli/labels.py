"""`rsl labels`"""

from rsl_fairseq.cli import options
from rsl_fairseq.cli.run import Retrain, run_until
from rsl_fairseq.errors import UserError


def labels(
    config: options.Config,
    out: options.Out,
    machine: options.MachineFile = None,
    retrain: Retrain = False,
) -> None:
    """Score each method's first pseudo-labels on dev, beside its teachers. No student is trained.

    It makes the base models if they are missing, and `rsl run` goes on from there.
    """
    from rsl_fairseq.experiment.planning.evaluation_steps import judged_labels
    from rsl_fairseq.experiment.reporting.results import label_scores
    from rsl_fairseq.experiment.reporting.tables import labels_table

    controller = options.open_controller(config, out, machine)
    if not any(step.stage == "labels" for step in controller.steps):
        raise UserError(f"No method of {config} chooses among several translations of a source.")
    run_until(controller, "labels", retrain)
    judged = judged_labels(step for step in controller.steps if step.stage == "labels")
    print(f"\n{labels_table(label_scores(out, judged)).render('markdown')}")
