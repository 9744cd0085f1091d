"""Hybrid-RNMT+ (Chen et al. 2018): a Transformer encoder and a deep LSTM decoder."""

import math

import torch
from torch import Tensor, nn

from rsl_fairseq.models.base import DirectedModel, Side
from rsl_fairseq.models.config import ModelConfig
from rsl_fairseq.models.layers.attention import CrossAttention, Memory
from rsl_fairseq.models.layers.dropout import Dropout
from rsl_fairseq.models.layers.linear import linear
from rsl_fairseq.models.layers.lstm import LSTMLayer
from rsl_fairseq.models.prefixes import Prefixes
from rsl_fairseq.models.stacks import EncoderStack
from rsl_fairseq.models.stepwise import History, StepwiseDecoder
from rsl_fairseq.models.transformer import transformer_encoder


class RecurrentDecoder(StepwiseDecoder):
    """The first layer queries the source once. That context feeds all above it.

    As in the RSL authors' models, the layers are fused `nn.LSTM`s with layer norm between them.
    Chen et al. normalise each gate instead.
    """

    def __init__(self, cfg: ModelConfig, target: Side) -> None:
        super().__init__(target.dictionary)
        width = cfg.decoder_embed_dim
        self.tokens = target.table
        self.dropout = Dropout(cfg.dropout)
        self.layers = nn.ModuleList(
            LSTMLayer(2 * width if index else width, width) for index in range(cfg.decoder_layers)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in self.layers)
        self.attention = CrossAttention(
            width, cfg.encoder_embed_dim, cfg.decoder_attention_heads, cfg.attention_dropout
        )
        self.combine = linear(2 * width, width)
        self.norm = nn.LayerNorm(width)

    def decode(
        self, tokens: Tensor, memories: list[Memory], state: History
    ) -> tuple[Tensor, Tensor | None]:
        x = self.dropout(self.tokens(tokens) * math.sqrt(self.tokens.embedding_dim))
        x = queries = self._recur(0, x, state)
        context = self.dropout(self.attention(queries, memories[0]))
        for index in range(1, len(self.layers)):
            x = self.dropout(self._recur(index, torch.cat([x, context], dim=2), state), x)
        features = self.norm(self.combine(torch.cat([x, context], dim=2)))
        attention = self.attention.alignment(queries, memories[0]) if self.need_alignment else None
        return features, attention

    def _recur(self, index: int, x: Tensor, state: History) -> Tensor:
        layer = self.layers[index]
        assert isinstance(layer, LSTMLayer)
        if state is None:
            x = layer(x)
        elif isinstance(state, Prefixes):
            x = state.along_targets(layer, x)
        else:
            x, state.recurrent[index] = layer.step(x, state.recurrent.get(index))
        return self.norms[index](x)


class HybridRNMT(DirectedModel):
    """The architecture `rsl_hybrid_rnmt`."""

    @classmethod
    def build_parts(
        cls, cfg: ModelConfig, source: Side, target: Side
    ) -> tuple[EncoderStack, RecurrentDecoder]:
        return transformer_encoder(cfg, source), RecurrentDecoder(cfg, target)
