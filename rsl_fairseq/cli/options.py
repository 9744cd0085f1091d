"""The arguments that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.readers.corpus import Format

if TYPE_CHECKING:
    from rsl_fairseq.experiment.execution.controller import Controller

Config = Annotated[Path, typer.Argument(help="The experiment's YAML file.")]
Run = Annotated[Path, typer.Argument(help="The run folder.")]
Out = Annotated[Path, typer.Option(help="The run folder.")]
ModelDir = Annotated[Path, typer.Argument(help="A model folder, such as RUN/best.")]
MachineFile = Annotated[
    Path | None, typer.Option(help="A machine file. Without one: all GPUs, or all cores.")
]
Cpu = Annotated[bool, typer.Option("--cpu", help="Use no GPU, even if there is one.")]
Columns = Annotated[str, typer.Option(help="Of one file of pairs, such as 2,1 or eng,cmn.")]
FileFormat = Annotated[Format | None, typer.Option(help="By default from the file's name.")]
Header = Annotated[bool, typer.Option("--header", help="A TSV's first line is no pair.")]
Encoding = Annotated[str, typer.Option(help="Such as cp1252 or utf-16.")]
Tokenized = Annotated[bool, typer.Option("--tokenized", help="Undo Moses's tokenization.")]


def language_pair(langs: str) -> tuple[str, str]:
    """`en-de`; or `en-US,pt-BR` or `en_US-pt_BR` with regions."""
    parts = [part.strip() for part in langs.split("," if "," in langs else "-")]
    if len(parts) != 2 or not all(parts):
        raise UserError(f"--langs must be two languages, such as en-de or en,pt-BR, not {langs}.")
    return parts[0], parts[1]


def pair_entry(files: list[Path], columns: str, **reading: object) -> dict[str, object]:
    """As in a config."""
    names = [str(file) for file in files]
    entry = {"file": names[0]} if len(names) == 1 else {"source": names[0], "target": names[1:]}
    chosen = [column.strip() for column in columns.split(",") if column.strip()]
    given = {name: value for name, value in reading.items() if value and value != "utf-8"}
    return entry | given | ({"columns": chosen} if chosen else {})


def open_controller(config: Path, out: Path, machine: Path | None) -> "Controller":
    from rsl_fairseq.experiment.config.loading import load
    from rsl_fairseq.experiment.config.machine import Machine, this_machine
    from rsl_fairseq.experiment.execution.controller import Controller

    controller = Controller(config, out, load(Machine, machine) if machine else this_machine())
    for warning in controller.inputs.warnings:
        typer.echo(warning, err=True)
    return controller
