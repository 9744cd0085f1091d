"""The families of architectures and their names. Reading this table needs no torch."""

from argparse import Namespace
from pkgutil import resolve_name
from typing import Any, NamedTuple

from rsl_fairseq.models.presets import SIZES, apply_preset

# Each family's class, as MODULE:CLASS in this package.
FAMILIES = {
    "rsl_transformer": "transformer:Transformer",
    "rsl_dynamicconv": "dynamicconv:DynamicConvModel",
    "rsl_hybrid_rnmt": "hybrid_rnmt:HybridRNMT",
    "rsl_convs2s": "convs2s:ConvS2S",
}


class Architecture(NamedTuple):
    """A family, such as `rsl_transformer`, in one of the named sizes."""

    family: str
    size: str

    @classmethod
    def parse(cls, name: str) -> "Architecture":
        """Return the parts of an `--arch` such as `rsl_transformer_micro`, or raise ValueError."""
        family, _, size = name.rpartition("_")
        if family not in FAMILIES or size not in SIZES:
            raise ValueError(
                f"{name} is not rsl_FAMILY_SIZE, which is one of {', '.join(FAMILIES)}, and then"
                f" one of {', '.join(SIZES)}"
            )
        return cls(family, size)

    @property
    def name(self) -> str:
        return f"{self.family}_{self.size}"

    def preset(self) -> dict[str, Any]:
        """Return the settings that this name stands for, such as its widths and its dropout."""
        apply_preset(self.family, self.size, settings := Namespace())
        return vars(settings)


def architectures() -> list[Architecture]:
    """Return every family in every size."""
    return [Architecture(family, size) for family in FAMILIES for size in SIZES]


def family_of(name: str) -> str | None:
    """Return the family of a checkpoint's stored name, which may lack a size, if it is ours."""
    return max(filter(name.startswith, FAMILIES), key=len, default=None)


def model_class(family: str) -> Any:
    """Import and return a family's model class."""
    return resolve_name(f"{__package__}.{FAMILIES[family]}")
