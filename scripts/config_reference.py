"""Print docs/configuration.md from the schemas: python scripts/config_reference.py"""

from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

import yaml
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from rsl_fairseq.experiment.config.config_file import Config
from rsl_fairseq.experiment.config.defaults import Defaults
from rsl_fairseq.experiment.config.loading import sections
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.config.rounds import Method, Tuning
from rsl_fairseq.labels.selectors import SELECTORS
from rsl_fairseq.labels.teachers.outside import OutsideTeacher
from rsl_fairseq.schema import Switch

INTRODUCTION = """\
# Config reference

<!-- Made by: python scripts/config_reference.py > docs/configuration.md -->

An experiment is one YAML file, and the hardware another. An unknown or repeated key is an error.
A file may have 256 KB, and 50,000 values and 1,048,576 characters once its aliases are expanded.
Every number has an upper bound, which its error names. Only `languages`, `data` and `models` are
needed:

```yaml
languages: {source: en, target: de}
data:
  train: [{source: train.en, target: train.de}]
  dev: {source: val.en, target: val.de}
  test: {flickr2016: {source: test.en, target: test.de}}
  mono_source: [news.en]
models:
  transformer: {arch: rsl_transformer_micro}
  hybrid_r2l: {arch: rsl_hybrid_rnmt_micro, direction: r2l}
```

Training settings come in levels, and a later level wins key by key: the model's size, `training`,
the model's `training`, `rounds.training`, the method's `training`.

| Size | `tokens_per_update` | `learning_rate` | `max_updates` |
|---|---|---|---|"""


def lines() -> Iterator[str]:
    yield INTRODUCTION
    for name, size in Defaults().sizes.items():
        rate, updates = size.learning_rate, size.max_updates
        yield f"| `{name}` | {size.tokens_per_update:,} | {rate} | {updates:,} |"
    schemas: list[type[BaseModel]] = [Config, Machine]
    at = 0
    while at < len(schemas):
        schema, at = schemas[at], at + 1
        yield f"\n## {schema.__name__}\n"
        if issubclass(schema, Switch):
            yield "Off unless given. `true` stands for all defaults.\n"
        if schema is Method:
            yield "Any key of [Rounds](#rounds) from `auto_settings` to `agent_share`, and:\n"
        yield "| Key | Default | Meaning |\n|---|---|---|"
        inner = []
        for name, field in schema.model_fields.items():
            if schema is not Method or name not in Tuning.model_fields:
                inner += (own := [x for x in sections(field.annotation) if x is not OutsideTeacher])
                choices = {"kind": Defaults().kinds, "selector": SELECTORS}.get(name) or _choices(
                    field.annotation
                )
                meaning = _meaning(field, own, list(choices))
                yield f"| `{field.alias or name}` | {_default(field)} | {meaning} |"
        schemas[at:at] = [each for each in dict.fromkeys(inner) if each not in schemas]


def _meaning(field: FieldInfo, own: list[type[BaseModel]], choices: list[str]) -> str:
    parts = [f"[{each.__name__}](#{each.__name__.lower()})." for each in own]
    parts += [", ".join(f"`{each}`" for each in choices) + "."] * (len(choices) > 1)
    return " ".join([*parts, *(field.description or "").split()])


def _choices(annotation: Any) -> Iterator[str]:
    if get_origin(annotation) is Literal:
        yield from get_args(annotation)
    for part in get_args(annotation):
        yield from _choices(part)


def _default(field: FieldInfo) -> str:
    value = field.default
    if field.is_required():
        return "required"
    if field.default_factory or isinstance(value, BaseModel) or value in (None, "", [], {}):
        return ""
    value = list(value) if isinstance(value, dict | tuple) else value
    return f"`{yaml.safe_dump(value, default_flow_style=True).splitlines()[0]}`"


print(*lines(), sep="\n")
