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
from rsl_fairseq.experiment.config.training import Training
from rsl_fairseq.inference.architecture import stored_architecture
from rsl_fairseq.inference.model_folder import MODEL, DecodingSettings
from rsl_fairseq.models.families import Architecture
from rsl_fairseq.schema import File, Flags, Section
from rsl_fairseq.text.text_pipeline import TextSettings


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
    training one. The run then uses its text pipeline for all models. A folder of another language
    pair is [a parent](data.md#a-parent-of-another-pair): the base training starts from it."""
    checkpoint: File | None = None
    """A checkpoint of `fairseq-train` to take as this base model: of any of our architectures, or
    a stock Transformer. Its vocabulary comes from `data.bin` or `text.existing`."""

    def is_child(self, languages: tuple[str, str]) -> bool:
        """Return whether it has a `from` folder that translates other languages than these."""
        stored = TextSettings.load(self.folder) if self.folder else None
        return stored is not None and (stored.source, stored.target) != languages

    @model_validator(mode="before")
    @classmethod
    def _as_stored(cls, content: Any, info: ValidationInfo) -> Any:
        section = content if isinstance(content, dict) else {}
        keys = [x for x in ("from", "checkpoint") if isinstance(section.get(x), str | Path)]
        if not keys:
            return content
        if len(keys) > 1:
            raise ValueError("give `from` or `checkpoint`, not both")
        path = TypeAdapter(File).validate_python(content[keys[0]], context=info.context)
        try:
            if keys == ["from"]:
                if DecodingSettings.load(path).checkpoints != [MODEL]:
                    raise ValueError(f"{path} is an ensemble. Give each of its members as a model")
                arch, direction = stored_architecture(path / MODEL)
            elif path.exists() or not content.get("arch"):
                arch, direction = stored_architecture(path, stock=True)
            else:  # The check of all inputs names it, among any other missing files.
                return content
        except UserError as error:
            raise ValueError(str(error)) from None
        name = content.get("arch") or arch.name
        same_family = Architecture.parse(str(name)).family == arch.family
        if not same_family or (content.get("direction") or direction) != direction:
            raise ValueError(f"{path} is an {arch.name}, {direction}. Leave out arch and direction")
        return content | {"arch": name, "direction": direction}

    @field_validator("arch")
    @classmethod
    def _known(cls, arch: str) -> str:
        return Architecture.parse(arch).name
