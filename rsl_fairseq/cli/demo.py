"""`rsl demo`"""

from pathlib import Path
from typing import Annotated

import typer

from rsl_fairseq.cli.run import run
from rsl_fairseq.corpus.lines import read_lines
from rsl_fairseq.errors import UserError
from rsl_fairseq.pipeline import layout
from rsl_fairseq.pipeline.step import command
from rsl_fairseq.storage import read_json

_SHOWN = 4


def demo(out: Annotated[Path, typer.Option(help="The run folder.")] = Path("runs/demo")) -> None:
    """Run RSL with three small models on a synthetic corpus, in a few minutes."""
    from rsl_fairseq.demo.files import write_experiment

    inputs = out / "synthetic"
    if (out / layout.PLAN).exists() and not inputs.exists():
        raise UserError(f"{out} holds another experiment. Give --out a new folder.")
    config = write_experiment(inputs)
    print(f"The text is synthetic English-German, made by a grammar. The config is {config}.")
    run(config, out)

    best = read_json(out / layout.RESULTS)["best"]
    folders = (layout.round_folder(*at) for at in (("base", 0), (best["method"], best["round"])))
    files = [layout.evaluation_file("synthetic", side) for side in ("source", "target")]
    files += [layout.translation_file(folder / best["model"], "synthetic") for folder in folders]
    rows = list(zip(*(read_lines(out / file) for file in files), strict=True))
    print(f"\nTest sentences that {best['model']} translates differently after {best['method']}:")
    for row in ([row for row in rows if row[2] != row[3]] or rows)[:_SHOWN]:
        labelled = zip(("source", "reference", "before", "after"), row, strict=True)
        print("", *(f"  {label:10}{text}" for label, text in labelled), sep="\n")
    print(f"\nTry: echo 'The dog helps my cat.' | {command('rsl', 'translate', out / layout.BEST)}")
