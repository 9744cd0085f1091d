"""`rsl demo`"""

from pathlib import Path

from rsl_fairseq.cli import options
from rsl_fairseq.cli.run import run
from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.shell import command

_SHOWN = 4


def demo(out: options.Out = Path("runs/demo"), machine: options.MachineFile = None) -> None:
    """Run RSL with two small models on a synthetic corpus, in a few minutes."""
    from rsl_fairseq.cli.demo_corpus.files import write_experiment
    from rsl_fairseq.experiment.reporting.samples import changed_translations
    from rsl_fairseq.experiment.reporting.stored_results import read_results

    inputs = out / "synthetic"
    if (out / layout.PLAN).exists() and not inputs.exists():
        raise UserError(f"{out} holds another experiment. Give --out a new folder.")
    config = write_experiment(inputs)
    print(f"The text is synthetic English-German, made by a grammar. The config is {config}.")
    print("Your edits to the files there are kept. Delete a file to get the original back.")
    run(config, out, machine)

    print(
        "\nThe control has only the bitext, so the gain includes that from back-translation. To see"
        f" what one model gets from the same text, add self_training to the methods in {config}."
    )
    print("\nTest sentences that the best model translates differently from its base model:")
    for sample in changed_translations(out, read_results(out))[:_SHOWN]:
        print("", *(f"  {label:10}{text}" for label, text in sample._asdict().items()), sep="\n")
    print(f"\nTry: echo 'The dog helps my cat.' | {command('rsl', 'translate', out / layout.BEST)}")
