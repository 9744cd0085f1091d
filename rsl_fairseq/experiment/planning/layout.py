"""Where things are in a run folder. All paths are relative to it, so that it can be moved."""

from pathlib import Path

DATA = Path("data")
TEXT = DATA / "text"
LOGS = Path("logs")
EVENTS = LOGS / "events.log"
BEST = Path("best")
REVERSE = Path("reverse")
CONFIG = Path("config.yaml")
ENVIRONMENT = Path("environment.json")
RESULTS = Path("results.json")
REPORT = Path("report.html")
STATE = Path(".rsl")
PLAN = STATE / "plan.json"
UNLABELLED = "unlabelled"

# Inside a model's folder.
MODEL = "model.pt"
LENGTH_PENALTY = "length_penalty.txt"
DEV_SCORE = "dev.json"
ARCHITECTURE = "architecture.txt"
TRAINING_LOG = "train.log"  # in each of its checkpoint folders


def round_folder(method: str, number: int) -> Path:
    return Path(method) if method == "base" else Path(method, f"round_{number}")


def evaluation_file(name: str) -> Path:
    """Each line holds a source and its references, with tabs between them."""
    return DATA / "sets" / f"{name}.tsv"


def translation_file(model: Path, name: str) -> Path:
    return model / "translations" / f"{name}.txt"


def log_file(step: str) -> Path:
    return LOGS / f"{step}.log"


def score_part(folder: Path, scorer: str, shard: int) -> Path:
    return folder / f"by_{scorer}" / f"shard_{shard}.npy"


def split_prefix(split: str, pair: tuple[str, str], language: str) -> Path:
    return DATA / f"{split}.{pair[0]}-{pair[1]}.{language}"


def indexed_files(prefix: Path) -> list[str]:
    return [f"{prefix}.bin", f"{prefix}.idx"]


def counts_file(prefix: Path) -> Path:
    """What was kept and what was left out in making `prefix`."""
    return Path(f"{prefix}.counts.json")
