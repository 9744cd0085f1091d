"""Which flags of `fairseq-generate` can act in all of a run's searches."""

import shlex
from collections.abc import Mapping

from pydantic import BaseModel, Field, ValidationError

from rsl_fairseq.labels.teachers.model import EXTRA_LENGTH
from rsl_fairseq.shell import command, flags

# What to write instead, by the beginning of the flag's name.
_KEYS = {
    ("beam",): "decoding.beam",
    ("lenpen", "unnormalized"): "decoding.length_penalty",
    ("max-len", "match-source-len"): "decoding.max_length_ratio",
    ("min-length",): "decoding.min_length_ratio",
    ("sampling", "divers"): "rounds.pseudo_labels",
    ("nbest",): "rounds.top_k",
    ("max-tokens", "batch-size", "max-sentences"): "decode_batch_tokens in the machine file",
    ("fp16", "bf16"): "precision in the machine file",
    ("cpu",): "gpus in the machine file",
    ("num-shards", "shard"): "rounds.shard_lines",
    ("remove-bpe", "post-process", "bpe"): "text.subwords",
    ("tokenizer",): "text.target_tokenizer",
    ("sacrebleu", "scoring"): "evaluation.metric",
    ("path",): "evaluation.ensembles",
    ("seed",): "seed",
}


class _Options(BaseModel, allow_inf_nan=False):
    """With fairseq's names and defaults."""

    min_len: int = Field(1, ge=1, le=EXTRA_LENGTH)  # Any line may be that long.
    no_repeat_ngram_size: int = Field(0, ge=2, le=100)  # 1 would forbid EOS, which starts a line.
    temperature: float = Field(1.0, ge=0.01, le=100)
    unkpen: float = Field(0.0, ge=0)


def search_options(text: str) -> dict[str, float]:
    """Return the values of those flags that are not defaults, or raise a `ValueError`."""
    words = [part for word in shlex.split(text) for part in word.split("=", 1)]
    known = {f"--{name.replace('_', '-')}": name for name in _Options.model_fields}
    given = {}
    for flag, value in zip(words[::2], [*words[1::2], ""], strict=False):
        if flag not in known:
            keys = (key for starts, key in _KEYS.items() if flag.lstrip("-").startswith(starts))
            if key := next(keys, None):
                raise ValueError(f"the run sets {flag} itself; use {key}")
            raise ValueError(f"{flag} is not one that a run can apply: {', '.join(known)}")
        given[known[flag]] = value
    try:
        return _Options.model_validate(given).model_dump(exclude_defaults=True)
    except ValidationError as error:
        first = error.errors()[0]
        flag = str(first["loc"][0]).replace("_", "-")
        raise ValueError(f"--{flag}: {first['msg']}, not {first['input']!r}") from None


def search_flags(options: Mapping[str, float]) -> str:
    """Return the `decoding.flags` that give a model folder's stored options."""
    return command(*flags(**{x: y for x, y in options.items() if x in _Options.model_fields}))
