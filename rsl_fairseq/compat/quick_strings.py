"""Make `fairseq-generate` print its output faster.

Upstream fault: `Dictionary.string` makes several tensors for each token. For a small model's
n-best lists, that takes as long as the search.
"""

from functools import partial
from typing import Any

from torch import Tensor


def quicken_strings(dictionary: Any) -> None:
    """Have one dictionary's `string` read a line's tensor at once."""
    dictionary.string = partial(_string, dictionary)


def _string(dictionary: Any, ids: Any, *args: Any, **options: Any) -> str:
    is_line = isinstance(ids, Tensor) and ids.dim() == 1
    stock = type(dictionary).string
    return str(stock(dictionary, ids.tolist() if is_line else ids, *args, **options))
