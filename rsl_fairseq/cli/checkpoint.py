"""`rsl checkpoint`"""

from pathlib import Path
from typing import Annotated

import typer

from rsl_fairseq.inference.checkpoints import average_checkpoints, prepare_resume

app = typer.Typer(help="Work with the checkpoints of your own fairseq-train.", no_args_is_help=True)

SaveDir = Annotated[Path, typer.Argument(help="The training's --save-dir.", file_okay=False)]


@app.command()
def flags(checkpoint: Annotated[Path, typer.Argument(help="A checkpoint of our models.")]) -> None:
    """Print the flags that rebuild its model, which --finetune-from-model needs."""
    from rsl_fairseq.inference.loading import architecture_flags

    print(*architecture_flags(checkpoint))


@app.command()
def resume(folder: SaveDir) -> None:
    """Make checkpoint_last.pt the newest whole checkpoint, and print its number of updates."""
    print(prepare_resume(folder))


@app.command()
def average(
    folder: SaveDir,
    output: Annotated[Path, typer.Argument(help="The file to write.", dir_okay=False)],
    last: Annotated[int, typer.Option(min=1, help="The number of checkpoints.")] = 3,
) -> None:
    """Write the mean of the last checkpoints that --save-interval-updates has saved."""
    average_checkpoints(folder, last, output)
