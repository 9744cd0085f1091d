"""What a decoder carries from one step to the next, for B sentences of K beams each."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from rsl_fairseq.models.layers.attention import Memory, Remember


class DecoderState:
    """Decoder state in which choosing beams copies no history.

    Each step appends one slot for every beam to a sentence's history. Slots never move: a beam
    knows the slots of its ancestors (`lineage`), and sees only those.
    """

    def __init__(self, memories: list[Memory], capacity: int) -> None:
        keys = memories[0].keys
        self.memories = memories
        self.recurrent: dict[int, Tensor] = {}  # [B, K, ...] for each layer that has a state
        self.lineage = keys.new_zeros((len(keys), 1, 0), dtype=torch.long)  # [B, K, steps]
        self.first_slots: list[int] = []  # for each step
        self._histories: dict[tuple[int, str], Tensor] = {}  # [B, H, capacity, d]
        self._capacity = capacity
        self._used = 0

    @property
    def steps(self) -> int:
        """The number of steps that have begun."""
        return len(self.first_slots)

    def advance(self) -> None:
        """Begin a step: give each beam a new slot."""
        sentences, beams, _ = self.lineage.shape
        slots = torch.arange(self._used, self._used + beams, device=self.lineage.device)
        self.lineage = torch.cat([self.lineage, slots.expand(sentences, -1)[..., None]], dim=2)
        self.first_slots.append(self._used)
        self._used += beams
        if self._used > self._capacity:
            self._capacity = 2 * self._used
            for name, history in self._histories.items():
                self._histories[name] = self._allocate(history)
                self._histories[name][:, :, : history.size(2)] = history

    def remember_for(self, layer: int) -> Remember:
        """Return the function that appends a step's tensor to a history of that layer."""
        return partial(self._remember, layer)

    def ancestor_mask(self, like: Tensor) -> Tensor:
        """Return the additive mask [B, 1, K, slots] by which a beam sees only its own past."""
        mask = like.new_full((*self.lineage.shape[:2], self._used), -torch.inf)
        return mask.scatter_(2, self.lineage, 0.0)[:, None]

    def select_beams(self, parents: Tensor) -> None:
        """Continue from the beams `parents` [B, K'] of each sentence."""
        sentences, beams, _ = self.lineage.shape
        rows = (parents + torch.arange(sentences, device=parents.device)[:, None] * beams).flatten()

        def select(x: Tensor) -> Tensor:
            return x.flatten(0, 1).index_select(0, rows).unflatten(0, parents.shape)

        self.lineage = select(self.lineage)
        self.recurrent = {layer: select(x) for layer, x in self.recurrent.items()}

    def select_sentences(self, order: Tensor) -> None:
        """Keep, repeat or reorder sentences. This copies everything."""
        self._map(lambda x, _: x.index_select(0, order))

    def drop_sentences(self, holes: Tensor, fillers: Tensor, remaining: int) -> None:
        """Move the sentences `fillers` into `holes`, then keep the first `remaining`."""

        def drop(x: Tensor, filled: Tensor) -> Tensor:
            filled.index_copy_(0, holes, filled.index_select(0, fillers))
            return x[:remaining]

        self._map(drop)

    def _map(self, change: Callable[[Tensor, Tensor], Tensor]) -> None:
        """Replace each tensor x by `change(x, the part of x that is in use)`."""
        mask = change(self.memories[0].mask, self.memories[0].mask)
        self.memories = [Memory(change(k, k), change(v, v), mask) for k, v, _ in self.memories]
        self.lineage = change(self.lineage, self.lineage)
        self.recurrent = {layer: change(x, x) for layer, x in self.recurrent.items()}
        self._histories = {
            name: change(x, x[:, :, : self._used]) for name, x in self._histories.items()
        }

    def _allocate(self, like: Tensor) -> Tensor:
        return like.new_empty(*like.shape[:2], self._capacity, like.size(3))

    def _remember(self, layer: int, name: str, x: Tensor) -> Tensor:
        if (layer, name) not in self._histories:
            self._histories[layer, name] = self._allocate(x)
        history = self._histories[layer, name]
        history[:, :, self.first_slots[-1] : self._used] = x
        return history[:, :, : self._used]
