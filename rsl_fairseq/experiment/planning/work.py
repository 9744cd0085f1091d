"""What a step has to do, in the amounts that its time and its disk space follow from."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:  # Each step's process imports this module, and needs no schema.
    from rsl_fairseq.experiment.config.experiment import PlannedModel


class Work(NamedTuple):
    # `store` only reads and writes lines, and `outside` runs a model that is not ours.
    kind: Literal["train", "search", "score", "select", "encode", "store", "outside"]
    split: str  # a key of `data`, `unlabelled`, `dev`, or a test set as `sets/NAME`
    amount: float  # the lines; of a training, the tokens that pass through the model
    models: Sequence["PlannedModel"] = ()  # those that search together, or the one
    candidates: int = 1  # for each line: the beam, or the translations that are compared
    copies: int = 0  # that it stores: of each line, or of a model's weights
    batch_tokens: int = 0  # of one update of a training
