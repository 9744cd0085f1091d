"""Field types that the schemas share."""

import codecs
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
    """A part of a config. It refuses unknown keys, and a field's docstring is its documentation."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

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

    def given(self) -> dict[str, Any]:
        """Return the keys that the user set, without defaults."""
        return self.model_dump(exclude_unset=True)


class Switch(Section):
    """A section that is on when it is given, and that `true` or `false` can stand for."""

    enabled: bool = True
    """`false` turns off what a level above has turned on."""

    @model_validator(mode="before")
    @classmethod
    def _yes_or_no(cls, content: Any) -> Any:
        if isinstance(content, str | bool):
            return {"enabled": content}
        return {"enabled": True} | content if isinstance(content, dict) else content


def merged(*levels: dict[str, Any]) -> dict[str, Any]:
    """Return the settings of all levels. Later ones win, key by key, also inside sections."""
    result: dict[str, Any] = {}
    for level in levels:
        for key, value in level.items():
            nested = isinstance(value, dict) and isinstance(result.get(key), dict)
            result[key] = merged(result[key], value) if nested else value
    return result


def as_list(value: Any) -> Any:
    """Return a list, so that a config can give one value where several are allowed."""
    return value if isinstance(value, list | tuple) else [value]


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    if len(str(path)) > 4096:
        raise ValueError("a path has at most 4,096 characters")
    try:
        return (folder / path.expanduser()).resolve()
    except (OSError, RuntimeError) as error:  # `~nobody`, or a loop of links
        raise ValueError(f"{path} cannot be found: {error}") from None


def _folder_or_name(name: str, info: ValidationInfo) -> str:
    folder = _beside_config(Path(name), info)
    return str(folder) if info.context and folder.is_dir() else name


def _split_flags(value: Any) -> Any:
    words = [value] if isinstance(value, str) else value
    if isinstance(words, list) and all(isinstance(word, str) for word in words):
        return shlex.join(part for word in words for part in shlex.split(word))
    return value


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(f"{name} is no text encoding; try cp1252, utf-16 or gb18030") from None
    return codecs.lookup(name).name


def _distinct(values: list[int]) -> list[int]:
    if len(set(values)) < len(values):
        raise ValueError("each may be given once")
    return values


File = Annotated[Path, AfterValidator(_beside_config)]
Pretrained = Annotated[str, Field(min_length=1), AfterValidator(_folder_or_name)]
Encoding = Annotated[str, AfterValidator(_known_encoding)]
Flags = Annotated[str, BeforeValidator(_split_flags)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.+-]*$", max_length=80)]
Names = Annotated[list[Name], BeforeValidator(as_list)]
Seeds = Annotated[
    list[Annotated[int, Field(ge=0, lt=10**6)]],
    BeforeValidator(as_list),
    Field(min_length=1, max_length=20),
    AfterValidator(_distinct),
]
Count = Annotated[int, Field(gt=0, le=10**9)]
Share = Annotated[float, Field(ge=0, lt=1)]
