"""Encoder and decoder stacks in which only the sublayer that mixes positions varies."""

from collections.abc import Iterable
from typing import Any

from fairseq.models import FairseqEncoder
from torch import Tensor, nn

from rsl_fairseq.models.base import Side
from rsl_fairseq.models.config import ModelConfig
from rsl_fairseq.models.layers.attention import CrossAttention, Memory, additive_mask
from rsl_fairseq.models.layers.embedding import PositionalInput
from rsl_fairseq.models.layers.linear import FeedForward
from rsl_fairseq.models.layers.residual import Residual
from rsl_fairseq.models.layers.reversal import source_positions
from rsl_fairseq.models.prefixes import Prefixes
from rsl_fairseq.models.search.state import DecoderState
from rsl_fairseq.models.stepwise import Encoded, History, StepwiseDecoder


class EncoderLayer(nn.Module):
    """A sublayer that mixes positions, such as self-attention, then a feed-forward one."""

    def __init__(self, cfg: ModelConfig, mixer: nn.Module) -> None:
        super().__init__()
        width = cfg.encoder_embed_dim
        self.mixer = mixer
        self.feed_forward = FeedForward(width, cfg.encoder_ffn_embed_dim, cfg.activation_dropout)
        self.around_mixer, self.around_feed_forward = (
            Residual(width, cfg.dropout, cfg.encoder_normalize_before) for _ in range(2)
        )

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        x = self.around_mixer.leave(self.mixer(self.around_mixer.enter(x), mask), x)
        around = self.around_feed_forward
        return around.leave(self.feed_forward(around.enter(x)), x)


class EncoderStack(FairseqEncoder):
    """Embeddings, and an `EncoderLayer` for each of `mixers`.

    Each mixer is called with its input and the additive padding mask [B, 1, 1, S].
    """

    def __init__(self, cfg: ModelConfig, source: Side, mixers: Iterable[nn.Module]) -> None:
        super().__init__(source.dictionary)
        self.from_the_end = str(cfg.direction) == "r2l"
        self.input = PositionalInput(source.table, cfg.dropout)
        self.layers = nn.ModuleList(EncoderLayer(cfg, mixer) for mixer in mixers)
        self.norm = _final_norm(cfg.encoder_embed_dim, cfg.encoder_normalize_before)

    def forward(self, src_tokens: Tensor, src_lengths: Tensor | None = None, **_: Any) -> Encoded:
        real = src_tokens.ne(self.dictionary.pad())
        x = self.input(src_tokens, source_positions(real, self.from_the_end), src_tokens.size(1))
        mask = additive_mask(~real[:, None, None], x.dtype)
        for layer in self.layers:
            x = layer(x, mask)
        return Encoded(self.norm(x), mask)

    def reorder_encoder_out(self, encoder_out: Encoded, new_order: Tensor) -> Encoded:
        return Encoded(*(x.index_select(0, new_order) for x in encoder_out))


class DecoderLayer(nn.Module):
    """A sublayer that mixes positions, then attention to the source, then a feed-forward one."""

    def __init__(self, cfg: ModelConfig, mixer: nn.Module) -> None:
        super().__init__()
        width = cfg.decoder_embed_dim
        self.mixer = mixer
        self.attention = CrossAttention(
            width, cfg.encoder_embed_dim, cfg.decoder_attention_heads, cfg.attention_dropout
        )
        self.feed_forward = FeedForward(width, cfg.decoder_ffn_embed_dim, cfg.activation_dropout)
        self.around_mixer, self.around_attention, self.around_feed_forward = (
            Residual(width, cfg.dropout, cfg.decoder_normalize_before) for _ in range(3)
        )

    def forward(
        self, x: Tensor, memory: Memory, state: History, index: int, align: bool
    ) -> tuple[Tensor, Tensor | None]:
        x = self.around_mixer.leave(self._mix(self.around_mixer.enter(x), state, index), x)
        queries = self.around_attention.enter(x)
        x = self.around_attention.leave(self.attention(queries, memory), x)
        around = self.around_feed_forward
        x = around.leave(self.feed_forward(around.enter(x)), x)
        return x, self.attention.alignment(queries, memory) if align else None

    def _mix(self, x: Tensor, state: History, index: int) -> Tensor:
        if isinstance(state, Prefixes):
            return state.along_targets(lambda whole: self.mixer(whole, None, index), x)
        return self.mixer(x, state, index)


class DecoderStack(StepwiseDecoder):
    """Embeddings, and a `DecoderLayer` for each of `mixers`.

    Each mixer is causal, and is called with its input, the state and its layer's index.
    """

    def __init__(self, cfg: ModelConfig, target: Side, mixers: Iterable[nn.Module]) -> None:
        super().__init__(target.dictionary)
        self.input = PositionalInput(target.table, cfg.dropout)
        self.layers = nn.ModuleList(DecoderLayer(cfg, mixer) for mixer in mixers)
        self.norm = _final_norm(cfg.decoder_embed_dim, cfg.decoder_normalize_before)

    def decode(
        self, tokens: Tensor, memories: list[Memory], state: History
    ) -> tuple[Tensor, Tensor | None]:
        if isinstance(state, DecoderState):
            x = self.input(tokens, slice(state.steps - 1, state.steps), state.steps)
        elif isinstance(state, Prefixes):
            x = self.input(tokens, state.positions, state.paths.size(1))
        else:
            x = self.input(tokens, slice(tokens.size(1)), tokens.size(1))
        attention = None
        for index, (layer, memory) in enumerate(zip(self.layers, memories, strict=True)):
            align = self.need_alignment and index == len(memories) - 1
            x, attention = layer(x, memory, state, index, align)
        return self.norm(x), attention


def _final_norm(width: int, norm_first: bool) -> nn.Module:
    return nn.LayerNorm(width) if norm_first else nn.Identity()
