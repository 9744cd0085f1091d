"""`rsl translate`: raw text to its translation, with a model folder."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rsl_fairseq.cli import options
from rsl_fairseq.cli.streams import check_streams, input_batches, write_output

if TYPE_CHECKING:
    from rsl_fairseq.inference.translator import Translation


def translate(
    model_dir: options.ModelDir,
    nbest: Annotated[
        int,
        typer.Option(min=1, help="Print this many translations of each line, separated by tabs."),
    ] = 1,
    scores: Annotated[
        bool,
        typer.Option(
            "--scores", help="Follow each translation with its length-normalised log-probability."
        ),
    ] = False,
    beam: Annotated[
        int | None, typer.Option(min=1, help="The beam size; by default the model folder's.")
    ] = None,
    split_sentences: Annotated[
        bool, typer.Option(help="Translate each line sentence by sentence.")
    ] = True,
    glossary: Annotated[
        Path | None,
        typer.Option(help="Source terms with their target terms, in any format of pairs."),
    ] = None,
    cpu: options.Cpu = False,
) -> None:
    """Translate raw text from standard input, one line out for each line in."""
    from rsl_fairseq.inference.translator import Translator

    check_streams()
    translator = Translator(
        model_dir,
        "cpu" if cpu else None,
        beam=beam,
        split_sentences=split_sentences,
        glossary=glossary,
    )
    for batch in input_batches(tidied=False):
        if nbest == 1 and not scores:
            write_output(translator.translate(batch))
        else:
            write_output(_cells(row, scores) for row in translator.nbest(batch, nbest))


def _cells(row: "list[Translation]", scores: bool) -> str:
    """Return a line's translations with tabs between them. A tab within one becomes a space."""
    if not row[0].text and not row[0].score:  # a blank line
        return ""
    texts = [each.text.replace("\t", " ") for each in row]
    if scores:
        texts = [f"{text}\t{each.score:.4f}" for text, each in zip(texts, row, strict=True)]
    return "\t".join(texts)
