"""fairseq's own Transformer, and which of its weights is which of ours."""

from argparse import Namespace
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from fairseq.models import ARCH_CONFIG_REGISTRY, ARCH_MODEL_REGISTRY
from fairseq.tasks.translation import TranslationConfig, TranslationTask
from torch import Tensor

Pairs = Iterator[tuple[Tensor, Tensor]]  # ours, and fairseq's
_SIZES = "layers", "embed_dim", "ffn_embed_dim", "attention_heads"
_SIDES = "encoder", "decoder"
# The settings that both have, with their types.
SHARED: dict[str, type] = {
    **{f"{side}_{name}": int for side in _SIDES for name in _SIZES},
    **{f"{side}_normalize_before": bool for side in _SIDES},
    **dict.fromkeys(("share_all_embeddings", "share_decoder_input_output_embed"), bool),
    **dict.fromkeys(("max_source_positions", "max_target_positions"), int),
}


def stock_task(model: Any) -> TranslationTask:
    """Return fairseq's own translation task, with the dictionaries of our `model`."""
    return TranslationTask(TranslationConfig(), model.encoder.dictionary, model.decoder.dictionary)


def stock_model(model: Any, arch: str = "transformer", **more: Any) -> tuple[Any, Namespace]:
    """Return an untrained fairseq model of the size of our `model`, and its settings."""
    args = Namespace(**{name: getattr(model.cfg, name) for name in (*SHARED, "dropout")}, **more)
    args.arch = args._name = arch
    ARCH_CONFIG_REGISTRY[arch](args)
    return ARCH_MODEL_REGISTRY[arch].build_model(args, stock_task(model)), args


@torch.no_grad()
def to_stock(model: Any) -> tuple[Any, Namespace]:
    """Return fairseq's Transformer with the weights of our left-to-right one, and its settings."""
    twin, args = stock_model(model)
    for ours, theirs in transformer_weights(model, twin):
        theirs.copy_(ours)
    return twin.train(model.training), args


def save_checkpoint(path: Path, weights: Mapping[str, Tensor], args: Namespace) -> None:
    """Write the smallest checkpoint that fairseq can decode with, or tune from."""
    history = {"criterion_name": "", "optimizer_name": "", "lr_scheduler_state": {}}
    state = {"args": args, "model": weights, "optimizer_history": [history | {"num_updates": 0}]}
    with path.open("wb") as file:
        torch.save(state | {"extra_state": {"train_iterator": {"epoch": 1}}}, file)


def transformer_weights(model: Any, twin: Any) -> Pairs:
    """Yield each weight of our Transformer, with its counterpart in fairseq's `twin`."""
    yield from outer_weights(model, twin)
    yield from same(model.decoder.output_projection, twin.decoder.output_projection)
    for ours, theirs in paired_layers(model, twin):
        attention = getattr(ours.mixer, "attention", ours.mixer)
        yield from _fused(attention.project, theirs.self_attn, "qkv")
        yield from same(attention.output, theirs.self_attn.out_proj)
        yield from same(ours.around_mixer.norm, theirs.self_attn_layer_norm)
        yield from same(ours.around_feed_forward.norm, theirs.final_layer_norm)


def outer_weights(model: Any, twin: Any) -> Pairs:
    """Yield the pairs of weights of embeddings, last norms, feed-forward and cross-attention."""
    for side in _SIDES:
        ours, theirs = getattr(model, side), getattr(twin, side)
        yield from same(ours.input.tokens, theirs.embed_tokens)
        if getattr(theirs, "layer_norm", None) is not None:
            yield from same(ours.norm, theirs.layer_norm)
    for ours, theirs in paired_layers(model, twin):
        yield from same(ours.feed_forward.expand, theirs.fc1)
        yield from same(ours.feed_forward.contract, theirs.fc2)
        if hasattr(ours, "attention"):
            yield from same(ours.attention.query, theirs.encoder_attn.q_proj)
            yield from _fused(ours.attention.project, theirs.encoder_attn, "kv")
            yield from same(ours.attention.output, theirs.encoder_attn.out_proj)
            yield from same(ours.around_attention.norm, theirs.encoder_attn_layer_norm)


def paired_layers(model: Any, twin: Any) -> Iterator[tuple[Any, Any]]:
    """Yield each layer of our `model` with that of fairseq's `twin`, the encoder's first."""
    for side in _SIDES:
        yield from zip(getattr(model, side).layers, getattr(twin, side).layers, strict=True)


def same(ours: Any, theirs: Any) -> Pairs:
    """Yield the pairs of weights of two modules of the same kind."""
    return zip(ours.parameters(), theirs.parameters(), strict=True)


def _fused(projection: Any, attention: Any, parts: str) -> Pairs:
    for name in ("weight", "bias"):
        for part, ours in zip(parts, getattr(projection, name).chunk(len(parts)), strict=True):
            yield ours, getattr(getattr(attention, f"{part}_proj"), name)
