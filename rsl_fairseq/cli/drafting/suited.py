"""The keys that `rsl init` writes to suit a bitext. A run sizes its rounds itself."""

import math
import statistics
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from rsl_fairseq.experiment.config.defaults import Defaults
from rsl_fairseq.experiment.config.loading import validate
from rsl_fairseq.experiment.config.models import Model
from rsl_fairseq.inference.bleu_tokenizers import bleu_tokenizer
from rsl_fairseq.inference.model_folder import DecodingSettings
from rsl_fairseq.models.families import Architecture
from rsl_fairseq.text.language.codes import has_many_characters

Settings = dict[str, Any]
# For each size: the pairs from which it is chosen, and how often training should see each.
_SIZES = {"micro": (0, 22), "tiny": (50_000, 50), "iwslt": (120_000, 40), "base": (1_500_000, 25)}
_SIZES |= {"big": (10_000_000, 10)}
_COMMITTEE = {
    "transformer": "rsl_transformer",
    "dynamicconv": "rsl_dynamicconv",
    "hybrid": "rsl_hybrid_rnmt",
}
_R_DROP_LENGTH, _R_DROP_DROPOUT = 8 / 3, 0.15  # Its length is over a plain training's.
# A model stops early on lines that are longer than those it has seen, unless pairs are joined.
_LONGER_DEV, _JOIN_SHARE = 1.25, 0.5
# BLEU is too low to choose by if dev's words are longer than this, or more of them are unseen.
_LONG_WORDS, _UNSEEN_WORDS, _VOCABULARY_LINES = 7, 0.3, 100_000
_TUNING_EPOCHS, _TUNING_RATE = 8, 1 / 6  # of a base training's rate. At twice that, dev falls.
_SHORT_TUNING = 100  # updates. A shorter tuning gets a lower rate still.
_SMALL_DEV = 200  # lines, which are too few to choose a length penalty on


class Bitext(NamedTuple):
    pairs: int
    tokens: float  # roughly, the subwords of the pairs' longer sides
    source_length: float  # the mean, in characters


def for_new_models(
    bitext: Bitext,
    dev: Sequence[Sequence[str]],
    languages: tuple[str, str],
    reverse: bool,
    related: bool = False,
) -> Settings:
    """Return the settings that train six models on a bitext. `dev` has the rows of the dev set."""
    size = [name for name, (fewest, _) in _SIZES.items() if bitext.pairs >= fewest][-1]
    usual, tokens, training = Defaults().sizes[size], bitext.tokens, Settings()
    if statistics.mean(len(row[0]) for row in dev) > _LONGER_DEV * bitext.source_length:
        training["join_share"] = _JOIN_SHARE
        tokens *= 1 + 1.5 * _JOIN_SHARE  # A pair is joined with one or two others.
    wanted = _SIZES[size][1] * tokens / usual.tokens_per_update
    updates = int(round(min(max(wanted, usual.max_updates / 3), 3 * usual.max_updates), -2))
    models: Settings = {}
    for name, family in _COMMITTEE.items():
        arch = Architecture(family, size).name
        models[name] = {"arch": arch, "direction": "l2r"}
        models[f"{name}_r2l"] = {"arch": arch, "direction": "r2l"}
    if size == "micro":  # The likeliest student. R-Drop is not measured at any other size.
        longer = int(round(updates * _R_DROP_LENGTH, -2))
        r_drop = {"consistency": True, "max_updates": longer, "dropout": _R_DROP_DROPOUT}
        models["dynamicconv"]["training"] = r_drop
    scripts = set(map(has_many_characters, languages))
    settings = {
        "models": models,
        "text": {"subwords": "sentencepiece", "joint": len(scripts) == 1},
        "training": {"max_updates": updates} | training,
        "rounds": {"count": 1, "students": "best"},
        "methods": ["rsl", "continued", "self_training"],
    }
    if reverse:
        settings["reverse_model"] = {"arch": models["dynamicconv"]["arch"]}
    return settings


def with_member(settings: Settings, folder: Path) -> Settings:
    """Return the settings with a model folder in place of the member that is most like it."""
    model = validate(Model, {"from": folder.resolve()}, Path(), "--from")
    family, models = Architecture.parse(model.arch).family, dict(settings["models"])
    alike = (
        name
        for name, each in models.items()
        if (Architecture.parse(each["arch"]).family, each["direction"]) == (family, model.direction)
    )
    name = next(alike, family.removeprefix("rsl_"))
    kept = {key: x for key, x in models.get(name, {}).items() if key == "training"}
    return settings | {"models": models | {name: {"from": folder.resolve()} | kept}}


def for_tuning(
    folder: Path, bitext: Bitext, dev: Sequence[Sequence[str]], monolingual: bool
) -> Settings:
    """Return the settings that tune a model folder on a bitext."""
    model = validate(Model, {"from": folder.resolve()}, Path(), "--from")
    family, size = Architecture.parse(model.arch)
    usual = Defaults().sizes[size]
    epoch = max(bitext.tokens / usual.tokens_per_update, 1)  # in updates
    updates = min(round(_TUNING_EPOCHS * epoch), usual.max_updates)
    rate = usual.learning_rate * _TUNING_RATE * min(math.sqrt(updates / _SHORT_TUNING), 1)
    training = {"max_updates": updates, "learning_rate": float(f"{rate:.2g}")}
    settings: Settings = {
        "models": {family.removeprefix("rsl_"): {"from": folder.resolve()}},
        "rounds": {"count": 1, "training": training},
        "methods": {"tuned": {"kind": "continued", "closing_share": 0}},
    }
    if monolingual:
        settings["methods"]["self_training"] = {}
    if len(dev) < _SMALL_DEV:
        search = DecodingSettings.load(folder)
        settings["decoding"] = {
            "length_penalty": search.length_penalty,
            "max_length_ratio": search.max_length_ratio,
            "min_length_ratio": search.options.get("min_length_ratio", 0),
        }
    return settings


def metric_for(
    dev: Sequence[Sequence[str]], bitext: Iterable[Sequence[str]], language: str
) -> Settings:
    """Return the setting that chooses by chrF++, if few of dev's words could be matched whole."""
    references = {row[1] for row in dev}
    words = [word for line in references for word in _words(line)]
    if not words or bleu_tokenizer(language, sorted(references)) != "13a":
        return {}
    unseen = set(words)
    for row in islice(bitext, _VOCABULARY_LINES):
        if row[1] not in references:
            unseen.difference_update(_words(row[1]))
    are_long = statistics.mean(map(len, words)) > _LONG_WORDS
    are_unseen = statistics.mean(word in unseen for word in words) > _UNSEEN_WORDS
    return {"evaluation": {"metric": "chrf++"}} if are_long or are_unseen else {}


def _words(line: str) -> list[str]:
    words = (word.strip(".,;:!?") for word in line.lower().split())
    return [word for word in words if any(map(str.isalpha, word))]
