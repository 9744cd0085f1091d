"""DynamicConv (Wu et al. 2019): a Transformer with convolutions in place of self-attention."""

from torch import Tensor, nn

from rsl_fairseq.models.base import DirectedModel, Side
from rsl_fairseq.models.config import ModelConfig, kernel_sizes
from rsl_fairseq.models.layers.dynamic_conv import DynamicConv
from rsl_fairseq.models.search.state import DecoderState
from rsl_fairseq.models.stacks import DecoderStack, EncoderStack

USUAL_KERNELS = [3, 7, 15, 31]


class CentredConv(nn.Module):
    """The encoder's convolution, which sees words on both sides of a position."""

    def __init__(self, cfg: ModelConfig, taps: int) -> None:
        super().__init__()
        width, heads = cfg.encoder_embed_dim, cfg.encoder_attention_heads
        self.conv = DynamicConv(
            width, heads, taps, glu=bool(cfg.encoder_glu), causal=False, dropout=cfg.weight_dropout
        )

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        return self.conv(x, padding=mask[:, 0, 0] < 0)


class CausalConv(nn.Module):
    """The decoder's convolution, which sees only what has been written so far."""

    def __init__(self, cfg: ModelConfig, taps: int) -> None:
        super().__init__()
        width, heads = cfg.decoder_embed_dim, cfg.decoder_attention_heads
        self.conv = DynamicConv(
            width, heads, taps, glu=bool(cfg.decoder_glu), causal=True, dropout=cfg.weight_dropout
        )

    def forward(self, x: Tensor, state: DecoderState | None, layer: int) -> Tensor:
        if state is None:
            return self.conv(x)
        oldest = max(0, state.steps - self.conv.taps)
        return self.conv.step(
            x, state.lineage[..., oldest:], state.first_slots[oldest], state.remember_for(layer)
        )


class DynamicConvModel(DirectedModel):
    """The architecture `rsl_dynamicconv`."""

    @classmethod
    def build_parts(
        cls, cfg: ModelConfig, source: Side, target: Side
    ) -> tuple[EncoderStack, DecoderStack]:
        encoder = kernel_sizes(cfg.encoder_kernel_size_list, cfg.encoder_layers, USUAL_KERNELS)
        decoder = kernel_sizes(cfg.decoder_kernel_size_list, cfg.decoder_layers, USUAL_KERNELS)
        return (
            EncoderStack(cfg, source, (CentredConv(cfg, taps) for taps in encoder)),
            DecoderStack(cfg, target, (CausalConv(cfg, taps) for taps in decoder)),
        )
