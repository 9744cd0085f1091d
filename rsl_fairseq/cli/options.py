"""The arguments that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.readers.formats import Format

if TYPE_CHECKING:
    from rsl_fairseq.experiment.config.machine import Machine
    from rsl_fairseq.experiment.execution.controller import Controller

Config = Annotated[Path, typer.Argument(help="The experiment's YAML file.")]
Run = Annotated[Path, typer.Argument(help="The run folder.")]
Out = Annotated[Path, typer.Option(help="The run folder.")]
ModelDir = Annotated[Path, typer.Argument(help="A model folder, such as RUN/best.")]
MachineFile = Annotated[
    Path | None, typer.Option(help="A machine file. Without one: all GPUs, or all cores.")
]
Cpu = Annotated[bool, typer.Option("--cpu", help="Use no GPU, even if there is one.")]
Langs = Annotated[
    str, typer.Option(help="The source and target language, such as en-de or en,pt-BR.")
]
Columns = Annotated[
    str, typer.Option(help="The source's and target's column in a table, such as 2,1 or eng,cmn.")
]
FileFormat = Annotated[
    Format | None, typer.Option(help="The kind of file. By default from its name.")
]
Header = Annotated[bool, typer.Option("--header", help="Skip a table's first line.")]
Delimiter = Annotated[str | None, typer.Option(help="The character between a CSV file's cells.")]
Sheet = Annotated[str | None, typer.Option(help="The sheet to read in a workbook.")]
Members = Annotated[
    str, typer.Option(help="The files to read inside a zip archive, such as a.en,a.de.")
]
Encoding = Annotated[str, typer.Option(help="The text's encoding, such as cp1252 or utf-16.")]
Tokenized = Annotated[
    bool | None,
    typer.Option(help="Undo Moses's tokenization. By default only in text with subword marks."),
]
Segmented = Annotated[
    bool | None,
    typer.Option(help="Join subwords such as `fe@@ ed`. By default if many lines have them."),
]


def language_pair(langs: str, option: str = "--langs") -> tuple[str, str]:
    """Return the two languages in the value of an option."""
    from rsl_fairseq.text.language import codes

    try:
        return codes.language_pair(langs)
    except ValueError as error:
        raise UserError(f"{option} {error}.") from None


def reading_keys(columns: str, members: str, **others: object) -> dict[str, object]:
    """Return the options for reading files that the user gave, as the keys of a config."""
    lists = {"columns": columns, "members": members}
    given = others | {
        x: [each.strip() for each in y.split(",") if each.strip()] for x, y in lists.items()
    }
    defaults = {"header": False, "encoding": "utf-8", "columns": [], "members": []}
    return {key: value for key, value in given.items() if value != defaults.get(key)}


def pair_entry(files: list[Path]) -> dict[str, object]:
    """Return a config's keys for one file of pairs, or for a source and its targets."""
    names = [str(file) for file in files]
    return {"file": names[0]} if len(names) == 1 else {"source": names[0], "target": names[1:]}


def machine_of(file: Path | None) -> "Machine":
    """Return the machine that a machine file describes, or without one this machine."""
    from rsl_fairseq.experiment.config.loading import load
    from rsl_fairseq.experiment.config.machine import Machine, this_machine

    return load(Machine, file) if file else this_machine()


def open_controller(config: Path, out: Path, machine: Path | None) -> "Controller":
    """Return the controller of a run, after checking its inputs and printing their warnings."""
    from rsl_fairseq.experiment.execution.controller import Controller

    controller = Controller(config, out, machine_of(machine))
    for warning in controller.inputs.warnings:
        typer.echo(warning, err=True)
    return controller
