"""Dataclass fields from which fairseq makes command-line flags.

fairseq reads a field's annotation at run time and knows `Optional[X]` but not `X | None`.
"""

from dataclasses import field
from typing import Any


def flag(default: Any, description: str, alias: str | None = None) -> Any:
    return field(default=default, metadata={"help": description, "argparse_alias": alias})
