"""Faults that a file seems to have. Each is a guess, which the user can overrule."""

from collections.abc import Iterable
from typing import NamedTuple

from rsl_fairseq.errors import UserError


class Finding(NamedTuple):
    message: str
    is_serious: bool = True


def warnings_for(findings: Iterable[Finding | None], refuse: bool) -> list[str]:
    """Return the findings as warnings. With `refuse`, a serious one raises a `UserError`."""
    found = list(filter(None, findings))
    for finding in found:
        if refuse and finding.is_serious:
            raise UserError(
                f"{finding.message}\nIf the file is right as it is, set"
                " cleaning.refuse_suspect_files to false."
            )
    return [f"Warning: {finding.message}" for finding in found]
