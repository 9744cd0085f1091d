"""fairseq's diverse beam search takes a sentence's id for its place in the batch."""

from typing import Any

from fairseq.search import DiverseBeamSearch


def sample_for(generator: Any, sample: dict[str, Any]) -> dict[str, Any]:
    """Without ids, the generator numbers the sentences itself."""
    if isinstance(generator.search, DiverseBeamSearch):
        return {name: value for name, value in sample.items() if name != "id"}
    return sample
