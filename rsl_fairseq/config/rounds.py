"""The settings of the co-EM rounds, and of the methods that are compared in them."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from rsl_fairseq.config.fields import Count, Name, Section, Share, as_list
from rsl_fairseq.config.training import Training

Kind = Literal["rsl", "continued", "self_training"]


class ReverseKL(Section):
    form: Literal["robust", "exact"] = "robust"
    weight: float | None = Field(None, ge=0)
    clip: float = Field(1.0, gt=0)


class Tuning(Section):
    """What `rounds` sets for all methods, and a method may set for itself."""

    training: Training = Training()
    closing_share: Share = 0.2
    real_per_pseudo: float | None = Field(None, ge=0)
    own_outputs: Literal["reverse_kl", "imitate", "drop"] = "imitate"
    reverse_kl: ReverseKL = ReverseKL()


class Rounds(Tuning):
    count: int = Field(1, ge=0)
    pseudo_labels: Literal["beam", "sampling"] = "beam"
    beam: Count | None = None
    shard_lines: Count = 250_000


class Method(Tuning):
    kind: Kind | None = None
    models: Annotated[list[Name], BeforeValidator(as_list)] = []

    def within(self, rounds: Rounds) -> Tuning:
        """This method's settings, with those of `rounds` where it has none."""
        settings = {
            name: getattr(self if name in self.model_fields_set else rounds, name)
            for name in Tuning.model_fields
        }
        return Tuning(**settings | {"training": rounds.training.given() | self.training.given()})
