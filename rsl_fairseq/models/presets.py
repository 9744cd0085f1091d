"""The named sizes of each architecture."""

from typing import Any

SIZES = ("micro", "tiny", "iwslt", "base", "big")


def _both(**settings: Any) -> dict[str, Any]:
    sides = ("encoder", "decoder")
    return {f"{side}_{name}": value for side in sides for name, value in settings.items()}


def _shape(layers: int, width: int, hidden: int, heads: int, dropout: float) -> dict[str, Any]:
    shape = _both(layers=layers, embed_dim=width, ffn_embed_dim=hidden, attention_heads=heads)
    return shape | {"dropout": dropout}


_COMMON = {
    # The small sizes train at high learning rates, which needs the norm before the sublayer.
    "micro": _shape(2, 128, 256, 4, dropout=0.2) | _both(normalize_before=True),
    "tiny": _shape(4, 128, 256, 4, dropout=0.3) | _both(normalize_before=True),
    "iwslt": _shape(6, 512, 1024, 4, dropout=0.3),
    "base": _shape(6, 512, 2048, 8, dropout=0.1),
    "big": _shape(6, 1024, 4096, 16, dropout=0.3),
}
_WU_2019 = {"encoder_layers": 7, "attention_dropout": 0.1, "weight_dropout": 0.1}
_DEPARTURES: dict[str, dict[str, dict[str, Any]]] = {
    "rsl_transformer": {"big": {"attention_dropout": 0.1}},
    "rsl_dynamicconv": {"iwslt": _WU_2019 | _both(glu=0), "base": _WU_2019, "big": _WU_2019},
    "rsl_hybrid_rnmt": {
        "iwslt": {"decoder_layers": 4},
        "base": {"decoder_attention_heads": 4},
        "big": {"decoder_attention_heads": 4, "decoder_layers": 8},
    },
    "rsl_convs2s": {
        "iwslt": _both(embed_dim=256) | {"encoder_layers": 4, "decoder_layers": 3, "dropout": 0.2},
        "base": _both(layers=15) | {"dropout": 0.2},
        "big": _both(layers=15, embed_dim=768) | {"dropout": 0.2},
    },
}


def apply_preset(family: str, size: str, args: Any) -> None:
    """Fill in the settings that the command line, or the checkpoint, has not given."""
    for name, value in (_COMMON[size] | _DEPARTURES.get(family, {}).get(size, {})).items():
        if getattr(args, name, None) is None:
            setattr(args, name, value)
