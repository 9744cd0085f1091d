"""`rsl check`"""

import tempfile
from pathlib import Path

from rsl_fairseq.cli import options


def check(config: options.Config, machine: options.MachineFile = None) -> None:
    """Look for faults in an experiment and its files, and estimate its cost. Nothing is trained."""
    from rsl_fairseq.cli.checks.costs.table import costs_table
    from rsl_fairseq.cli.checks.models import check_outside_models
    from rsl_fairseq.cli.checks.preflight import in_own_process
    from rsl_fairseq.text.removals import described, shown

    with tempfile.TemporaryDirectory() as folder:
        controller = options.open_controller(config, Path(folder), machine)
    experiment, inputs = controller.experiment, controller.inputs
    print("The first lines, as they are read:")
    for content in (*inputs.training.values(), *inputs.sets.values()):
        for corpus in content.corpora:
            print(corpus.preview(2))
    for name, content in inputs.training.items():
        if content.corpora:
            counts = content.counts
            print(
                f"data.{name}: {content.rows:,} lines to use, {counts['empty']:,} empty,"
                f" {counts['held_out']:,} in dev or test"
            )
            for line in [*(f"  {each}" for each in described(counts)), *shown(content.examples)]:
                print(line)
    for name, bleu in inputs.ceilings.items():
        print(
            f"{name}: {inputs.sets[name].rows:,} lines. The text pipeline's round trip caps BLEU"
            f" at {bleu:.1f}."
        )
    in_own_process(check_outside_models, experiment, controller.steps)
    print(f"\n{costs_table(controller, controller.steps).render('markdown')}\n")
    trainings = [step for step in controller.steps if step.phases]
    updates = sum(sum(step.phases.values()) for step in trainings)
    print(f"No errors. The run has {len(trainings)} trainings, with {updates:,} updates in all.")
