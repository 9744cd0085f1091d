"""The flags of fairseq-train that a run decides itself, and what a config sets in their place.

In a config's `flags` such a flag would be discarded, or would win over each round's own setting.
"""

# For each key of a config, the flags that follow from it.
_KEYS = {
    "`languages`": "source-lang target-lang",
    "the model's `arch`": "arch",
    "the model's `direction`": "direction",
    "the model's `seed`": "seed",
    "the model's `from` or `checkpoint`": "finetune-from-model restore-file continue-once",
    "`training.max_updates`": "max-update total-num-update",
    "`training.tokens_per_update`, and the machine file's `train_batch_tokens`": (
        "max-tokens update-freq"
    ),
    "`training.learning_rate`": "lr",
    "`training.warmup_updates`": "warmup-updates",
    "`training.schedule`": "lr-scheduler",
    "`training.dropout`": "dropout",
    "`training.label_smoothing`": "label-smoothing",
    "`training.weight_decay`": "weight-decay",
    "`training.clip_norm`": "clip-norm",
    "`training.checkpoint_every`": "save-interval-updates",
    "`training.average`": "keep-interval-updates",
    "`training.consistency`, or a method's `kind`": "criterion",
    "`training.consistency`": (
        "ce-weight kl-weight symmetric-kl augmentation word-dropout paraphrase-data"
        " paraphrases-per-pair paraphrases-as-pairs"
    ),
    "`training.back_translation`": (
        "back-translations back-translation-tag back-translation-noise mono-target-subset"
    ),
    "`training.join_share`": "join-share",
    "`training.span_share`": "span-share",
    "`training.copy_share`": "copy-share",
    "a method's `teachers`": "teachers pseudo-data pseudo-subset agents",
    "`rounds.selector`": "teacher-logits",
    "`rounds.real_per_pseudo`": "real-per-pseudo",
    "`rounds.mono_lines`": "mono-lines",
    "`rounds.own_outputs`": "student own-outputs peer-scores peers",
    "`rounds.reverse_kl`": "reverse-kl-form reverse-kl-weight reverse-kl-clip",
    "`rounds.agent_share`": "agent-share",
    "`data.related`": "other-pairs",
    "a corpus's `weight`": "corpus-weights",
    "`data.train` and `data.dev`": "train-subset valid-subset",
    "the machine file's `gpus`": "cpu require-gpu",
    "the machine file's `gpus_per_training`": "distributed-world-size ddp-backend",
    "the machine file's `precision`": "fp16 bf16 bf16-autocast",
    "`--out` of `rsl run`": "save-dir log-file tensorboard-logdir",
}
# For each reason, the flags that no key stands for.
_FIXED = {
    "a run needs its own plugin and task": "user-dir task",
    "a run reads its progress from the log": "log-format log-interval",
    "a run resumes from its last checkpoint": (
        "no-save no-last-checkpoints no-save-optimizer-state checkpoint-suffix reset-optimizer"
        " reset-lr-scheduler reset-dataloader reset-meters"
    ),
}
_FIXED_ON_CPU = {"on a CPU the training loads its own batches": "num-workers data-buffer-size"}


def reserved_flags(on_gpu: bool) -> dict[str, str]:
    """Return a sentence of advice for each flag that a config may not pass, such as `--lr`."""
    fixed = _FIXED if on_gpu else _FIXED | _FIXED_ON_CPU
    advice = {f"Use {key}.": names for key, names in _KEYS.items()}
    advice |= {f"Leave it out: {reason}.": names for reason, names in fixed.items()}
    return {f"--{name}": text for text, names in advice.items() for name in names.split()}
