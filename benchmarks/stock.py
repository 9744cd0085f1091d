"""fairseq's own architectures with the weights of one of our models, to compare against."""

from typing import Any

import torch

from rsl_fairseq.inference.conversion.stock import (
    Pairs,
    outer_weights,
    paired_layers,
    same,
    stock_model,
    to_stock,
)
from rsl_fairseq.models.config import kernel_sizes
from rsl_fairseq.models.dynamicconv import USUAL_KERNELS, DynamicConvModel


@torch.no_grad()
def stock_twin(model: Any) -> Any:
    """Return fairseq's own model with the weights of our L2R Transformer or DynamicConv."""
    if not isinstance(model, DynamicConvModel):
        return to_stock(model)[0]
    settings = {"input_dropout": 0.0, "weight_softmax": True}
    for side in ("encoder", "decoder"):
        kernels, layers, glu = (
            getattr(model.cfg, f"{side}_{name}") for name in ("kernel_size_list", "layers", "glu")
        )
        settings[f"{side}_kernel_size_list"] = kernel_sizes(kernels, layers, USUAL_KERNELS)
        settings |= {f"{side}_conv_type": "dynamic", f"{side}_glu": glu}
    twin, _ = stock_model(model, "lightconv", **settings)
    for ours, theirs in _dynamicconv_weights(model, twin):
        theirs.copy_(ours)
    return twin.train(model.training)


def _dynamicconv_weights(model: Any, twin: Any) -> Pairs:
    yield from outer_weights(model, twin)
    if hasattr(twin.decoder, "output_projection"):
        yield from same(model.decoder.output_projection, twin.decoder.output_projection)
    elif hasattr(twin.decoder, "embed_out"):
        yield model.decoder.output_projection.weight, twin.decoder.embed_out
    for ours, theirs in paired_layers(model, twin):
        conv = ours.mixer.conv
        yield from same(conv.project, theirs.linear1)
        yield from same(conv.kernel, theirs.conv.weight_linear)
        yield from same(conv.output, theirs.linear2)
        # Its encoder and its decoder name these differently.
        first = getattr(theirs, "conv_layer_norm", None) or theirs.layer_norm1
        last = getattr(theirs, "final_layer_norm", None) or theirs.layer_norm2
        yield from same(ours.around_mixer.norm, first)
        yield from same(ours.around_feed_forward.norm, last)
