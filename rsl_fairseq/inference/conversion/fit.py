"""Whether a stock fairseq checkpoint belongs with the languages and the vocabulary it is given.

Such a checkpoint records nothing of its dictionaries but their sizes, and often no languages. With
wrong ones it loads without complaint, and translates nonsense. So its behaviour is tested too.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from rsl_fairseq.errors import UserError
from rsl_fairseq.inference.checkpoints import read_checkpoint
from rsl_fairseq.inference.conversion.importing import convert
from rsl_fairseq.inference.loading import load_task
from rsl_fairseq.text.dictionary import PAD, UNK
from rsl_fairseq.text.language.codes import primary
from rsl_fairseq.text.parallel import chunks
from rsl_fairseq.text.subwords import SUBWORDS
from rsl_fairseq.text.text_pipeline import TextPipeline, TextSettings, language_files
from rsl_fairseq.training.data.collater import Row, collate

PAIRS = 100  # are enough for the test
_MIN_SPELLED = 0.9  # of a dictionary's words, which its subword model must leave in one piece
_MOST_UNKNOWN = 0.1  # of the subwords of the pairs
# In nats for each token. A Multi30k model gains 0.4 from its source on news text, and 2.8 on its
# own kind. With another dictionary it gains under 0.1, and its loss is over its entropy by 1.4.
_MIN_GAIN = 0.2
_MOST_SURPRISE = 1.0


def check_fit(checkpoint: Path, text_folder: Path, pairs: Sequence[Sequence[str]]) -> None:
    """Raise a `UserError` unless `checkpoint` translates with the text pipeline in `text_folder`.

    `pairs` are some raw sources with their translations, such as the start of the dev set.
    """
    text = TextPipeline(text_folder)
    _check_languages(checkpoint, text.settings)
    model, _ = convert(checkpoint, load_task(text_folder))
    encoded = [(text.source.encode(pair[0]), text.target.encode(pair[1])) for pair in pairs[:PAIRS]]
    _check_subwords(text, encoded)
    longest = min(250, *model.max_positions())
    usable = [pair for pair in encoded if all(1 < len(ids) <= longest for ids in pair)]
    if len(usable) > 1:
        _check_predictions(checkpoint, model, sorted(usable, key=lambda pair: len(pair[0])))


def _check_languages(checkpoint: Path, settings: TextSettings) -> None:
    state = read_checkpoint(checkpoint)
    task = state.get("args") or (state.get("cfg") or {}).get("task") or {}
    task = task if isinstance(task, dict) else vars(task)
    trained = [str(task.get(f"{side}_lang")) for side in ("source", "target")]
    source, target = primary(settings.source), primary(settings.target)
    if source != target and (primary(trained[0]) == target or primary(trained[1]) == source):
        raise UserError(
            f"{checkpoint} translates from {trained[0]} to {trained[1]}, but the experiment is from"
            f" {settings.source} to {settings.target}. Give a model of that direction."
        )


def _check_subwords(text: TextPipeline, encoded: Sequence[Sequence[list[int]]]) -> None:
    """A joint dictionary may hold the symbols of two subword models, so either may make one."""
    settings, codecs = text.settings, (text.source, text.target)
    languages = settings.source, settings.target
    models = [
        SUBWORDS[settings.subwords](language_files(text.folder, x)[1], codec.dictionary.symbols)
        for x, codec in zip(languages, codecs, strict=True)
    ]
    mark = "▁" if settings.subwords == "sentencepiece" else ""
    for at, (side, codec) in enumerate(zip(("source", "target"), codecs, strict=True)):
        symbols = (x for x in codec.dictionary.symbols if x.startswith(mark))
        words = [word for x in symbols if (word := x.removeprefix(mark)).isalpha()]
        words = [word for word in words if len(word) > 1]
        spelled = sum(any(x.split(word) == [mark + word] for x in models) for word in words)
        ids = [token for pair in encoded for token in pair[at]]
        if spelled < _MIN_SPELLED * len(words) or ids.count(UNK) > _MOST_UNKNOWN * len(ids):
            raise UserError(
                f"text.existing: {side}_subwords and {side}_dictionary are not of one model, or not"
                f" for this language. The subwords make {spelled:,} of the dictionary's"
                f" {len(words):,} words, and {ids.count(UNK):,} of {len(ids):,} subwords of dev are"
                " unknown. Give the files that the checkpoint was trained with."
            )


def _check_predictions(checkpoint: Path, model: Any, pairs: Sequence[Sequence[list[int]]]) -> None:
    """Refuse a model that does worse than a guess, or is sure and wrong whatever its source.

    One that is only weak passes, since it is as unsure as it is wrong.
    """
    sources, targets = ([pair[side] for pair in pairs] for side in (0, 1))
    loss, entropy = _loss_and_entropy(model, sources, targets)
    unrelated, _ = _loss_and_entropy(model, sources[1:] + sources[:1], targets)
    guess = math.log(len(model.decoder.dictionary))
    deaf = unrelated - loss < _MIN_GAIN and loss - entropy > _MOST_SURPRISE
    if deaf or not loss < guess:
        raise UserError(
            f"{checkpoint} does not translate the dev set. Its loss is {loss:.1f} nats a subword,"
            f" beside {unrelated:.1f} with the wrong sources and {guess:.1f} for a blind guess."
            " Check that it is for this direction, and that text.existing names the dictionaries"
            " and subwords that it was trained with."
        )


@torch.no_grad()
def _loss_and_entropy(
    model: Any, sources: Sequence[list[int]], targets: Sequence[list[int]]
) -> tuple[float, float]:
    """Of the model's predictions for `targets`, in nats for each token."""
    loss = entropy = 0.0
    for pairs in chunks(zip(sources, targets, strict=True), 4):
        batch = collate([Row(0, torch.tensor(x), torch.tensor(y)) for x, y in pairs], PAD)
        real = batch["target"] != PAD
        log_probs = model(**batch["net_input"])[0][real].log_softmax(1)
        loss -= float(log_probs.gather(1, batch["target"][real][:, None]).sum())
        entropy -= float((log_probs.exp() * log_probs).sum())
    tokens = sum(map(len, targets))
    return loss / tokens, entropy / tokens
