"""The paraphrases of one row."""

from dataclasses import dataclass
from random import Random

from torch import Tensor

from rsl_fairseq.training.data.collater import Row
from rsl_fairseq.training.data.parts import Edit, Pairs


@dataclass(frozen=True)
class Paraphraser:
    """Gives a row its paraphrases, or with `as_pairs` lets one of them replace its source."""

    count: int  # mu
    fresh: Edit | None  # Without one, paraphrases are the stored ones.
    as_pairs: bool = False

    def __call__(self, row: Row, part: Pairs, line: int, draws: Random) -> Row:
        found: list[Tensor | None] = [None] * self.count
        if self.fresh is not None:
            found = [self.fresh(row.source, draws) for _ in found]
        elif part.paraphrases is not None:
            stored = (part.paraphrases[line * self.count + each] for each in range(self.count))
            found = [each if len(each) > 1 else None for each in stored]
        if not self.as_pairs:
            return row._replace(paraphrases=tuple(found))
        if row.peer_score is not None:  # That score is of the true source.
            return row
        sources = [row.source, *(each for each in found if each is not None)]
        return row._replace(source=draws.choice(sources))
