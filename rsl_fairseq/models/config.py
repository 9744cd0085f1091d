"""The command-line flags that all our architectures share."""

from dataclasses import dataclass
from typing import Optional

from fairseq.dataclass import ChoiceEnum, FairseqDataclass

from rsl_fairseq.compat.flags import flag

Direction = ChoiceEnum(["l2r", "r2l"])
Sharing = ChoiceEnum(["sequence", "cycle", "cycle_rev"])
Search = ChoiceEnum(["fast", "fairseq"])


@dataclass
class ModelConfig(FairseqDataclass):
    """The direction, sizes and dropout rates of a model.

    It is flat, since fairseq ignores size flags in subclasses of its nested Transformer config.
    """

    direction: Direction = flag(  # type: ignore[valid-type]
        "l2r", "the order in which the decoder writes: left to right, or right to left"
    )

    encoder_layers: int = flag(6, "number of encoder layers")
    encoder_embed_dim: int = flag(512, "width of the encoder")
    encoder_ffn_embed_dim: int = flag(2048, "encoder feed-forward width (ConvS2S has none)")
    encoder_attention_heads: int = flag(8, "encoder heads (ConvS2S has none)")
    encoder_normalize_before: bool = flag(False, "layer norm before each encoder sublayer")
    decoder_layers: int = flag(6, "number of decoder layers")
    decoder_embed_dim: int = flag(512, "width of the decoder")
    decoder_ffn_embed_dim: int = flag(2048, "decoder feed-forward width (Transformer, DynamicConv)")
    decoder_attention_heads: int = flag(8, "decoder heads (ConvS2S has none)")
    decoder_normalize_before: bool = flag(False, "layer norm before each decoder sublayer")

    distinct_layers: int = flag(
        0,
        "Transformer: share weights between layers, so that a stack has this many different ones",
    )
    layer_sharing: Sharing = flag(  # type: ignore[valid-type]
        "cycle", "the order in which --distinct-layers are repeated"
    )

    dropout: float = flag(0.1, "dropout on embeddings and sublayer outputs")
    attention_dropout: float = flag(0.0, "dropout on attention weights")
    activation_dropout: float = flag(0.0, "dropout inside feed-forward layers", "--relu-dropout")
    share_decoder_input_output_embed: bool = flag(False, "tie the output layer to the embeddings")
    share_all_embeddings: bool = flag(
        False, "tie source and target embeddings and the output layer; needs a joint dictionary"
    )
    max_source_positions: int = flag(1024, "longest source, in subwords")
    max_target_positions: int = flag(1024, "longest target, in subwords")

    encoder_kernel_size_list: Optional[str] = flag(
        None, "each encoder layer's convolution width, such as 3,7,15"
    )
    decoder_kernel_size_list: Optional[str] = flag(
        None, "each decoder layer's convolution width, such as 3,7,15"
    )
    encoder_glu: int = flag(1, "DynamicConv: 1 for a gate before each convolution, or 0")
    decoder_glu: int = flag(1, "DynamicConv: 1 for a gate before each convolution, or 0")
    weight_dropout: float = flag(0.0, "DynamicConv: dropout on kernels")

    # fairseq-generate accepts no model flags, so these are set by --model-overrides.
    search: Search = flag(  # type: ignore[valid-type]
        "fast", "decode with our beam search (fast), or with fairseq's generator"
    )
    search_bf16: bool = flag(False, "decode in bfloat16")


def kernel_sizes(given: Optional[str], layers: int, usual: list[int]) -> list[int]:
    """Return each layer's kernel width: those `given`, or the `usual` with their last repeated."""
    if given is None:
        return (usual + usual[-1:] * layers)[:layers]
    sizes = [int(size) for size in given.strip("[]() ").split(",")]
    if len(sizes) not in (1, layers) or min(sizes) < 1:
        raise ValueError(
            f"A kernel size list needs one positive size, or one for each of the {layers} layers,"
            f" not {given}."
        )
    return sizes * (layers // len(sizes))
