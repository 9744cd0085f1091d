"""The models and sentences that are timed."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from fairseq.data import Dictionary
from fairseq.tasks.translation import TranslationConfig, TranslationTask

from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.sets import read_set
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.inference.loading import load_model, load_task
from rsl_fairseq.models.config import ModelConfig
from rsl_fairseq.models.families import model_class
from rsl_fairseq.models.presets import apply_preset
from rsl_fairseq.text.text_pipeline import TextPipeline

# Each family, by the name that `rsl init` gives to its model from left to right.
MODELS = {
    "transformer": "rsl_transformer",
    "dynamicconv": "rsl_dynamicconv",
    "hybrid": "rsl_hybrid_rnmt",
}


@dataclass(frozen=True)
class Workbench:
    """A run that has made its first labels, and the device to measure on."""

    run: Path
    hardware: Hardware

    @property
    def text(self) -> TextPipeline:
        return TextPipeline(self.run / layout.DATA)

    def names(self, suffixes: Sequence[str] = ("",)) -> list[str]:
        """Return those of `MODELS`, with each suffix, that the run has as base models."""
        wanted = (name + suffix for name in MODELS for suffix in suffixes)
        return [name for name in wanted if (self.run / "base" / name).exists()]

    def dev(self) -> list[tuple[list[int], list[str]]]:
        """Each source's ids and its references, from the shortest on."""
        encode = self.text.source.encode
        rows = [(encode(source), references) for source, *references in read_set("dev", self.run)]
        return sorted(rows, key=lambda row: len(row[0]))

    def sources(self) -> list[list[int]]:
        return [source for source, _ in self.dev()]

    def trained(self, name: str) -> tuple[Any, Any]:
        task = load_task(self.run / layout.DATA)
        return load_model(self.run / "base" / name / layout.MODEL, task, self.hardware), task

    def untrained(self, name: str, size: str, vocabulary: int) -> tuple[Any, Any]:
        dictionary = Dictionary()
        for index in range(vocabulary - len(dictionary)):
            dictionary.add_symbol(f"w{index}")
        task, args = TranslationTask(TranslationConfig(), dictionary, dictionary), Namespace()
        apply_preset(MODELS[name], size, args)
        torch.manual_seed(0)
        model = model_class(MODELS[name]).build_model(ModelConfig(**vars(args)), task)
        return model.eval().to(self.hardware.device, self.hardware.dtype), task
