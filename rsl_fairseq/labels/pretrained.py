"""Loading Hugging Face models, by name or from a folder, with errors that say what to do."""

from collections.abc import Iterator
from contextlib import contextmanager

from rsl_fairseq.errors import UserError


@contextmanager
def loading(name: str, extra: str = "augment") -> Iterator[None]:
    """Turn a failure to load the model `name`, within the block, into a `UserError`."""
    try:
        yield
    except ImportError as error:
        raise UserError(
            f"{name} needs the extra `{extra}` ({error}). In the checkout: pip install '.[{extra}]'"
        ) from None
    except (OSError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise UserError(
            f"The model {name} cannot be loaded. Give the name of a Hugging Face model, or a"
            f" folder that holds one. The cause: {reason}"
        ) from None
