"""Refuse flags that cannot act in translation.

Upstream fault: fairseq accepts the flags of all its tasks, and then ignores them or fails midway.
"""

from typing import Any

_ITERATIVE = "It belongs to fairseq's non-autoregressive models."
# Each row is a section of fairseq's config, a setting, its value when not in use, and the reason.
Table = tuple[tuple[str, str, Any, str], ...]
TRAINING: Table = (
    ("dataset", "num_shards", 1, "It is for fairseq-generate. Use --distributed-world-size."),
    ("dataset", "shard_id", 0, "It is for fairseq-generate. Use --distributed-rank."),
)
DECODING: Table = (
    ("common", "bf16", False, "It means a TPU. Set search_bf16 in --model-overrides."),
    ("common", "amp", False, "It is for training. Use --fp16."),
    ("generation", "replace_unk", None, "fairseq fails on the first <unk>. Use --unkpen."),
    ("generation", "retain_dropout_modules", None, "--retain-dropout keeps all dropout on."),
    ("generation", "no_early_stop", False, "fairseq no longer reads it."),
    ("generation", "print_step", False, _ITERATIVE),
    ("generation", "retain_iter_history", False, _ITERATIVE),
    ("generation", "decoding_format", None, _ITERATIVE),
    ("generation", "iter_decode_eos_penalty", 0, _ITERATIVE),
    ("generation", "iter_decode_max_iter", 10, _ITERATIVE),
    ("generation", "iter_decode_force_max_iter", False, _ITERATIVE),
    ("generation", "iter_decode_with_beam", 1, _ITERATIVE),
    ("generation", "iter_decode_with_external_reranker", False, _ITERATIVE),
    ("generation", "eos_token", None, "The translation task always ends with </s>."),
)


def refuse_decoding_flags(cfg: Any) -> None:
    """Raise a `ValueError` for a flag of `DECODING`, or for one that lacks the flag it needs."""
    refuse_flags(cfg, DECODING)
    search = cfg.generation
    if search.lm_weight and not search.lm_path:
        raise ValueError("--lm-weight needs --lm-path.")
    if search.nbest > search.beam:
        raise ValueError(f"--nbest {search.nbest} needs a --beam of at least that size.")


def refuse_flags(cfg: Any, table: Table) -> None:
    """Raise a `ValueError`, with the reason, if fairseq's config `cfg` sets a flag of `table`."""
    for section, name, unused, reason in table:
        if getattr(getattr(cfg, section, None), name, unused) != unused:
            raise ValueError(f"--{name.replace('_', '-')} cannot be used here. {reason}")
