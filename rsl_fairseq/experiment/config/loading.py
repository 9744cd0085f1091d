"""Reading a YAML file strictly, with errors that name the key."""

import difflib
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from rsl_fairseq.errors import UserError

Schema = TypeVar("Schema", bound=BaseModel)
_MOST_BYTES, _MOST_VALUES = 2**18, 50_000


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text for the schema to read: `no` is Norwegian, and `5e-4` a number."""

    yaml_implicit_resolvers = {
        first: [(tag, rule) for tag, rule in rules if tag.endswith((":null", ":merge"))]
        for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_document(self, node: yaml.Node) -> Any:
        """Aliases can make a small file stand for billions of values."""
        waiting = [node]
        for _ in range(_MOST_VALUES):
            if not waiting:
                return super().construct_document(node)
            if isinstance(part := waiting.pop(), yaml.MappingNode):
                waiting += (value for _, value in part.value)
            elif isinstance(part, yaml.SequenceNode):
                waiting += part.value
            if len(waiting) > _MOST_VALUES:
                break
        raise yaml.YAMLError(f"with its aliases it has over {_MOST_VALUES:,} values")

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    None, None, f"{key.value} is given twice", key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def load(schema: type[Schema], path: Path) -> Schema:
    """Paths in the file are relative to the file."""
    return validate(schema, read_yaml(path) or {}, path.absolute().parent, str(path))


def read_yaml(path: Path) -> Any:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise UserError(f"{path} is no config: it has over {_MOST_BYTES:,} bytes.")
        with path.open("rb") as file:
            return yaml.load(file, _Loader)
    except RecursionError:
        raise UserError(f"{path} is nested too deeply, or contains itself.") from None
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from None
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {error}") from None


def validate(schema: type[Schema], content: Any, folder: Path, name: str) -> Schema:
    try:
        return schema.model_validate(content, context={"folder": folder})
    except ValidationError as error:
        problems = "".join(f"\n  {_describe(schema, each)}" for each in error.errors())
        raise UserError(f"{name} has errors:{problems}") from None


def _describe(schema: type[BaseModel], error: ErrorDetails) -> str:
    place = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        near = difflib.get_close_matches(str(error["loc"][-1]), _keys_at(schema, error["loc"][:-1]))
        problem = "unknown key" + (f"; did you mean {near[0]}?" if near else "")
    elif error["type"] == "missing":
        problem = "this key is required"
    elif error["type"] == "value_error":
        problem = error["msg"].removeprefix("Value error, ")
    elif error["type"] == "model_type":
        problem = f"should be a section of keys and values, not {error['input']!r}"
    else:
        problem = f"{error['msg']}, not {error['input']!r}"
    return f"{place}: {problem}" if place else problem


def _keys_at(schema: type[BaseModel], place: tuple[int | str, ...]) -> list[str]:
    for key in place:
        if key in schema.model_fields:  # Other parts of a place are names and list positions.
            schema = next(sections(schema.model_fields[str(key)].annotation), schema)
    return list(schema.model_fields)


def sections(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for part in get_args(annotation):
        yield from sections(part)
