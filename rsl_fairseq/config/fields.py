"""Field types that the schemas share."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _skip_empty_keys(cls, content: Any) -> Any:
        """A key with nothing after it, as when its lines are commented out, has its default."""
        if not isinstance(content, dict):
            return content
        known = cls.model_fields
        return {
            key: value for key, value in content.items() if value is not None or key not in known
        }


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return (folder / path.expanduser()).resolve()


def _split_flags(value: Any) -> Any:
    words = [value] if isinstance(value, str) else value
    if isinstance(words, list) and all(isinstance(word, str) for word in words):
        return shlex.join(part for word in words for part in shlex.split(word))
    return value


def as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


File = Annotated[Path, AfterValidator(_beside_config)]
Flags = Annotated[str, BeforeValidator(_split_flags)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.+-]*$", max_length=80)]
Count = Annotated[int, Field(gt=0)]
Share = Annotated[float, Field(ge=0, lt=1)]
