"""A config for the user's files, written with the meaning of each key."""

import math
import os
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel

from rsl_fairseq.cli.drafting.dev_traits import dev_traits
from rsl_fairseq.cli.drafting.opposite import opposite_data
from rsl_fairseq.cli.drafting.splitting import hold_out, write_part
from rsl_fairseq.cli.drafting.suited import (
    Bitext,
    for_new_models,
    for_tuning,
    with_member,
)
from rsl_fairseq.cli.drafting.trained_text import TrainedText
from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.config_file import Config
from rsl_fairseq.experiment.config.data import Pair
from rsl_fairseq.experiment.config.defaults import Defaults
from rsl_fairseq.experiment.config.loading import sections, validate
from rsl_fairseq.experiment.config.resolving import resolve
from rsl_fairseq.inference.model_folder import DecodingSettings
from rsl_fairseq.schema import merged
from rsl_fairseq.storage import write_lines
from rsl_fairseq.text.cleaning import HeldOut
from rsl_fairseq.text.evaluation_sets import read_sets
from rsl_fairseq.text.readers.corpus import Corpus
from rsl_fairseq.text.readers.lines import read_lines
from rsl_fairseq.text.text_pipeline import TextSettings

Settings = dict[str, Any]
_BYTES_IN_A_SUBWORD = 3.7


def for_files(
    recipe: Settings,
    languages: tuple[str, str],
    pairs: dict[str, Settings],
    mono: dict[str, list[Path]],
    out: Path,
    test_source: Path | None = None,
    start: Path | None = None,
    related: Sequence[Settings] = (),
) -> Settings:
    """Return the settings of an experiment on the user's files, over those of a `recipe`, if any.

    It tunes the model folder `start`, or if that is of another pair has it as a parent.
    `test_source` is a test set without references, and `related` are entries of `data.related`.
    `pairs` has `train`, and may have `dev` and `test`. Those that it lacks are split off the
    bitext, into files beside `out`.
    """
    read = {name: validate(Pair, entry, Path(), "The command") for name, entry in pairs.items()}
    corpora = {name: pair.corpus(languages) for name, pair in read.items()}
    sizes = {name: _size(corpus) for name, corpus in corpora.items()}
    print("The first pairs, as they are read:", *(x.preview() for x in corpora.values()), sep="\n")
    sets, notes = read_sets({name: corpus for name, corpus in corpora.items() if name != "train"})
    for note in notes:
        print(note)
    held_out = HeldOut(row for rows in sets.values() for row in rows)
    reading = {
        x: y for x, y in pairs["train"].items() if x in ("encoding", "tokenized", "segmented")
    }
    others = [*(path for paths in mono.values() for path in paths), *filter(None, [test_source])]
    if absent := [path for path in others if not path.is_file()]:
        raise UserError(f"{absent[0]} does not exist.")
    entries = {name: pair.given() for name, pair in read.items()}
    missing, bitext = [name for name in ("dev", "test") if name not in pairs], sizes["train"]
    stored = TextSettings.load(start) if start and DecodingSettings.load(start) else None
    tunes = stored is not None and (stored.source, stored.target) == languages
    trained = TrainedText(start) if start and tunes and missing else None
    if missing:
        sets |= hold_out(corpora["train"], bitext.pairs, missing, held_out, trained)
        for name in missing:
            rows = sets[name]
            files = [out.absolute().with_suffix(f".{name}.{code}.txt") for code in languages]
            for path, lines in zip(files, zip(*rows, strict=True), strict=True):
                if path.exists() and tuple(read_lines(path)) != lines:
                    raise UserError(f"{path} exists. Give it with --{name}, or change --out.")
                write_part(path, lines, corpora["train"].files)
            entries[name] = dict(zip(("source", "target"), files, strict=True))
            print(f"Took {len(rows):,} random pairs for {name}:", *(x.name for x in files))
    data: Settings = {"train": [entries["train"]], "dev": entries["dev"]}
    data["test"] = {"test": entries["test"]}
    data |= {x: [{"file": path.resolve()} | reading for path in y] for x, y in mono.items() if y}
    if related:
        data["related"] = list(related)
    if test_source:
        data["test"]["blind"] = {"source": test_source.resolve()} | reading
    if trained and not trained.is_complete:
        data["maybe_trained_on"] = missing
        print(
            f"Warning: the run folder of {start} is not at hand, so the model may have trained on"
            f" the pairs taken for {' and '.join(missing)}. If so, give --dev and --test."
        )
    if start and tunes:
        settings = for_tuning(start, bitext, sets["dev"], any(mono.values()))
    elif recipe:
        settings = recipe
    else:
        traits = dev_traits(sets["dev"], corpora["train"].rows(), languages[1])
        settings = for_new_models(bitext, traits, languages, data)
        data |= settings.get("data", {}) if any(mono.values()) or related else {}
        if start:
            settings = with_member(settings, start)
    given = {"languages": dict(zip(("source", "target"), languages, strict=True)), "data": data}
    return settings | given | ({"cleaning": settings.get("cleaning", {}) | {"held_out": True}})


