"""The Transformer (Vaswani et al. 2017)."""

from torch import Tensor, nn

from rsl_fairseq.models.base import DirectedModel, Side
from rsl_fairseq.models.config import ModelConfig
from rsl_fairseq.models.layers.attention import SelfAttention, causal_mask
from rsl_fairseq.models.search.state import DecoderState
from rsl_fairseq.models.stacks import DecoderStack, EncoderStack


class CausalAttention(nn.Module):
    """The decoder's self-attention, which sees only what has been written so far."""

    def __init__(self, cfg: ModelConfig) -> None:
        super().__init__()
        self.attention = SelfAttention(
            cfg.decoder_embed_dim, cfg.decoder_attention_heads, cfg.attention_dropout
        )

    def forward(self, x: Tensor, state: DecoderState | None, layer: int) -> Tensor:
        if state is None:
            return self.attention(x, causal_mask(x.size(1), x))
        return self.attention(x, state.ancestor_mask(x), state.remember_for(layer))


def transformer_encoder(cfg: ModelConfig, source: Side) -> EncoderStack:
    """Return the Transformer's encoder, which the hybrid has too."""
    mixers = (
        SelfAttention(cfg.encoder_embed_dim, cfg.encoder_attention_heads, cfg.attention_dropout)
        for _ in range(cfg.encoder_layers)
    )
    return EncoderStack(cfg, source, mixers)


class Transformer(DirectedModel):
    """The architecture `rsl_transformer`. It computes the same function as fairseq's."""

    shares_layers = True

    @classmethod
    def build_parts(
        cls, cfg: ModelConfig, source: Side, target: Side
    ) -> tuple[EncoderStack, DecoderStack]:
        mixers = (CausalAttention(cfg) for _ in range(cfg.decoder_layers))
        stacks = transformer_encoder(cfg, source), DecoderStack(cfg, target, mixers)
        for stack in stacks if cfg.distinct_layers else ():
            order = sharing_order(len(stack.layers), cfg.distinct_layers, str(cfg.layer_sharing))
            stack.layers = nn.ModuleList(stack.layers[index] for index in order)
        return stacks


def sharing_order(depth: int, distinct: int, strategy: str) -> list[int]:
    """Return, for each layer, which of the distinct layers it is (Takase and Kiyono 2021).

    For 6 layers of 3: `sequence` is 0 0 1 1 2 2, `cycle` 0 1 2 0 1 2, and `cycle_rev` 0 1 2 2 1 0.
    """
    if not 0 < distinct <= depth or depth % distinct:
        raise ValueError(f"--distinct-layers {distinct} does not divide a stack of {depth} layers.")
    order = [index % distinct for index in range(depth)]
    if strategy == "cycle_rev" and distinct < depth:
        order[-distinct:] = reversed(order[-distinct:])
    return sorted(order) if strategy == "sequence" else order
