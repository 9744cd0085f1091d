"""`rsl check`"""

import tempfile
from pathlib import Path

from rsl_fairseq.cli import options

_WHOLE = 99.5  # BLEU


def check(config: options.Config) -> None:
    """Look for faults in an experiment and its files, without training anything."""
    from rsl_fairseq.cli.checks.ceiling import round_trip_bleu
    from rsl_fairseq.cli.checks.preflight import preflight

    with tempfile.TemporaryDirectory() as folder:
        controller = options.open_controller(config, Path(folder), None)
    experiment, inputs = controller.experiment, controller.inputs
    for name, content in inputs.training.items():
        if content.corpora:
            counts = content.counts
            print(
                f"data.{name}: {content.rows:,} lines to use, {counts['empty']:,} empty,"
                f" {counts['held_out']:,} in dev or test"
            )
    for name, bleu in round_trip_bleu(experiment, inputs).items():
        advice = " See text.target_tokenizer, text.subwords and text.romanian_diacritics."
        print(
            f"{name}: {inputs.sets[name].rows:,} lines. The text pipeline's round trip caps BLEU"
            f" at {bleu:.1f}.{advice * (bleu < _WHOLE)}"
        )
    preflight(experiment, controller.steps)
    trainings = [step for step in controller.steps if step.phases]
    updates = sum(sum(step.phases.values()) for step in trainings)
    print(f"No errors. The run has {len(trainings)} trainings, with {updates:,} updates in all.")
