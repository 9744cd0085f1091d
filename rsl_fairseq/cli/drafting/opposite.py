"""The data of a finished run, turned round for the opposite direction."""

from pathlib import Path
from typing import Any, NamedTuple

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.sets import read_set
from rsl_fairseq.inference.model_folder import is_model_folder
from rsl_fairseq.text.text_pipeline import TextSettings


class OppositeData(NamedTuple):
    languages: tuple[str, str]
    pairs: dict[str, dict[str, Any]]  # a config's entries for `train`, `dev` and perhaps `test`
    mono: dict[str, list[Path]]
    reverse_model: Path | None  # the run's own best model, which is now the reverse one


def opposite_data(reverse: Path) -> OppositeData:
    """Return the cleaned text of the run whose reverse model is the folder `reverse`."""
    run = reverse.resolve().parent
    if reverse.resolve() != run / layout.REVERSE or not (run / layout.CONFIG).is_file():
        raise UserError(
            "--from needs the files of a bitext to tune on. Only RUN/reverse needs none."
        )
    text = TextSettings.load(run / layout.DATA).reversed()
    source, target = (run / layout.raw_file(f"train.{x}") for x in (text.source, text.target))
    pairs: dict[str, dict[str, Any]] = {"train": {"source": source, "target": target}}
    names = sorted(path.stem for path in (run / layout.evaluation_file("dev")).parent.glob("*.tsv"))
    tests = [name for name in names if name != "dev" and len(read_set(name, run)[0]) > 1]
    for key, name in [("dev", "dev"), *(("test", name) for name in tests[:1])]:
        pairs[key] = {"file": run / layout.evaluation_file(name), "format": "tsv"}
        pairs[key]["columns"] = ["2", "1"]
    files = {
        "mono_source": run / layout.TEXT / f"mono_target.{text.source}",
        "mono_target": run / layout.TEXT / f"mono_source.{text.target}",
    }
    mono = {key: [x] if x.is_file() and x.stat().st_size else [] for key, x in files.items()}
    best = run / layout.BEST
    return OppositeData(
        (text.source, text.target), pairs, mono, best if is_model_folder(best) else None
    )
