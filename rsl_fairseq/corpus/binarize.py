"""Raw text into the splits that fairseq reads."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from rsl_fairseq.corpus.indexed import indexed_writer
from rsl_fairseq.corpus.text_pipeline import TextPipeline
from rsl_fairseq.errors import UserError
from rsl_fairseq.storage import write_json


def split_prefix(folder: Path, split: str, source: str, target: str, language: str) -> Path:
    return folder / f"{split}.{source}-{target}.{language}"


def binarize(
    folder: Path, split: str, rows: Iterable[Sequence[str]], sides: int, max_length: int
) -> Counter[str]:
    """Write sources (`sides` = 1) or pairs (2), and count what is left out in `SPLIT.json`."""
    text = TextPipeline(folder)
    languages = text.settings.source, text.settings.target
    codecs = (text.source, text.target)[:sides]
    counts = Counter(kept=0, empty=0, too_long=0)
    with ExitStack() as stack:
        writers = [
            stack.enter_context(
                indexed_writer(
                    split_prefix(folder, split, *languages, language), len(codec.dictionary.symbols)
                )
            )
            for language, codec in zip(languages, codecs, strict=False)
        ]
        for row in rows:
            encoded = [codec.encode(line) for codec, line in zip(codecs, row, strict=False)]
            lengths = [len(ids) - 1 for ids in encoded]
            fate = "empty" if 0 in lengths else "too_long" if max(lengths) > max_length else "kept"
            counts[fate] += 1
            if fate == "kept":
                for append, ids in zip(writers, encoded, strict=True):
                    append(ids)
        if not counts["kept"]:
            raise UserError(
                f"Nothing is left of the {split} data: {counts['empty']:,} lines are empty, and"
                f" {counts['too_long']:,} have over {max_length} subwords (text.max_length)."
            )
    write_json(folder / f"{split}.json", dict(counts))
    return counts
