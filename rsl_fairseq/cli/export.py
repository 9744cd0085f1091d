"""`rsl export`: a model folder in the format of another program."""

from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

import typer

from rsl_fairseq.cli import options
from rsl_fairseq.errors import UserError

_LINES = 1000
_LEFT_OUT = (
    "This format holds the model alone, and the check compared subwords. It leaves out what"
    " `rsl translate` does around the model: splitting sentences, handling capitals, keeping"
    " numbers, markup, placeholders and emoji, glossaries, and the prevention of loops."
    " --format onnx has all of that."
)


def export(
    model_dir: options.ModelDir,
    out: Annotated[Path, typer.Option(help="The folder to write. It must not exist yet.")],
    format: Annotated[
        Literal["ctranslate2", "ctranslate2-int8", "onnx", "fairseq"],
        typer.Option(help="The program that is to load the model. int8 rounds its weights."),
    ] = "ctranslate2",
    check_on: Annotated[
        Path | None,
        typer.Option(
            help="Source sentences on which to compare the export's translations with the"
            " model's. By default the run's dev set."
        ),
    ] = None,
    glossary: Annotated[
        Path | None,
        typer.Option(help="Terms for an ONNX export to use, in any format of pairs."),
    ] = None,
) -> None:
    """Write a model for CTranslate2, onnxruntime or fairseq without the plugin, and check it."""
    from rsl_fairseq.experiment.planning import layout
    from rsl_fairseq.experiment.planning.sets import read_set
    from rsl_fairseq.inference.conversion import exporting
    from rsl_fairseq.inference.model_folder import DecodingSettings
    from rsl_fairseq.text.readers.lines import raw_lines

    DecodingSettings.load(model_dir)
    runs = (x for x in model_dir.resolve().parents if (x / layout.PLAN).exists())
    if check_on:
        lines = list(islice(raw_lines(check_on), _LINES))
    elif run := next(runs, None):
        side = 1 if model_dir.resolve() == run / layout.REVERSE else 0
        lines = [str(row[side]) for row in read_set("dev", run)[:_LINES]]  # without stored subwords
    else:
        raise UserError(f"{model_dir} is in no run folder. Give --check-on some source sentences.")
    print(f"Wrote {out}. {exporting.export(model_dir, out, format, lines, glossary)}")
    if format != "onnx":
        print(_LEFT_OUT)
