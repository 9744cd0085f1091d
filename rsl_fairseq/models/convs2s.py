"""ConvS2S (Gehring et al. 2017): fairseq's `fconv` layers, with a direction."""

from typing import Any

import torch
from fairseq.models.fconv import FConvDecoder, FConvEncoder
from torch import Tensor, nn

from rsl_fairseq.compat.no_triton import matmul
from rsl_fairseq.models.base import DirectedModel, Side
from rsl_fairseq.models.config import ModelConfig, kernel_sizes
from rsl_fairseq.models.layers.embedding import FIRST_POSITION


class ConvDecoder(FConvDecoder):
    """fairseq's decoder, with its last projection taken out so that features can be had."""

    output_projection: nn.Linear

    def __init__(self, cfg: ModelConfig, target: Side) -> None:
        width = cfg.decoder_embed_dim
        kernels = kernel_sizes(cfg.decoder_kernel_size_list, cfg.decoder_layers, [3])
        super().__init__(
            target.dictionary,
            embed_dim=width,
            out_embed_dim=width,
            max_positions=cfg.max_target_positions + FIRST_POSITION,
            convolutions=[(width, kernel) for kernel in kernels],
            dropout=cfg.dropout,
        )
        self.embed_tokens = target.table
        self.fc3 = nn.Identity()
        for layer in self.attention:
            layer.bmm = matmul

    def extract_features(
        self, prev_output_tokens: Tensor, encoder_out: dict[str, Any], **options: Any
    ) -> tuple[Tensor, dict[str, Any]]:
        """Return the features [B * N, T, D] for N targets of each source, and the attention."""
        states, padding = encoder_out["encoder_out"], encoder_out["encoder_padding_mask"]
        if (repeats := len(prev_output_tokens) // len(states[0])) > 1:
            encoder_out = {
                "encoder_out": tuple(x.repeat_interleave(repeats, 0) for x in states),
                "encoder_padding_mask": (
                    None if padding is None else torch.repeat_interleave(padding, repeats, 0)
                ),
            }
        features, attention = super().forward(prev_output_tokens, encoder_out, **options)
        return features, {"attn": attention}

    def forward(
        self, prev_output_tokens: Tensor, encoder_out: dict[str, Any], **options: Any
    ) -> tuple[Tensor, dict[str, Any]]:
        features, extra = self.extract_features(prev_output_tokens, encoder_out, **options)
        return self.output_projection(features), extra


class ConvS2S(DirectedModel):
    """The architecture `rsl_convs2s`. It always decodes with fairseq's generator."""

    @classmethod
    def build_parts(
        cls, cfg: ModelConfig, source: Side, target: Side
    ) -> tuple[FConvEncoder, ConvDecoder]:
        width = cfg.encoder_embed_dim
        if width != cfg.decoder_embed_dim:
            raise ValueError("ConvS2S needs --encoder-embed-dim and --decoder-embed-dim equal.")
        kernels = kernel_sizes(cfg.encoder_kernel_size_list, cfg.encoder_layers, [3])
        encoder = FConvEncoder(
            source.dictionary,
            embed_dim=width,
            max_positions=cfg.max_source_positions + FIRST_POSITION,
            convolutions=[(width, kernel) for kernel in kernels],
            dropout=cfg.dropout,
        )
        encoder.embed_tokens = source.table
        encoder.num_attention_layers = cfg.decoder_layers
        return encoder, ConvDecoder(cfg, target)

    def make_generation_fast_(self, **options: Any) -> None:
        # That product assumes rows in groups of one beam, which does not hold when scoring.
        super().make_generation_fast_(**options | {"beamable_mm_beam_size": None})
