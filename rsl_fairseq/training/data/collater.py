"""Rows into a batch. fairseq's own collater would reorder the rows and drop their labels."""

from typing import Any, NamedTuple

import torch
from torch import Tensor


class Row(NamedTuple):
    """One training pair as subword ids, with what the criterions must know of it."""

    id: int
    source: Tensor  # ends in EOS, as the target does
    target: Tensor
    pseudo: bool = False
    peer_score: float | None = None  # m(y), on the student's own output only
    paraphrases: tuple[Tensor | None, ...] = ()  # mu of them; None where one was rejected


def collate(rows: list[Row], pad: int, left_pad_source: bool = False) -> dict[str, Any]:
    """Return fairseq's translation batch for `rows`, in their order, with what our criterions need.

    That is `pseudo` [B]; for the R rows with a peer score, `own_rows` [R], `peer_scores` [R] and
    `own_ntokens`; and if the rows have paraphrases, `paraphrases` [mu * B, S] and `kept` [mu, B].
    """
    if not rows:
        return {}
    target = _padded([row.target for row in rows], pad)
    previous = target.roll(1, dims=1)
    previous[:, 0] = rows[0].target[-1]
    own = [index for index, row in enumerate(rows) if row.peer_score is not None]
    by_number = list(zip(*(row.paraphrases for row in rows), strict=True))
    lines = [row.source for row in rows]
    lines += [
        row.source if each is None else each
        for some in by_number
        for row, each in zip(rows, some, strict=True)
    ]
    sources, more = _padded(lines, pad, left_pad_source), {}
    if by_number:
        kept = torch.tensor([[each is not None for each in some] for some in by_number])
        more = {"paraphrases": sources[len(rows) :], "kept": kept}
    return more | {
        "id": torch.tensor([row.id for row in rows]),
        "nsentences": len(rows),
        "ntokens": sum(row.target.numel() for row in rows),
        "net_input": {
            "src_tokens": sources[: len(rows)],
            "src_lengths": torch.tensor([row.source.numel() for row in rows]),
            "prev_output_tokens": previous.masked_fill_(target == pad, pad),
        },
        "target": target,
        "pseudo": torch.tensor([row.pseudo for row in rows]),
        "own_rows": torch.tensor(own, dtype=torch.long),
        "own_ntokens": sum(rows[index].target.numel() for index in own),
        # float64, because --fp16 halves every float32 in a batch.
        "peer_scores": torch.tensor([rows[index].peer_score for index in own], dtype=torch.float64),
    }


def _padded(lines: list[Tensor], pad: int, on_the_left: bool = False) -> Tensor:
    """Pad with one copy for all lines, where fairseq's `collate_tokens` makes one for each."""
    sizes = torch.tensor([line.numel() for line in lines])
    is_real = torch.arange(int(sizes.max())) < sizes[:, None]
    is_real = is_real.flip(1) if on_the_left else is_real
    return lines[0].new_full(is_real.shape, pad).masked_scatter_(is_real, torch.cat(lines))
