"""The kinds of options that the tools share."""

from typing import Annotated

import typer

Text = Annotated[str, typer.Option()]
Number = Annotated[int, typer.Option()]
Real = Annotated[float, typer.Option()]
Sets = Annotated[list[str], typer.Option("--set", default_factory=list)]
