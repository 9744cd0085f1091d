"""The interface that lets our search and fairseq's generator drive the same decoder."""

from typing import Any, NamedTuple

from fairseq.data import Dictionary
from fairseq.models import FairseqIncrementalDecoder
from torch import Tensor, nn

from rsl_fairseq.models.layers.attention import CrossAttention, Memory
from rsl_fairseq.models.prefixes import Prefixes
from rsl_fairseq.models.search.state import DecoderState

History = DecoderState | Prefixes | None


class Encoded(NamedTuple):
    """The encoder's output for B sources, and the mask that hides their padding."""

    states: Tensor  # [B, S, D]
    mask: Tensor  # [B, 1, 1, S], additive


class StepwiseDecoder(FairseqIncrementalDecoder):
    """A decoder with one method, `decode`, for both teacher forcing and search."""

    output_projection: nn.Linear

    def __init__(self, dictionary: Dictionary) -> None:
        super().__init__(dictionary)
        self.need_alignment = False

    def decode(
        self, tokens: Tensor, memories: list[Memory], state: History
    ) -> tuple[Tensor, Tensor | None]:
        """Return the features [B, T, D] for `tokens`, and attention [B, T, S] if it is needed.

        Without a state, the second axis is time. With a search's, it is the beams of a single step.
        With `Prefixes`, it is those.
        """
        raise NotImplementedError

    def memorize(self, encoded: Encoded) -> list[Memory]:
        """Return the source's keys and values for each layer that attends to it."""
        return [layer.memorize(*encoded) for layer in self.cross_attentions()]

    def cross_attentions(self) -> list[CrossAttention]:
        """Return the layers that attend to the source, in order, a shared one each time."""
        layers = (layer for _, layer in self.named_modules(remove_duplicate=False))
        return [layer for layer in layers if isinstance(layer, CrossAttention)]

    def start(self, encoded: Encoded, beams: int) -> DecoderState:
        """Return the state from which a search with that many beams starts."""
        # Room for a translation somewhat longer than its source; the state grows if it must.
        capacity = beams * (encoded.states.size(1) * 3 // 2 + 8)
        return DecoderState(self.memorize(encoded._replace(mask=encoded.mask.clone())), capacity)

    def step(self, tokens: Tensor, state: DecoderState) -> tuple[Tensor, Tensor | None]:
        """Feed each beam its newest token [B, K]. Return the logits [B, K, V] and the attention."""
        state.advance()
        features, attention = self.decode(tokens, state.memories, state)
        return self.output_projection(features), attention

    def extract_features(
        self, prev_output_tokens: Tensor, encoder_out: Encoded, **_: Any
    ) -> tuple[Tensor, dict[str, Any]]:
        """Return the features [B, T, D] for whole targets, and the attention."""
        features, attention = self.decode(prev_output_tokens, self.memorize(encoder_out), None)
        return features, {"attn": attention}

    def forward(
        self,
        prev_output_tokens: Tensor,
        encoder_out: Encoded,
        incremental_state: dict[str, Any] | None = None,
        **_: Any,
    ) -> tuple[Tensor, dict[str, Any]]:
        """Return the logits for whole targets, or with `incremental_state` for the next token."""
        if incremental_state is None:
            features, extra = self.extract_features(prev_output_tokens, encoder_out)
            return self.output_projection(features), extra
        # fairseq's generator treats each beam as a sentence of its own.
        if "state" not in incremental_state:
            incremental_state["state"] = self.start(encoder_out, beams=1)
        logits, attention = self.step(prev_output_tokens[:, -1:], incremental_state["state"])
        return logits, {"attn": attention}

    def reorder_incremental_state(self, incremental_state: dict[str, Any], order: Tensor) -> None:
        incremental_state["state"].select_sentences(order)

    def make_generation_fast_(self, need_attn: object = False, **_: Any) -> None:
        self.need_alignment = bool(need_attn)
