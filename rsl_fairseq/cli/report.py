"""`rsl report`"""

from pathlib import Path
from typing import Annotated

import typer

from rsl_fairseq.errors import UserError


def report(run: Annotated[Path, typer.Argument(help="The run folder.")]) -> None:
    """Print the scores of a finished run."""
    from rsl_fairseq.evaluation.table import results_table
    from rsl_fairseq.pipeline import layout
    from rsl_fairseq.pipeline.run_folder import RunFolder
    from rsl_fairseq.storage import read_json

    folder = RunFolder(run)
    # The results of earlier settings would be misleading beside the present config.
    if not folder.is_done(folder.plan()[-1]):
        raise UserError(f"{run} has no results for its present config yet. See `rsl status`.")
    print(results_table(read_json(run / layout.RESULTS)))
    for split in ("train", layout.UNLABELLED):
        counts = read_json(run / layout.DATA / f"{split}.json")
        if counts["empty"] or counts["too_long"]:
            print(
                f"Left out of {split}: {counts['empty']:,} empty lines, and"
                f" {counts['too_long']:,} longer than text.max_length."
            )
