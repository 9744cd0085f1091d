"""The kinds of method, each as a row of data."""

from typing import Any, Literal, NamedTuple


class Kind(NamedTuple):
    # Whose translations a student gets: nobody's, its own, everyone's, or its direction's models'.
    teachers: Literal["none", "own", "all", "direction"]
    selector: str  # unless the config names another
    # On pseudo-labels: cross-entropy, with Eq. 4 if `own_outputs` says so; or ML-NMT's.
    loss: Literal["likelihood", "distillation"]
    controls: tuple[str, ...]  # the kinds that it must beat, besides those of its augmentations
    settings: dict[str, Any] = {}  # the config keys that define it


_BT = {"training": {"back_translation": {"enabled": True}}}
_CONSISTENCY = {"training": {"consistency": {"enabled": True}}}
_PAPER = {
    "closing_share": 0,
    "real_per_pseudo": 1,
    "length_penalty": 0.6,
    "selector": "random",
    "own_outputs": "reverse_kl",
    "reverse_kl": {"form": "tokens"},
}
_LONGER, _USUAL = ("continued",), ("continued", "self_training")

KINDS = {
    "rsl": Kind("all", "consensus", "likelihood", _USUAL),
    "rsl_paper": Kind("all", "random", "likelihood", _USUAL, _PAPER),
    "continued": Kind("none", "random", "likelihood", ()),
    "self_training": Kind("own", "random", "likelihood", _LONGER),
    "consistency": Kind("none", "random", "likelihood", _LONGER, _CONSISTENCY),
    "back_translation": Kind("none", "random", "likelihood", _LONGER, _BT),
    "bt_self_training": Kind("own", "random", "likelihood", _LONGER, _BT),
    "bt_rsl": Kind("all", "consensus", "likelihood", _LONGER, _BT),
    "ml_nmt": Kind("direction", "random", "distillation", _USUAL),
}
