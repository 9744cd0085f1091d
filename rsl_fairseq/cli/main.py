"""The entry point of `rsl`."""

import importlib
import logging
import sys
import warnings

import typer

from rsl_fairseq.cli import checkpoint, pseudo
from rsl_fairseq.cli.checks.trial import tools as trial
from rsl_fairseq.compat.quick_start import quicken_start
from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.commands import models, results, selecting, teaching, text

_COMMANDS = (
    *("demo", "init", "check", "run", "plan", "labels", "status", "report", "clean"),
    *("translate", "export", "export_labels", "corpus", "augment", "doctor"),
)

app = typer.Typer(
    help="Reciprocal-Supervised Learning: one strong translation model from several diverse ones.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name in _COMMANDS:
    module = importlib.import_module(f"rsl_fairseq.cli.{name}")
    app.command()(getattr(module, name))
app.add_typer(pseudo.app, name="pseudo")
app.add_typer(checkpoint.app, name="checkpoint")
# These are what a run is made of. They are in the logs, but no stable interface.
tools = typer.Typer(help="The commands of a run's steps. They work inside a run folder.")
for group in (text, teaching, selecting, models, results, trial):
    tools.add_typer(group.app)
app.add_typer(tools, name="tool", hidden=True)


def main() -> None:
    """Run `rsl`. A fault that the user can mend is printed without a traceback."""
    quicken_start()
    # Where the locale is ASCII, a German sample must not end a run.
    if sys.stdout:
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    logging.disable(logging.INFO)  # fairseq and hydra tell of their own workings.
    warnings.filterwarnings("ignore", module="hydra|omegaconf|fairseq")
    try:
        app(prog_name="rsl")
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")
