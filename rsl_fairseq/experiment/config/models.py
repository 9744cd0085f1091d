"""The settings of one base model, which the run trains or takes from elsewhere."""

from pathlib import Path
from typing import Any, Literal

from pydantic import (
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.training import BY_SIZE, Training
from rsl_fairseq.inference.architecture import stored_architecture
from rsl_fairseq.inference.model_folder import MODEL, DecodingSettings
from rsl_fairseq.schema import File, Flags, Section

FAMILIES = [
    "rsl_transformer",
    "rsl_dynamicconv",
    "rsl_hybrid_rnmt",
    "rsl_convs2s",
]


class Model(Section):
    model_config = ConfigDict(serialize_by_alias=True)

    arch: str
    """The architecture, `rsl_FAMILY_SIZE`. `from` and `checkpoint` supply it. For a model that is
    not trained here, the size gives only the defaults of `training`."""
    direction: Literal["l2r", "r2l"] = "l2r"
    """The order in which the decoder writes. `from` and `checkpoint` supply it."""
    seed: int | None = Field(None, ge=0, lt=2**31)
    """The seed of its training. By default from the experiment's seed and the model's name."""
    flags: Flags = ""
    """More flags for `fairseq-train`, such as `--encoder-layers 3`."""
    training: Training = Training()
    """Keys that replace those of the experiment's `training`, for this model."""
    folder: File | None = Field(None, alias="from")
    """A model folder of ours, such as an earlier `RUN/best`, to take as this base model instead of
    training one. The run then uses its text pipeline for all models."""
    checkpoint: File | None = None
    """A checkpoint of `fairseq-train` to take as this base model: of any of our architectures, or
    a stock Transformer. Its vocabulary comes from `data.bin` or `text.existing`."""

    @model_validator(mode="before")
    @classmethod
    def _as_stored(cls, content: Any, info: ValidationInfo) -> Any:
        section = content if isinstance(content, dict) else {}
        if not (
            keys := [x for x in ("from", "checkpoint") if isinstance(section.get(x), str | Path)]
        ):
            return content
        if len(keys) > 1:
            raise ValueError("give `from` or `checkpoint`, not both")
        path = TypeAdapter(File).validate_python(content[keys[0]], context=info.context)
        try:
            if keys == ["from"]:
                if DecodingSettings.load(path).checkpoints != [MODEL]:
                    raise ValueError(f"{path} is an ensemble. Give each of its members as a model")
                arch, direction = stored_architecture(path / MODEL, FAMILIES)
            elif path.exists() or not content.get("arch"):
                arch, direction = stored_architecture(path, FAMILIES, stock=True)
            else:  # The check of all inputs names it, among any other missing files.
                return content
        except UserError as error:
            raise ValueError(str(error)) from None
        given = content.get("arch") or arch, content.get("direction") or direction
        if not str(given[0]).startswith(arch.rpartition("_")[0]) or given[1] != direction:
            raise ValueError(f"{path} is an {arch}, {direction}. Leave out arch and direction")
        return content | {"arch": given[0], "direction": direction}

    @field_validator("arch")
    @classmethod
    def _known(cls, arch: str) -> str:
        if arch not in (f"{family}_{size}" for family in FAMILIES for size in BY_SIZE):
            raise ValueError(
                f"{arch} is not rsl_FAMILY_SIZE, which is one of {', '.join(FAMILIES)}, and then"
                f" one of {', '.join(BY_SIZE)}"
            )
        return arch

    @property
    def size(self) -> str:
        return self.arch.rpartition("_")[2]

    @property
    def imported(self) -> Path | None:
        """The checkpoint that stands in for its base training, if there is one."""
        return self.folder / MODEL if self.folder else self.checkpoint
