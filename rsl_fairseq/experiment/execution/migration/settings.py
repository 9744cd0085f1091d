"""The config and the defaults of a run folder from before run folders stored their defaults."""

from pathlib import Path
from typing import Any

import yaml

from rsl_fairseq.experiment.config.defaults import Defaults, Settings
from rsl_fairseq.experiment.execution.migration.readers import run_format
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.schema import merged
from rsl_fairseq.storage import read_json

# Release 2 put this file into a folder of release 1 when it migrated it.
RELEASE_1_MARK = layout.STATE / "release_1_defaults"
# Where release 1's defaults were not release 2's.
_RELEASE_1 = {
    "keys": {
        "rounds": {"auto_settings": False},
        "decoding": {"min_length_ratio": 0},
        "training": {"consistency": {"augmentation": "swap", "symmetric": False}},
    },
    "kinds": {"rsl_paper": {"reverse_kl": {"form": "exact"}}},
}
# What release 2 filled in, and wrote into RUN/config.yaml beside the keys that the user gave.
_AUTOMATIC: Settings = {
    **dict.fromkeys(("teacher_updates", "selector", "top_k", "ensemble_teachers", "own_outputs")),
    **dict.fromkeys(("real_per_pseudo", "closing_share")),
    "training": {
        **dict.fromkeys(("max_updates", "dropout")),
        "back_translation": dict.fromkeys(("enabled", "tag")),
        "consistency": {"enabled": None},
    },
}


def spell_out_consensus(content: Settings) -> bool:
    """Replace each key `consensus` of a config by a selector. Return whether it had any."""
    every = [content.get("rounds"), *_methods(content).values()]
    levels = [level for level in every if level and "consensus" in level]
    for level in levels:
        if (consensus := level.pop("consensus")) is not None:
            level["selector"] = "consensus" if str(consensus).lower() == "true" else "random"
    return bool(levels)


def old_defaults(run: Path, given: Settings) -> Defaults:
    """Return the defaults with which the folder's config gives the steps that it has.

    `given` are the keys of the user's own config, which therefore were no defaults.
    """
    found = yaml.safe_load(Path(__file__).with_name("release_2.yaml").read_bytes())
    stored = yaml.safe_load((run / layout.CONFIG).read_bytes())
    if run_format(run) == 1 or (run / RELEASE_1_MARK).exists():
        found = merged(found, _RELEASE_1)
    else:
        steps = read_json(run / layout.PLAN, 2)["steps"]
        planned = {step["name"].partition("/")[0] for step in steps}
        found["decided"]["methods"] = {
            name: _filled_in(method or {}, _methods(given).get(name, {}), _AUTOMATIC)
            for name, method in _methods(stored).items()
            if name in planned
        }
    # Both releases gave the reverse model the seed of the model that it is like, if that had one.
    first = min(stored["models"].values(), key=lambda model: model.get("direction", "l2r"))
    found["decided"]["reverse_model"] = {"seed": first.get("seed")}
    return Defaults.model_validate(found)


def _methods(content: Settings) -> dict[str, Any]:
    methods = content.get("methods")
    return methods if isinstance(methods, dict) else {}


def _filled_in(stored: Settings, given: Settings, keys: Settings) -> Settings:
    found = {}
    for key, inner in keys.items():
        if inner and isinstance(stored.get(key), dict):
            found[key] = _filled_in(stored[key], given.get(key, {}), inner)
        elif key in stored and key not in given:
            found[key] = stored[key]
    return found
