"""Where things are in a run folder. All paths are relative to it, so that it can be moved."""

from pathlib import Path

DATA = Path("data")
LOGS = Path("logs")
BEST = Path("best")
CONFIG = Path("config.yaml")
ENVIRONMENT = Path("environment.json")
RESULTS = Path("results.json")
STATE = Path(".rsl")
PLAN = STATE / "plan.json"
UNLABELLED = "unlabelled"

# Inside a model's folder.
MODEL = "model.pt"
LENGTH_PENALTY = "length_penalty.txt"
DECODING = "decoding.json"


def round_folder(method: str, number: int) -> Path:
    return Path(method) if method == "base" else Path(method, f"round_{number}")


def evaluation_file(name: str, side: str) -> Path:
    """`side` is source or target."""
    return DATA / "sets" / f"{name}.{side}.txt"


def translation_file(model: Path, name: str) -> Path:
    return model / "translations" / f"{name}.txt"


def log_file(step: str) -> Path:
    return LOGS / f"{step}.log"


def score_part(folder: Path, scorer: str, shard: int) -> Path:
    return folder / f"by_{scorer}" / f"shard_{shard}.npy"


def unlabelled_prefix(source: str, target: str) -> Path:
    return DATA / f"{UNLABELLED}.{source}-{target}.{source}"
