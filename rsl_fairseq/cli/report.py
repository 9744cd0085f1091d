"""`rsl report`"""

from typing import Annotated, Literal

import typer

from rsl_fairseq.cli import options
from rsl_fairseq.errors import UserError


def report(
    run: options.Run,
    format: Annotated[
        Literal["markdown", "latex"], typer.Option(help="Of the tables.")
    ] = "markdown",
) -> None:
    """Print the tables and the verdict of a finished run. RUN/report.html has more."""
    from rsl_fairseq.experiment.execution.run_folder import RunFolder
    from rsl_fairseq.experiment.planning import layout
    from rsl_fairseq.experiment.reporting.tables import all_tables
    from rsl_fairseq.experiment.reporting.verdict import verdict
    from rsl_fairseq.storage import read_json

    folder = RunFolder(run)
    # The results of earlier settings would be misleading beside the present config.
    if not folder.is_done(folder.plan()[-1]):
        raise UserError(f"{run} has no results for its present config yet. See `rsl status`.")
    results = read_json(run / layout.RESULTS)
    for table in all_tables(folder, results):
        print(table.render(format), end="\n\n")
    for line in (*verdict(results), f"The whole report is {run / layout.REPORT}."):
        print(("% " if format == "latex" else "") + line)
