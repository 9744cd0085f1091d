"""fairseq's own architectures at the size of one of our models, to compare against."""

from argparse import Namespace
from dataclasses import fields
from typing import Any

import torch
from fairseq.models import ARCH_CONFIG_REGISTRY, ARCH_MODEL_REGISTRY
from fairseq.tasks.translation import TranslationConfig, TranslationTask
from torch import Tensor

from rsl_fairseq.models.config import ModelConfig, kernel_sizes
from rsl_fairseq.models.dynamicconv import USUAL_KERNELS, DynamicConvModel


def stock_task(model: Any) -> TranslationTask:
    return TranslationTask(TranslationConfig(), model.encoder.dictionary, model.decoder.dictionary)


def stock_settings(model: Any) -> Namespace:
    args = Namespace(
        **{field.name: getattr(model.cfg, field.name) for field in fields(ModelConfig)}
    )
    args.arch = args._name = "transformer"
    if isinstance(model, DynamicConvModel):
        args.arch = args._name = "lightconv"
        args.encoder_conv_type = args.decoder_conv_type = "dynamic"
        args.input_dropout, args.weight_softmax = 0.0, True
        for side in ("encoder", "decoder"):
            given, layers = (getattr(args, f"{side}_{x}") for x in ("kernel_size_list", "layers"))
            setattr(args, f"{side}_kernel_size_list", kernel_sizes(given, layers, USUAL_KERNELS))
    ARCH_CONFIG_REGISTRY[args.arch](args)
    return args


def stock_twin(model: Any) -> Any:
    """A left-to-right Transformer or DynamicConv of ours as fairseq's, with the same weights."""
    args = stock_settings(model)
    twin = ARCH_MODEL_REGISTRY[args.arch].build_model(args, stock_task(model))
    with torch.no_grad():
        for side in ("encoder", "decoder"):
            ours, theirs = getattr(model, side), getattr(twin, side)
            _copy(theirs.embed_tokens, ours.input.tokens)
            if getattr(theirs, "layer_norm", None) is not None:
                _copy(theirs.layer_norm, ours.norm)
            for our_layer, their_layer in zip(ours.layers, theirs.layers, strict=True):
                _copy_layer(their_layer, our_layer)
        if hasattr(twin.decoder, "output_projection"):
            _copy(twin.decoder.output_projection, model.decoder.output_projection)
        elif hasattr(twin.decoder, "embed_out"):
            twin.decoder.embed_out.copy_(model.decoder.output_projection.weight)
    return twin.train(model.training)


def _copy_layer(theirs: Any, ours: Any) -> None:
    _copy(theirs.fc1, ours.feed_forward.expand)
    _copy(theirs.fc2, ours.feed_forward.contract)
    if hasattr(ours.mixer, "conv"):
        conv = ours.mixer.conv
        _copy(theirs.linear1, conv.project)
        _copy(theirs.conv.weight_linear, conv.kernel)
        _copy(theirs.linear2, conv.output)
        # Its encoder and its decoder name these differently.
        first = getattr(theirs, "conv_layer_norm", None) or theirs.layer_norm1
        last = getattr(theirs, "final_layer_norm", None) or theirs.layer_norm2
    else:
        attention = getattr(ours.mixer, "attention", ours.mixer)
        _copy_fused(theirs.self_attn, "qkv", attention.project)
        _copy(theirs.self_attn.out_proj, attention.output)
        first, last = theirs.self_attn_layer_norm, theirs.final_layer_norm
    _copy(first, ours.around_mixer.norm)
    _copy(last, ours.around_feed_forward.norm)
    if hasattr(ours, "attention"):
        _copy(theirs.encoder_attn.q_proj, ours.attention.query)
        _copy_fused(theirs.encoder_attn, "kv", ours.attention.project)
        _copy(theirs.encoder_attn.out_proj, ours.attention.output)
        _copy(theirs.encoder_attn_layer_norm, ours.around_attention.norm)


def _copy(theirs: Any, ours: Any) -> None:
    theirs.load_state_dict(ours.state_dict())


def _copy_fused(attention: Any, parts: str, fused: Any) -> None:
    weights: tuple[Tensor, ...] = fused.weight.chunk(len(parts))
    for part, weight, bias in zip(parts, weights, fused.bias.chunk(len(parts)), strict=True):
        getattr(attention, f"{part}_proj").load_state_dict({"weight": weight, "bias": bias})
