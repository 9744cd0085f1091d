"""What a user gets without this project: a stock `micro` Transformer with back-translation.

It has our vocabulary size, batch size, learning rate and schedule, and averages no checkpoints.
"""

import os
import re
import subprocess
from pathlib import Path

import sentencepiece

from benchmarks.commands import time_of_children
from rsl_fairseq.storage import write_lines
from rsl_fairseq.text.readers.lines import read_lines

_SUBWORDS, _TAG = 2000, "<back>"
_REVERSE_UPDATES, _REVERSE_SHARE = 3000, 0.15  # It gets the fewer: those, or that of the time.
_TIMED_UPDATES = 100
_SYNTHETIC_PER_REAL = 4
_SHAPE = "--{0}-layers 2 --{0}-embed-dim 128 --{0}-ffn-embed-dim 256 --{0}-attention-heads 4"
_SHAPE += " --{0}-normalize-before"
_TRAINING = (
    f"--arch transformer {_SHAPE.format('encoder')} {_SHAPE.format('decoder')}"
    " --share-all-embeddings --criterion label_smoothed_cross_entropy --label-smoothing 0.1"
    " --optimizer adam --adam-betas (0.9,0.98) --clip-norm 1 --lr 0.006"
    " --lr-scheduler polynomial_decay --max-tokens 1500 --disable-validation"
    " --no-epoch-checkpoints --save-interval 1000000 --cpu --num-workers 0"
)
_SEARCH = "--max-tokens 3000 --max-len-a 2 --max-len-b 10 --lenpen 1.4 --cpu --num-workers 0"
_SEARCH += " --required-batch-size-multiple 1"  # Otherwise stock fairseq drops lines.


def stock_translations(multi30k: Path, folder: Path, seconds: float) -> tuple[float, list[str]]:
    """Spend about so many core-seconds, from raw text on. Return those spent, and dev's output."""
    start, pipeline = time_of_children(), _Pipeline(multi30k, folder)
    english, german = pipeline.split("train.en"), pipeline.split("train.de")
    pipeline.binarize("reverse", "train", german, english)
    short, long = (pipeline.train("reverse", x * _TIMED_UPDATES, 0.2) for x in (1, 3))
    update = (long - short) / (2 * _TIMED_UPDATES)
    start += short + long  # Timing an update is no part of its budget.
    pipeline.train("reverse", min(_REVERSE_UPDATES, int(_REVERSE_SHARE * seconds / update)), 0.2)

    more = pipeline.split("more.de")
    sources = [f"{_TAG} {line}" for line in pipeline.translate("reverse", more)]
    copies = max(len(more) // (_SYNTHETIC_PER_REAL * len(german)), 1)
    pipeline.binarize("forward", "train", english * copies + sources, german * copies + more)
    left = seconds - (time_of_children() - start)
    pipeline.train("forward", max(int(left / update), _TIMED_UPDATES), 0.1)
    dev = pipeline.translate("forward", pipeline.split("val.en"))
    return time_of_children() - start, [pipeline.subwords.decode(line.split()) for line in dev]


class _Pipeline:
    """fairseq's own commands. Each model has a folder, which is also its data-bin."""

    def __init__(self, multi30k: Path, folder: Path) -> None:
        self.multi30k, self.folder = multi30k, folder
        sentencepiece.SentencePieceTrainer.train(
            input=[str(multi30k / f"train.{language}") for language in ("en", "de")],
            model_prefix=folder / "subwords",
            vocab_size=_SUBWORDS,
            model_type="bpe",
            character_coverage=1.0,
            minloglevel=2,
        )
        self.subwords = sentencepiece.SentencePieceProcessor(str(folder / "subwords.model"))
        symbols = [_TAG, *map(self.subwords.id_to_piece, range(3, _SUBWORDS))]  # after the specials
        write_lines(folder / "dict.txt", (f"{symbol} 1" for symbol in symbols))

    def split(self, name: str) -> list[str]:
        lines = list(read_lines(self.multi30k / name))
        return [" ".join(pieces) for pieces in self.subwords.encode(lines, out_type=str)]

    def binarize(self, model: str, split: str, sources: list[str], targets: list[str]) -> None:
        write_lines(self.folder / "text.x", sources)
        write_lines(self.folder / "text.y", targets)
        dictionary = "--srcdict dict.txt --tgtdict dict.txt"
        self._run(f"preprocess --{split}pref text {dictionary} --destdir {model}")

    def train(self, model: str, updates: int, dropout: float) -> float:
        """Train from new weights, and return the core-seconds."""
        (self.folder / model / "checkpoint_last.pt").unlink(missing_ok=True)
        start = time_of_children()
        self._run(
            f"train {model} {_TRAINING} --dropout {dropout} --save-dir {model}"
            f" --max-update {updates} --total-num-update {updates} --warmup-updates {updates // 8}"
        )
        return time_of_children() - start

    def translate(self, model: str, sources: list[str]) -> list[str]:
        self.binarize(model, "test", sources, sources)
        output = self._run(f"generate {model} --path {model}/checkpoint_last.pt {_SEARCH}")
        found = dict(re.findall(r"^H-(\d+)\t\S+\t(.*)$", output, re.MULTILINE))
        return [found[str(index)] for index in range(len(sources))]

    def _run(self, command: str) -> str:
        words = f"fairseq-{command} -s x -t y".split()
        # Without the second, stock fairseq reads no checkpoint under torch 2.6 and later.
        more = {"OMP_NUM_THREADS": "1", "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}
        return subprocess.check_output(words, cwd=self.folder, env=os.environ | more, text=True)
