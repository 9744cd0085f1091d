"""`rsl translate`"""

import sys
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from rsl_fairseq.errors import UserError

_LINES_AT_ONCE = 2000


def translate(
    model_dir: Annotated[Path, typer.Argument(help="A model folder, such as RUN/best.")],
    cpu: Annotated[bool, typer.Option("--cpu", help="Use no GPU, even if there is one.")] = False,
) -> None:
    """Translate raw text from standard input, one line out for each line in."""
    from rsl_fairseq.pipeline import layout

    for name in (layout.MODEL, layout.DECODING, "text.json"):
        if not (model_dir / name).is_file():
            raise UserError(f"{model_dir} has no {name}. Give a model folder, such as RUN/best.")

    import torch

    from rsl_fairseq.corpus.lines import decode_lines
    from rsl_fairseq.inference.loading import Hardware
    from rsl_fairseq.inference.translator import DecodingSettings, Translator
    from rsl_fairseq.storage import read_json

    settings = DecodingSettings(**read_json(model_dir / layout.DECODING))
    hardware = Hardware("cuda" if torch.cuda.is_available() and not cpu else "cpu")
    translator = Translator(model_dir / layout.MODEL, model_dir, settings, hardware)
    lines = decode_lines(sys.stdin.buffer, "standard input")
    while batch := list(islice(lines, 1 if sys.stdin.isatty() else _LINES_AT_ONCE)):
        sys.stdout.buffer.writelines(f"{line}\n".encode() for line in translator.translate(batch))
        sys.stdout.buffer.flush()
