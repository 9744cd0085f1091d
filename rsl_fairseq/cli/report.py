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
    from rsl_fairseq.experiment.execution.release_1 import open_run
    from rsl_fairseq.experiment.planning import layout
    from rsl_fairseq.experiment.reporting.stored_results import read_results
    from rsl_fairseq.experiment.reporting.tables import all_tables
    from rsl_fairseq.experiment.reporting.verdict import verdict

    folder = open_run(run)
    # The results of earlier settings would be misleading beside the present config.
    record = folder.survey(folder.plan())["results"].record
    if not record or not record.outputs[str(layout.RESULTS)].is_at(run / layout.RESULTS):
        raise UserError(f"{run} has no results for its present config yet. See `rsl status`.")
    results = read_results(run)
    for table in all_tables(folder, results):
        print(table.render(format), end="\n\n")
    for line in (*verdict(results), f"The whole report is {run / layout.REPORT}."):
        print(("% " if format == "latex" else "") + line)
