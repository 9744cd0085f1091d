"""Reading a YAML file strictly, with errors that name the key."""

import difflib
import io
import reprlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from rsl_fairseq.errors import UserError
from rsl_fairseq.storage import write_lines

Schema = TypeVar("Schema", bound=BaseModel)
_MOST_BYTES, _MOST_VALUES, _MOST_CHARACTERS = 2**18, 50_000, 2**20
_MOST_ERRORS, _LONGEST_ERROR = 20, 1000


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text for the schema to read: `no` is Norwegian, and `5e-4` a number."""

    yaml_implicit_resolvers = {
        first: [(tag, rule) for tag, rule in rules if tag.endswith((":null", ":merge"))]
        for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    # A tag such as `!!int` changes nothing, so the schema judges every value and names its key.
    yaml_constructors = yaml.SafeLoader.yaml_constructors | {
        f"tag:yaml.org,2002:{name}": yaml.SafeLoader.construct_scalar
        for name in ("int", "float", "bool", "timestamp", "binary")
    }

    def construct_document(self, node: yaml.Node) -> Any:
        """Aliases can make a small file stand for billions of values, so they are counted first."""
        waiting, values, characters = [node], 1, 0
        while waiting:
            part, before = waiting.pop(), len(waiting)
            if isinstance(part, yaml.MappingNode):
                _check_keys(part)
                waiting += (value for _, value in part.value)
                characters += sum(len(key.value) for key, _ in part.value)
            elif isinstance(part, yaml.SequenceNode):
                waiting += part.value
            else:
                characters += len(part.value)
            values += len(waiting) - before
            if values > _MOST_VALUES:
                raise yaml.YAMLError(f"with its aliases it has over {_MOST_VALUES:,} values")
            if characters > _MOST_CHARACTERS:
                raise yaml.YAMLError(
                    f"with its aliases it has over {_MOST_CHARACTERS:,} characters"
                )
        return super().construct_document(node)


def _check_keys(node: yaml.MappingNode) -> None:
    seen = set()
    for key, _ in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise yaml.MarkedYAMLError(None, None, "a key must be plain text", key.start_mark)
        if key.value in seen:
            problem = f"{key.value[:80]} is given twice"
            raise yaml.MarkedYAMLError(None, None, problem, key.start_mark)
        seen.add(key.value)


def load(schema: type[Schema], path: Path) -> Schema:
    """Return the settings in a YAML file, checked by `schema`. Paths are relative to the file."""
    return validate(schema, read_yaml(path) or {}, path.absolute().parent, str(path))


def read_yaml(path: Path) -> Any:
    """Return a YAML file's content, with each scalar as text or None."""
    try:
        with path.open("rb") as file:
            content = io.BytesIO(file.read(_MOST_BYTES + 1))
        if len(content.getvalue()) > _MOST_BYTES:
            raise UserError(f"{path} is no config: it has over {_MOST_BYTES:,} bytes.")
        content.name = path.name
        return yaml.load(content, _Loader)
    except RecursionError:
        raise UserError(f"{path} is nested too deeply, or contains itself.") from None
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:  # The last two from "\Uffffffff".
        raise UserError(f"{path} is not valid YAML: {_short(str(error))}") from None


def write_yaml(path: Path, content: Any) -> None:
    """Publish `content` as a YAML file, with its keys in their order."""
    write_lines(path, [yaml.safe_dump(content, sort_keys=False, allow_unicode=True).strip()])


def validate(schema: type[Schema], content: Any, folder: Path, name: str) -> Schema:
    """Return `content` as a `schema`, with paths relative to `folder`. Errors call it `name`."""
    try:
        return schema.model_validate(content, context={"folder": folder})
    except ValidationError as error:
        problems = [_short(_describe(schema, each)) for each in error.errors()[:_MOST_ERRORS]]
        if (more := error.error_count() - _MOST_ERRORS) > 0:
            problems.append(f"and {more:,} more")
        raise UserError("\n  ".join([f"{name} has errors:", *problems])) from None


def _short(text: str) -> str:
    half = _LONGEST_ERROR // 2
    return text if len(text) <= _LONGEST_ERROR else f"{text[:half]}...{text[-half:]}"


def _describe(schema: type[BaseModel], error: ErrorDetails) -> str:
    place = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        near = difflib.get_close_matches(
            str(error["loc"][-1])[:80], _keys_at(schema, error["loc"][:-1])
        )
        problem = "unknown key" + (f"; did you mean {near[0]}?" if near else "")
    elif error["type"] == "missing":
        problem = "this key is required"
    elif error["type"] == "value_error":
        problem = error["msg"].removeprefix("Value error, ")
    elif error["type"] == "model_type":
        problem = f"should be a section of keys and values, not {reprlib.repr(error['input'])}"
    else:
        problem = f"{error['msg']}, not {reprlib.repr(error['input'])}"
    return f"{place}: {problem}" if place else problem


def _keys_at(schema: type[BaseModel], place: tuple[int | str, ...]) -> list[str]:
    for key in place:
        if key in schema.model_fields:  # Other parts of a place are names and list positions.
            schema = next(sections(schema.model_fields[str(key)].annotation), schema)
    return list(schema.model_fields)


def sections(annotation: Any) -> Iterator[type[BaseModel]]:
    """Yield the schemas inside a field's type, such as `Model` in `dict[Name, Model]`."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for part in get_args(annotation):
        yield from sections(part)
