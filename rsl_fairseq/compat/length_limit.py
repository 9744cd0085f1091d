"""Give fairseq's generator length limits for each sentence.

Upstream fault: it applies `--max-len-a` to the padded length of a batch, so a translation that is
cut when decoded alone is whole beside a longer source.
"""

import copy
from collections.abc import Callable, Sequence
from typing import Any


def generate_by_length(
    generator: Any,
    models: Sequence[Any],
    sample: dict[str, Any],
    options: dict[str, Any],
    minimum_length: Callable[[int, int], int],
) -> list[list[dict[str, Any]]]:
    """Return `generator`'s hypotheses for `sample`, decoding the sources of each length apart.

    Without padding, the length of a batch is that of each of its sentences. `minimum_length` takes
    the length of a source and the maximum length of its translation.
    """
    generator = copy.copy(generator)
    source = sample["net_input"]["src_tokens"]
    real = source.ne(generator.pad)
    lengths = real.sum(1)
    results: dict[int, list[dict[str, Any]]] = {}
    for length in lengths.unique().tolist():
        rows = lengths.eq(length).nonzero()[:, 0]
        tokens = source[rows][real[rows]].view(len(rows), length)
        part = {"net_input": {"src_tokens": tokens, "src_lengths": lengths[rows]}}
        if "id" in sample:
            part["id"] = sample["id"].to(rows.device)[rows]
        by_row = {
            name: options[name][rows]
            for name in ("prefix_tokens", "constraints")
            if options.get(name) is not None
        }
        limit = min(int(generator.max_len_a * length + generator.max_len_b), generator.max_len - 1)
        generator.min_len = minimum_length(length, limit)
        found = generator.generate(models, part, **options | by_row)
        results.update(zip(rows.tolist(), found, strict=True))
    return [results[row] for row in range(len(source))]
