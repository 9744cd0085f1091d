"""`rsl corpus`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from rsl_fairseq.corpus.lines import read_pairs


def corpus(
    source: Annotated[Path, typer.Argument(help="Source text, one sentence a line.")],
    target: Annotated[Path, typer.Argument(help="Its translation, line by line.")],
    langs: Annotated[str, typer.Option(help="The two languages, such as en-de.")],
) -> None:
    """Print the pairs as a run reads them, before any filter: source TAB target."""
    # A first pass, so that nothing is printed from files that do not align.
    empty = sum(not all(pair) for pair in read_pairs(source, target))
    pairs = filter(all, read_pairs(source, target))
    sys.stdout.buffer.writelines(("\t".join(pair) + "\n").encode() for pair in pairs)
    print(f"{empty:,} {langs} pairs with an empty side were left out.", file=sys.stderr)
