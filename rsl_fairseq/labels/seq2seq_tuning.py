"""Tuning a Hugging Face model on the bitext, with transformers' own trainer."""

import json
import math
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from transformers import (
    DataCollatorForSeq2Seq,
    EarlyStoppingCallback,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
)

from rsl_fairseq.errors import UserError
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.labels.seq2seq import MAX_LENGTH, Seq2Seq
from rsl_fairseq.storage import checksum, published, write_json

Pairs = Sequence[Sequence[str]]
_PAIRS_PER_UPDATE, _EPOCHS, _MOST_UPDATES = 32, 4, 20_000
_CHECKS, _PATIENCE = 10, 3  # of the loss on dev, each of which is also a checkpoint
_T5_RATE, _RATE = 1e-3, 1e-4  # T5's weights are about ten times as large as the others'.


def tune(
    model: Seq2Seq,
    bitext: Pairs,
    dev: Pairs,
    hardware: Hardware,
    max_updates: int | None,
    learning_rate: float | None,
    checkpoints: Path,
    summary: Path,
) -> None:
    """Train `model`, or resume from `checkpoints`, and write its best version on dev.

    That goes into the folder of `summary`, a JSON file with its loss and its files' checksums.
    """
    model.add_characters(char for pair in bitext for line in pair for char in line)
    examples = _examples(model, bitext, "the bitext")
    usual = min(math.ceil(_EPOCHS * len(examples) / _PAIRS_PER_UPDATE), _MOST_UPDATES)
    updates = max_updates or usual
    interval, is_t5 = math.ceil(updates / _CHECKS), "t5" in model.model.config.model_type
    arguments = Seq2SeqTrainingArguments(
        str(checkpoints),
        max_steps=updates,
        warmup_steps=updates // 20,
        learning_rate=learning_rate or (_T5_RATE if is_t5 else _RATE),
        per_device_train_batch_size=_PAIRS_PER_UPDATE,
        per_device_eval_batch_size=_PAIRS_PER_UPDATE // 2,
        auto_find_batch_size=True,
        train_sampling_strategy="group_by_length",
        eval_strategy="steps",
        eval_steps=interval,
        save_steps=interval,
        logging_steps=interval,
        save_total_limit=2,
        load_best_model_at_end=True,
        metric_for_best_model="loss",
        restore_callback_states_from_checkpoint=True,
        use_cpu=hardware.device == "cpu",
        fp16=hardware.precision == "fp16" and not is_t5,
        bf16=hardware.precision == "bf16",
        dataloader_pin_memory=False,
        disable_tqdm=True,
        report_to="none",
    )
    trainer = Seq2SeqTrainer(
        model.model,
        arguments,
        DataCollatorForSeq2Seq(model.tokenizer, model.model),
        examples,
        sorted(_examples(model, dev, "dev"), key=lambda each: len(each["labels"])),
        callbacks=[EarlyStoppingCallback(_PATIENCE)],
    )
    trainer.train(resume_from_checkpoint=_newest_whole(checkpoints))
    loss = trainer.state.best_metric
    if loss is None or not math.isfinite(loss):
        raise UserError("The teacher has diverged in tuning. Lower its `tune.learning_rate`.")
    with published(summary.parent) as draft:
        model.save(draft)
        files = {path.name: checksum(path) for path in sorted(draft.iterdir())}
        found = {"updates": trainer.state.best_global_step, "dev_loss": loss, "files": files}
        write_json(draft / summary.name, found)
    shutil.rmtree(checkpoints)


def _examples(model: Seq2Seq, pairs: Pairs, name: str) -> list[dict[str, Any]]:
    """Those pairs that the model can read and write whole."""
    sources, targets = (
        model.encode([x[0] for x in pairs]),
        model.encode_targets([x[1] for x in pairs]),
    )
    examples = [
        {"input_ids": source, "labels": target}
        for source, target in zip(sources, targets, strict=True)
        if max(len(source), len(target)) <= MAX_LENGTH
        and model.tokenizer.unk_token_id not in target
    ]
    if 2 * len(examples) < len(pairs):
        raise UserError(
            f"The teacher can spell only {len(examples):,} of the {len(pairs):,} pairs of {name}"
            f" in up to {MAX_LENGTH} subwords. Choose a model that knows this script."
        )
    return examples


def _newest_whole(checkpoints: Path) -> str | None:
    """The trainer writes a checkpoint's state last, and a kill can leave it out or cut it."""
    whole = {}
    for state in checkpoints.glob("checkpoint-*/trainer_state.json"):
        with suppress(ValueError):
            whole[json.loads(state.read_bytes())["global_step"]] = str(state.parent)
    return whole[max(whole)] if whole else None
