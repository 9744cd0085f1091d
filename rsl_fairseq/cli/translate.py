"""`rsl translate`: raw text to its translation, with a model folder."""

from typing import Annotated

import typer

from rsl_fairseq.cli import options
from rsl_fairseq.cli.streams import check_streams, input_batches, write_output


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
        bool,
        typer.Option(
            "--split-sentences", help="Translate each line sentence by sentence, for paragraphs."
        ),
    ] = False,
    cpu: options.Cpu = False,
) -> None:
    """Translate raw text from standard input, one line out for each line in."""
    from rsl_fairseq.inference.translator import Translator

    check_streams()
    translator = Translator(
        model_dir, "cpu" if cpu else None, beam=beam, split_sentences=split_sentences
    )
    for batch in input_batches():
        write_output(
            "\t".join(f"{x.text}\t{x.score:.4f}" if scores else x.text for x in row) if line else ""
            for line, row in zip(batch, translator.nbest(batch, nbest), strict=True)
        )
