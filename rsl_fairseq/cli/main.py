"""The entry point of `rsl`."""

import sys

import typer

from rsl_fairseq.cli import (
    corpus,
    data_tools,
    demo,
    model_tools,
    report,
    run,
    status,
    step,
    translate,
)
from rsl_fairseq.errors import UserError

app = typer.Typer(
    help="Reciprocal-Supervised Learning: one strong translation model from several diverse ones.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo.demo,
    run.run,
    status.status,
    report.report,
    translate.translate,
    corpus.corpus,
):
    app.command()(command)

# What a run is made of. These are in the logs for reading, and are no stable interface.
app.command(hidden=True)(step.step)
tools = typer.Typer(help="The commands of a run's steps. They work inside a run folder.")
tools.add_typer(data_tools.app)
tools.add_typer(model_tools.app)
app.add_typer(tools, name="tool", hidden=True)


def main() -> None:
    try:
        app(prog_name="rsl")
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")
