"""Which architecture a checkpoint has, found without torch, so that planning stays quick."""

import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any, NamedTuple

from rsl_fairseq.errors import UserError


class Architecture(NamedTuple):
    arch: str  # rsl_FAMILY_SIZE
    direction: str


def stored_architecture(checkpoint: Path, families: list[str]) -> Architecture:
    """Return the family, the nearest size preset and the direction of one of our checkpoints."""
    try:
        with zipfile.ZipFile(checkpoint) as archive:
            (name,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
            state = _SettingsReader(archive.open(name)).load()
        stored = state.get("args") or state["cfg"]["model"]
        settings = stored if isinstance(stored, dict) else vars(stored)
        name = str(settings.get("_name") or settings["arch"])
        (family,) = (family for family in families if name.startswith(family))
        size = name.removeprefix(family).lstrip("_") or _nearest_size(settings)
    except Exception as error:  # A foreign or damaged file can raise anything.
        raise UserError(f"{checkpoint} is no whole checkpoint of rsl_fairseq: {error}") from None
    return Architecture(f"{family}_{size}", str(settings.get("direction", "l2r")))


def _nearest_size(settings: dict[str, Any]) -> str:
    width = settings["encoder_embed_dim"]
    if width < 256:
        return "micro" if settings["encoder_layers"] < 4 else "tiny"
    return "big" if width > 512 else "base" if settings["encoder_ffn_embed_dim"] > 1024 else "iwslt"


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
