"""The Transformer (Vaswani et al. 2017)."""

from torch import Tensor, nn

from rsl_fairseq.decoding.state import DecoderState
from rsl_fairseq.models.base import DirectedModel, Side
from rsl_fairseq.models.config import ModelConfig
from rsl_fairseq.models.stacks import DecoderStack, EncoderStack
from rsl_fairseq.modules.attention import SelfAttention, causal_mask


class CausalAttention(nn.Module):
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
    mixers = (
        SelfAttention(cfg.encoder_embed_dim, cfg.encoder_attention_heads, cfg.attention_dropout)
        for _ in range(cfg.encoder_layers)
    )
    return EncoderStack(cfg, source, mixers)


class Transformer(DirectedModel):
    @classmethod
    def build_parts(
        cls, cfg: ModelConfig, source: Side, target: Side
    ) -> tuple[EncoderStack, DecoderStack]:
        mixers = (CausalAttention(cfg) for _ in range(cfg.decoder_layers))
        return transformer_encoder(cfg, source), DecoderStack(cfg, target, mixers)