def for_opposite_direction(reverse: Path, out: Path) -> Settings:
    """Return the settings of a run on another run's text, which has its `reverse` as a member."""
    data = opposite_data(reverse)
    settings = with_member(for_files({}, data.languages, data.pairs, data.mono, out), reverse)
    if data.reverse_model and data.mono["mono_target"]:
        settings["reverse_model"] = {"from": data.reverse_model}
    return {key: value for key, value in settings.items() if key != "text"}  # The folder has it.


def with_updates(settings: Settings, updates: int) -> Settings:
    """Return the settings with `updates` as the budget of every training."""
    budget = {"training": {"max_updates": updates}}
    return merged(_with_budget(settings, updates), budget, {"rounds": budget})


def write_config(settings: Settings, out: Path) -> None:
    """Write the settings as a config with a comment on each key."""
    ordered = {key: settings[key] for key in Config.model_fields if key in settings}
    plain = _plain(ordered, out.absolute().parent.resolve())
    name = "The new config"
    resolve(validate(Config, plain, out.parent, name), None, Defaults(), name)
    top = "# docs/configuration.md describes every key. Paths are relative to this file."
    write_lines(out, [top, *_commented(plain, Config, "")])


def _with_budget(settings: Settings, updates: int) -> Settings:
    """The settings with `updates` in place of each number of updates, at any level."""
    kept = {key: value for key, value in settings.items() if key != "warmup_updates"}
    budgets = {key: updates for key in ("max_updates", "teacher_updates") if kept.get(key)}
    inner = {x: _with_budget(y, updates) for x, y in kept.items() if isinstance(y, dict)}
    return kept | budgets | inner


def _size(corpus: Corpus) -> Bitext:
    pairs = size = characters = 0
    for row in corpus.rows():
        if all(row[:2]):
            pairs, size = pairs + 1, size + max(len(line.encode()) for line in row[:2])
            characters += len(row[0])
    if not pairs:
        raise UserError(f"{corpus.files[0]} has no pair with two sides.")
    if warning := corpus.warning():
        print(warning)
    return Bitext(pairs, size / _BYTES_IN_A_SUBWORD + pairs, characters / pairs)


def _plain(value: Any, folder: Path) -> Any:
    if isinstance(value, dict):
        return {key: _plain(each, folder) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each, folder) for each in value]
    return os.path.relpath(value.resolve(), folder) if isinstance(value, Path) else value


def _commented(settings: Settings, schema: type[BaseModel], indent: str) -> Iterator[str]:
    for key, value in settings.items():
        field = schema.model_fields[key]
        if not indent:
            yield ""
        meaning = " ".join((field.description or "").split())
        yield from textwrap.wrap(
            meaning, 100, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# "
        )
        inner = [each for each in sections(field.annotation) if each is field.annotation]
        if inner and isinstance(value, dict) and value:
            yield f"{indent}{key}:"
            yield from _commented(value, inner[0], indent + "  ")
        else:
            flow = None if isinstance(value, dict | list) else False
            text = yaml.safe_dump(
                {key: value},
                default_flow_style=flow,
                sort_keys=False,
                allow_unicode=True,
                width=math.inf,  # A model's flags stay on one line.
            )
            yield textwrap.indent(text, indent).rstrip("\n")
