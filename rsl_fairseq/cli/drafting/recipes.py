"""The experiment files that come with the package."""

from pathlib import Path
from typing import Any

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.config_file import Config
from rsl_fairseq.experiment.config.loading import read_yaml, validate

_PACKAGE = Path(__file__).parents[2]
# A wheel has the checkout's configs/ inside the package.
FOLDER = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
# A user's own recipe need not name languages or data, since `rsl init` supplies them.
_ANY_DATA = {
    "languages": {"source": "x", "target": "y"},
    "data": dict.fromkeys(("train", "dev", "mono_target"), "any"),
}


def names() -> list[str]:
    """Return the names of the shipped recipes, such as `rsl/wmt14_en_de`."""
    paths = (path.relative_to(FOLDER) for path in sorted(FOLDER.rglob("*.yaml")))
    return [str(path.with_suffix("")) for path in paths if path.parts[0] != "machines"]


def read(recipe: str, out: Path) -> dict[str, Any]:
    """Return the settings of a shipped recipe, or of the user's YAML file of that name.

    A shipped recipe's `../data` becomes `data` beside `out`. A file keeps its own paths.
    """
    if recipe in names():
        path = FOLDER / f"{recipe}.yaml"
        folder = out.absolute().parent / "configs" / Path(recipe).parent
        return validate(Config, read_yaml(path), folder, str(path)).given()
    if not Path(recipe).is_file():
        raise UserError(f"{recipe} is no file, and none of the recipes: {', '.join(names())}.")
    if not isinstance(content := read_yaml(Path(recipe)), dict):
        raise UserError(f"{recipe} is not a config.")
    settings = validate(Config, _ANY_DATA | content, Path(recipe).parent, recipe).given()
    return {key: value for key, value in settings.items() if key in content}
