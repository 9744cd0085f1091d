"""Translating into another language and back."""

from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random

import torch

from rsl_fairseq.errors import UserError
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.inference.model_folder import DecodingSettings, is_model_folder
from rsl_fairseq.inference.text_search import TextSearch
from rsl_fairseq.labels.seq2seq import Seq2Seq

Leg = Callable[[Sequence[str], int], list[list[str]]]
"""Takes lines and a count, and gives up to that many translations of each."""
_TOP_K = 10  # Unrestricted samples of a small model are rarely paraphrases.


class RoundTrip:
    """Paraphrases lines by translating them into another language and back.

    The way out is by beam search. The way back gives the best few hypotheses, or samples.
    """

    def __init__(
        self, forward: str, backward: str, language: str, sampling: bool, hardware: Hardware
    ) -> None:
        self._forward = open_leg(forward, False, hardware, source=language)
        self._backward = open_leg(backward, sampling, hardware, target=language)

    def __call__(self, lines: Sequence[str], count: int, draws: Random) -> list[list[str]]:
        torch.manual_seed(draws.getrandbits(63))
        rows = self._backward([row[0] for row in self._forward(lines, 1)], count)
        return [row + [""] * (count - len(row)) for row in rows]


def open_leg(name: str, sampling: bool, hardware: Hardware, **languages: str) -> Leg:
    """Load a model folder or a Hugging Face model as one direction of a round trip.

    `languages` gives the `source` or the `target` that a model folder must have.
    """
    if not is_model_folder(Path(name)):
        return _pretrained_leg(name, sampling, hardware)
    settings = DecodingSettings.load(Path(name))
    search = TextSearch(Path(name), settings, hardware)
    for side, language in languages.items():
        if (found := getattr(search.text.settings, side)) != language:
            raise UserError(f"The {side} language of {name} is {found}, but must be {language}.")

    def translate(lines: Sequence[str], count: int) -> list[list[str]]:
        beam = count if sampling else max(count, settings.beam)
        rows = search.ranked(lines, top_k=_TOP_K if sampling else None, beam=beam)
        return [[each.text for each in row[:count]] for row in rows]

    return translate


def _pretrained_leg(name: str, sampling: bool, hardware: Hardware) -> Leg:
    model = Seq2Seq(name, hardware)

    def translate(lines: Sequence[str], count: int) -> list[list[str]]:
        if sampling:
            return model.translate(lines, count, do_sample=True, top_k=_TOP_K, num_beams=1)
        return model.translate(lines, count, do_sample=False, num_beams=max(count, 5))

    return translate
