"""Let diverse beam search work beyond the first batch.

Upstream fault: it takes a sentence's id in the corpus for its place in the batch.
"""

from typing import Any

from fairseq.search import DiverseBeamSearch


def sample_for(generator: Any, sample: dict[str, Any]) -> dict[str, Any]:
    """Return the batch `sample` as `generator` can take it: without ids for diverse beam search.

    The generator then numbers the sentences itself.
    """
    if isinstance(getattr(generator, "search", None), DiverseBeamSearch):
        return {name: value for name, value in sample.items() if name != "id"}
    return sample
