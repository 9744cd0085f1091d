"""Dataclass fields from which fairseq makes command-line flags.

Upstream fault: fairseq reads a field's annotation at run time, and knows `Optional[X]` but not
`X | None`. So the configs that use this keep the old spelling.
"""

from dataclasses import field
from typing import Any


def flag(default: Any, description: str, alias: str | None = None) -> Any:
    """Return a dataclass field with that default, help text and other name on the command line."""
    return field(default=default, metadata={"help": description, "argparse_alias": alias})
