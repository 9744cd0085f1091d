"""The error for faults that the user can mend."""


class UserError(Exception):
    """Says what is wrong, where, and what to do. `rsl` prints it without a traceback."""
