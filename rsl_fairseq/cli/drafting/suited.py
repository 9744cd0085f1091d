"""The models and budgets that suit a bitext. A run sizes its rounds itself."""

from pathlib import Path
from typing import Any

from rsl_fairseq.experiment.config.defaults import Defaults
from rsl_fairseq.experiment.config.loading import validate
from rsl_fairseq.experiment.config.models import Model
from rsl_fairseq.models.families import Architecture
from rsl_fairseq.text.language.codes import has_many_characters

Settings = dict[str, Any]
# For each size: the pairs from which it is chosen, and how often training should see each.
_SIZES = {"micro": (0, 22), "tiny": (50_000, 50), "iwslt": (120_000, 40), "base": (1_500_000, 25)}
_SIZES |= {"big": (10_000_000, 10)}
_FAMILIES = {"transformer": "transformer", "dynamicconv": "dynamicconv", "hybrid": "hybrid_rnmt"}
_TUNING_EPOCHS, _FEWEST_UPDATES, _TUNING_RATE = 8, 50, 1 / 3  # of the rate of a base training
_R_DROP_LENGTH, _R_DROP_DROPOUT = 8 / 3, 0.15  # Its length is over a plain training's.


def for_new_models(
    pairs: int, tokens: float, languages: tuple[str, str], reverse: bool
) -> Settings:
    """Return the settings for a bitext of so many pairs and subwords."""
    size = [name for name, (least, _) in _SIZES.items() if pairs >= least][-1]
    batch, usual = Defaults().sizes[size].tokens_per_update, Defaults().sizes[size].max_updates
    updates = int(round(min(max(_SIZES[size][1] * tokens / batch, usual / 3), 3 * usual), -2))
    models: Settings = {
        name + "_r2l" * (side == "r2l"): {"arch": f"rsl_{family}_{size}", "direction": side}
        for name, family in _FAMILIES.items()
        for side in ("l2r", "r2l")
    }
    if size == "micro":  # The likeliest student. R-Drop is not measured at any other size.
        longer = int(round(updates * _R_DROP_LENGTH, -2))
        training = {"consistency": True, "max_updates": longer, "dropout": _R_DROP_DROPOUT}
        models["dynamicconv"]["training"] = training
    scripts = set(map(has_many_characters, languages))
    return {
        "models": models,
        "text": {"subwords": "sentencepiece", "joint": len(scripts) == 1},
        "training": {"max_updates": updates},
        "rounds": {"count": 1, "students": "best"},
        "methods": ["rsl", "continued", "self_training"],
    } | ({"reverse_model": {"arch": f"rsl_dynamicconv_{size}"}} if reverse else {})


def for_tuning(folder: Path, tokens: float, monolingual: bool) -> Settings:
    """Return the settings that tune a model folder on a bitext of so many subwords."""
    model = validate(Model, {"from": folder.resolve()}, Path(), "--from")
    family, size = Architecture.parse(model.arch)
    of_size = Defaults().sizes[size]
    batch, rate, usual = of_size.tokens_per_update, of_size.learning_rate, of_size.max_updates
    updates = int(round(min(max(_TUNING_EPOCHS * tokens / batch, _FEWEST_UPDATES), usual), -1))
    training = {"max_updates": updates, "learning_rate": float(f"{rate * _TUNING_RATE:.2g}")}
    return {
        "models": {family.removeprefix("rsl_"): {"from": folder.resolve()}},
        "rounds": {"count": 1, "training": training},
        "methods": {"tuned": {"kind": "continued", "closing_share": 0}}
        | ({"self_training": {}} if monolingual else {}),
    }
