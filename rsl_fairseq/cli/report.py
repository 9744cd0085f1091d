"""`rsl report`"""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from rsl_fairseq.errors import UserError


def report(
    runs: Annotated[list[Path], typer.Argument(help="A run folder, or several to compare.")],
    format: Annotated[
        Literal["markdown", "latex"], typer.Option(help="Of the tables.")
    ] = "markdown",
) -> None:
    """Print the tables and the verdict of a finished run, or compare the kept models of several."""
    from rsl_fairseq.experiment.execution.migration.readers import open_run
    from rsl_fairseq.experiment.planning import layout
    from rsl_fairseq.experiment.reporting.tables import all_tables
    from rsl_fairseq.experiment.reporting.verdict import verdict

    (run, results), *others = found = [(run, _current_results(run)) for run in runs]
    if others:
        from rsl_fairseq.experiment.reporting.comparison import runs_table

        print(runs_table(found).render(format))
        return
    for table in all_tables(open_run(run), results):
        print(table.render(format), end="\n\n")
    for line in (*verdict(results), f"The whole report is {run / layout.REPORT}."):
        print(("% " if format == "latex" else "") + line)


def _current_results(run: Path) -> dict[str, Any]:
    """The results of earlier settings would be misleading beside the present config."""
    from rsl_fairseq.experiment.execution.migration.readers import open_run
    from rsl_fairseq.experiment.planning import layout
    from rsl_fairseq.experiment.reporting.stored_results import read_results

    folder = open_run(run)
    record = folder.survey(folder.plan())["results"].record
    if not record or not record.outputs[str(layout.RESULTS)].is_at(run / layout.RESULTS):
        raise UserError(f"{run} has no results for its present config yet. See `rsl status`.")
    return read_results(run)
