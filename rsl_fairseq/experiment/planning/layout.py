"""Where things are in a run folder. All paths are relative to it, so that it can be moved."""

from pathlib import Path

DATA = Path("data")
TEXT = DATA / "text"
LOGS = Path("logs")
EVENTS = LOGS / "events.log"
BEST = Path("best")
REVERSE = Path("reverse")
REVERSE_MODEL_STEPS = {f"{REVERSE}/{name}" for name in ("train", "import", "calibrate")}
TEACHERS = Path("teachers")  # ensembles, and models that are tuned before they first teach
OUTSIDE = Path("outside")  # the output of `evaluation.systems`
OUTSIDE_TEACHERS = Path("outside_teachers")
LENGTH_RATIO, REVERSE_LENGTH_RATIO = DATA / "length_ratio.txt", DATA / "length_ratio.reverse.txt"
LENGTH_RATIOS = LENGTH_RATIO, REVERSE_LENGTH_RATIO
SCORERS = DATA / "scorers"  # the scores of scorers that are no model
CORPUS_WEIGHTS = DATA / "corpus_weights.txt"
CONFIG = Path("config.yaml")
ENVIRONMENT = Path("environment.json")
RESULTS = Path("results.json")
REPORT = Path("report.html")
STATE = Path(".rsl")
PLAN = STATE / "plan.json"
DEFAULTS = STATE / "defaults.json"  # those that the run began with
RETRAINING = STATE / "retraining.json"  # the steps that `--retrain` has allowed
UNLABELLED = "unlabelled"

# Inside a model's folder.
MODEL = "model.pt"
LENGTH_PENALTY = "length_penalty.txt"
MIN_LENGTH_RATIO = "min_length_ratio.txt"
DEV_SCORE = "dev.json"
FAULT = "fault.txt"  # empty, or why the model may neither teach nor be kept
ARCHITECTURE = "architecture.txt"
TRAINING_LOG = "train.log"  # in each of its checkpoint folders


def round_folder(method: str, number: int) -> Path:
    """Return the folder of one round's models. The base models are the method `base`."""
    return Path(method) if method == "base" else Path(method, f"round_{number}")


def model_name(name: str, seed: int | None, first_seed: int) -> str:
    """Return the name of a student's folder. The first of `seeds` has the model's plain name."""
    return name if seed in (None, first_seed) else f"{name}.seed_{seed}"


def evaluation_file(name: str) -> Path:
    """Return the copy of a dev or test set: on each line a source, then its references, by tabs."""
    return DATA / "sets" / f"{name}.tsv"


def translation_file(model: Path, name: str) -> Path:
    """Return where a model folder has its translation of a dev or test set."""
    return model / "translations" / f"{name}.txt"


def log_file(step: str) -> Path:
    """Return the log of the step with this name."""
    return LOGS / f"{step}.log"


def shard_file(split: str, index: int) -> Path:
    """Return one shard of the sources that teachers translate."""
    return DATA / "shards" / f"{split}_{index}.jsonl.gz"


def raw_file(split: str) -> Path:
    """Return the text of `unlabelled` or `mono_target`, line for line with its binarized form."""
    return DATA / f"{split}.txt"


def split_prefix(split: str, pair: tuple[str, str], language: str) -> Path:
    """Return one side of a binarized split, named as fairseq names it, without its suffix."""
    return DATA / f"{split}.{pair[0]}-{pair[1]}.{language}"


def related_name(pair: tuple[str, str]) -> str:
    """Return the name of a related pair's text, as `train` is that of the bitext."""
    return f"related.{pair[0]}-{pair[1]}"


def indexed_files(prefix: Path) -> list[str]:
    """Return the two files of binarized text at `prefix`."""
    return [f"{prefix}.bin", f"{prefix}.idx"]


def counts_file(prefix: Path) -> Path:
    """Return the file that counts what was kept and what was left out in making `prefix`."""
    return Path(f"{prefix}.counts.json")
