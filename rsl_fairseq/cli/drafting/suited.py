"""The keys that `rsl init` writes to suit a bitext. A run sizes its rounds itself."""

import math
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rsl_fairseq.cli.drafting.dev_traits import DevTraits
from rsl_fairseq.experiment.config.defaults import Defaults
from rsl_fairseq.experiment.config.loading import validate
from rsl_fairseq.experiment.config.models import Model
from rsl_fairseq.inference.model_folder import DecodingSettings
from rsl_fairseq.models.families import Architecture
from rsl_fairseq.text.language.codes import has_many_characters

Settings = dict[str, Any]
# For each size: the pairs from which it is chosen, and how often training should see each.
_SIZES = {"micro": (0, 15), "tiny": (50_000, 50), "iwslt": (120_000, 40), "base": (1_500_000, 25)}
_SIZES |= {"big": (10_000_000, 10)}
_COMMITTEE = {
    "transformer": ("rsl_transformer", "l2r"),
    "transformer_r2l": ("rsl_transformer", "r2l"),
    "dynamicconv": ("rsl_dynamicconv", "l2r"),
    "dynamicconv_r2l": ("rsl_dynamicconv", "r2l"),
    "hybrid": ("rsl_hybrid_rnmt", "l2r"),
    "hybrid_r2l": ("rsl_hybrid_rnmt", "r2l"),
}
_WEAK_AT_MICRO = "transformer_r2l", "hybrid", "hybrid_r2l"  # They add little for their cost.
# With micro's own two layers, a model repeats words far more often.
_DEEPER = {"flags": "--encoder-layers 4 --decoder-layers 4"}
_R_DROP_DROPOUT = 0.15
_STUDENT_LENGTH = 1.5  # of the likeliest student's base training, over the others'
_MUON = {"optimizer": "muon", "weight_decay": 0.3}  # It is measured only at size micro.
# A model stops early on lines that are longer than those it has seen, unless pairs are joined.
_LONGER_DEV, _JOIN_SHARE = 1.25, 0.5
# It invents a word for a name that it has not seen, unless it has learned to copy.
_COPIED_NAMES, _COPY_SHARE = 0.05, 0.4
# BLEU is too low to choose by if dev's words are longer than this, or more of them are unseen.
_LONG_WORDS, _UNSEEN_WORDS = 7, 0.3
_WEAK_ROUND_LENGTH = 1.25  # over a base training's
_RELATED_LENGTH = 2.5  # over a plain base training, which its last phase then equals
_TUNING_EPOCHS, _TUNING_RATE = 8, 1 / 6  # of a base training's rate. At twice that, dev falls.
_SHORT_TUNING = 100  # updates. A shorter tuning gets a lower rate still.
_SMALL_DEV = 200  # lines, which are too few to choose a length penalty on


class Bitext(NamedTuple):
    pairs: int
    tokens: float  # roughly, the subwords of the pairs' longer sides
    source_length: float  # the mean, in characters


def for_new_models(
    bitext: Bitext, dev: DevTraits, languages: tuple[str, str], data: Collection[str]
) -> Settings:
    """Return the settings that train a committee on a bitext. `data` has that section's keys."""
    size = [name for name, (fewest, _) in _SIZES.items() if bitext.pairs >= fewest][-1]
    usual, tokens = Defaults().sizes[size], bitext.tokens
    training: Settings = dict(_MUON) if size == "micro" else {}
    if dev.source_length > _LONGER_DEV * bitext.source_length:
        training["join_share"] = _JOIN_SHARE
        tokens *= 1 + 1.5 * _JOIN_SHARE  # A pair is joined with one or two others.
    if dev.copied_names > _COPIED_NAMES:
        training["copy_share"] = _COPY_SHARE
    wanted = _SIZES[size][1] * tokens / usual.tokens_per_update
    updates = min(max(wanted, usual.max_updates / 3), 3 * usual.max_updates)
    base_updates = _rounded(updates * (_RELATED_LENGTH if "related" in data else 1))
    depth = _DEEPER if size == "micro" else {}
    models: Settings = {
        name: {"arch": Architecture(family, size).name, "direction": direction} | depth
        for name, (family, direction) in _COMMITTEE.items()
        if size != "micro" or name not in _WEAK_AT_MICRO
    }
    one_script = len(set(map(has_many_characters, languages))) == 1
    settings: Settings = {
        "models": models,
        "text": {"subwords": "sentencepiece", "joint": one_script or "related" in data},
        "training": {"max_updates": base_updates} | training,
        "rounds": {"count": 1, "students": "best"},
        "methods": ["rsl", "continued", "self_training"],
    }
    # Neither of these two is measured at any other size.
    if size == "micro" and dev.unseen_words > _UNSEEN_WORDS:
        budget = {"max_updates": _rounded(_rounded(updates) * _WEAK_ROUND_LENGTH)}
        settings["rounds"] |= {"pseudo_labels": "restricted_sampling", "training": budget}
        settings["data"] = {"mono_sample": _rounded(bitext.pairs) or bitext.pairs}
    elif size == "micro":
        r_drop = {"consistency": True, "dropout": _R_DROP_DROPOUT}
        longer = {"max_updates": _rounded(base_updates * _STUDENT_LENGTH)}
        models["dynamicconv"]["training"] = r_drop | longer
        models["dynamicconv_r2l"]["training"] = r_drop
    if "join_share" in training:  # A forced length would then only add repeated words.
        settings["decoding"] = {"min_length_ratio": 0}
    if "mono_target" in data:
        settings["reverse_model"] = {"arch": models["dynamicconv"]["arch"]} | depth
    if dev.word_length > _LONG_WORDS or dev.unseen_words > _UNSEEN_WORDS:
        settings["evaluation"] = {"metric": "chrf++"}
    return settings


def _rounded(count: float) -> int:
    return int(round(count, -2))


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
