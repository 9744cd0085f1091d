"""Which architecture a checkpoint has, found without torch, so that planning stays quick."""

import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rsl_fairseq.errors import UserError
from rsl_fairseq.models.families import Architecture, family_of

_POSITIONS = 1024  # the default of --max-target-positions


def stored_architecture(checkpoint: Path, stock: bool = False) -> tuple[Architecture, str]:
    """Return the family with the nearest named size, and the direction, of a checkpoint of ours.

    With `stock`, fairseq's own Transformer counts as ours, which it becomes on import.
    """
    settings = stored_settings(checkpoint)
    name = str(settings.get("_name") or settings.get("arch"))
    if stock and name.startswith("transformer"):
        name = "rsl_transformer"
    if not (family := family_of(name)):
        others = ", nor fairseq's own Transformer" if stock else ""
        raise UserError(f"{checkpoint} is a {name:.80}: no architecture of rsl_fairseq{others}")
    size = name.removeprefix(family).lstrip("_") or _nearest_size(settings)
    return Architecture(family, size), str(settings.get("direction", "l2r"))


def longest_translation(checkpoint: Path) -> int:
    """Return the most subwords that a model can write before its search must end the line."""
    return int(stored_settings(checkpoint).get("max_target_positions", _POSITIONS)) - 1


def stored_settings(checkpoint: Path) -> dict[str, Any]:
    """Return the model's settings in a checkpoint file, without reading its weights."""
    try:
        with checkpoint.open("rb") as file:
            if file.peek(1)[:1] == pickle.PROTO:  # Before torch 1.6, three headers came first.
                return model_settings([_SettingsReader(file).load() for _ in range(4)][-1])
            with zipfile.ZipFile(file) as archive:
                (name,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
                return model_settings(_SettingsReader(archive.open(name)).load())
    except Exception as error:  # A foreign or damaged file can raise anything.
        raise UserError(f"{checkpoint} is no whole checkpoint: {error}") from None


def model_settings(state: Mapping[str, Any]) -> dict[str, Any]:
    """Return the model's settings in a checkpoint as one flat dict, however fairseq stored them."""
    stored = state.get("args") or (state.get("cfg") or {}).get("model") or {}
    settings = dict(stored if isinstance(stored, Mapping) else vars(stored))
    for side in ("encoder", "decoder"):
        if isinstance(nested := settings.get(side), Mapping):
            settings |= {f"{side}_{name}": value for name, value in nested.items()}
    return settings


def _nearest_size(settings: dict[str, Any]) -> str:
    if (width := settings.get("encoder_embed_dim", 512)) < 256:
        return "micro" if settings.get("encoder_layers", 6) < 4 else "tiny"
    if width > 512:
        return "big"
    return "base" if settings.get("encoder_ffn_embed_dim", 2048) > 1024 else "iwslt"


class _Inert:
    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        vars(self).update(state if isinstance(state, dict) else {})


class _SettingsReader(pickle.Unpickler):
    """Every class and function that the file names becomes a stand-in, so none of its code runs."""

    def find_class(self, module: str, name: str) -> type:
        return OrderedDict if name == "OrderedDict" else _Inert

    def persistent_load(self, _: object) -> None:
        return None
