"""The generator that fairseq's commands get for our models."""

import logging
from collections.abc import Sequence
from dataclasses import fields
from functools import cached_property
from typing import Any

import torch
from fairseq.data.data_utils import collate_tokens
from torch import Tensor

from rsl_fairseq.compat.diverse_search import sample_for
from rsl_fairseq.compat.length_limit import generate_by_length
from rsl_fairseq.compat.ngram_blocking import repair_ngram_blocking
from rsl_fairseq.models.search.beam_search import Search, SearchOptions
from rsl_fairseq.models.search.reading_order import to_reading_order
from rsl_fairseq.text.lengths import minimum_length
from rsl_fairseq.text.loops import LoopRule

logger = logging.getLogger(__name__)

# The generation flags that only fairseq's generator has, with their values when not in use.
_UNUSED = {
    "constraints": None,
    "diverse_beam_groups": -1,
    "diversity_rate": -1,
    "match_source_len": False,
    "no_repeat_ngram_size": 0,
    "prefix_allowed_tokens_fn": None,
    "print_alignment": None,
}


class GeneratorFactory:
    """Replaces one task's `build_generator` with one that returns our `Generator`."""

    def __init__(self, task: Any) -> None:
        self._build_stock = task.build_generator
        self._source_dictionary, self._dictionary = task.source_dictionary, task.target_dictionary
        self.per_sentence_length_limit, self.min_length_ratio = False, 0.0
        self.allow_loops = False

    @classmethod
    def install(cls, task: Any) -> "GeneratorFactory":
        """Replace `task.build_generator`, unless that is done already, and return the factory."""
        if not isinstance(task.build_generator, cls):
            task.build_generator = cls(task)
        return task.build_generator

    @cached_property
    def _loop_rule(self) -> LoopRule:
        return LoopRule(self._source_dictionary.symbols, self._dictionary.symbols)

    def __call__(self, models: Sequence[Any], args: Any, *more: Any, **options: Any) -> Any:
        directions = {getattr(model, "direction", "l2r") for model in models}
        if len(directions) > 1:
            raise ValueError(
                "An ensemble cannot mix left-to-right and right-to-left models, since they write"
                " different words at each step. Give --path models of one direction."
            )
        stock = self._build_stock(models, args, *more, **options)
        if getattr(args, "score_reference", False):
            return stock  # It calls `forward`, which is in reading order already.
        repair_ngram_blocking(stock)
        right_to_left = directions == {"r2l"}
        if right_to_left:
            for name in ("prefix_size", "constraints", "lm_path"):
                if getattr(args, name, None):
                    raise _left_to_right_only(name)
        search, ratio = None, getattr(args, "min_length_ratio", self.min_length_ratio)
        if _search_can_serve(models, args) and not more and not _customised(options):
            names = (field.name for field in fields(SearchOptions))
            given = {name: getattr(args, name) for name in names if hasattr(args, name)}
            given["min_length_ratio"] = ratio
            loop_rule = None if getattr(args, "allow_loops", self.allow_loops) else self._loop_rule
            search = Search(models, self._dictionary, SearchOptions(**given), loop_rule)
        longest = min(model.max_positions()[0] for model in models)
        per_sentence = getattr(args, "per_sentence_length_limit", self.per_sentence_length_limit)
        return Generator(stock, search, right_to_left, longest, per_sentence or ratio > 0, ratio)


class Generator:
    """Decodes with our search or with fairseq's, and answers every line, in reading order."""

    def __init__(
        self,
        stock: Any,
        search: Search | None,
        right_to_left: bool,
        longest_source: int,
        per_sentence_length_limit: bool,
        min_length_ratio: float,
    ) -> None:
        self.stock, self.search = stock, search
        self.per_sentence_length_limit = per_sentence_length_limit
        self.min_length_ratio = min_length_ratio
        self.right_to_left, self.longest_source = right_to_left, longest_source

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "stock"), name)

    def generate(
        self, models: Sequence[Any], sample: dict[str, Any], **options: Any
    ) -> list[list[dict[str, Any]]]:
        """Return each source's hypotheses, best first, in the form of fairseq's generator."""
        if self.right_to_left and options.get("prefix_tokens") is not None:
            raise _left_to_right_only("prefix_size")
        constrained = getattr(getattr(self.stock, "search", None), "supports_constraints", False)
        if constrained and options.get("constraints") is None:
            raise ValueError(
                "--constraints needs fairseq-interactive, which reads them from input."
            )
        if sample["net_input"]["src_tokens"].size(1) > self.longest_source:
            sample = sample | {"net_input": self._truncate(sample["net_input"]["src_tokens"])}
        source = sample["net_input"]["src_tokens"]
        lengths = source.ne(self.pad).sum(1).tolist()
        if self.search is not None and all(value is None for value in options.values()):
            padded = [source.size(1)] * len(source)
            results = self.search.generate(
                source, lengths if self.per_sentence_length_limit else padded
            )
        elif self.per_sentence_length_limit:
            results = generate_by_length(
                self.stock, models, sample_for(self.stock, sample), options, self._minimum_length
            )
        else:
            results = self.stock.generate(models, sample_for(self.stock, sample), **options)
        if self.right_to_left:
            results = [[to_reading_order(each) for each in row] for row in results]
        return [
            row if length > 1 else [self._empty_hypothesis() for _ in row]
            for row, length in zip(results, lengths, strict=True)
        ]

    def _minimum_length(self, source_length: int, max_len: int) -> int:
        return minimum_length(source_length, self.min_length_ratio, self.stock.min_len, max_len)

    def _truncate(self, source: Tensor) -> dict[str, Tensor]:
        limit = self.longest_source
        rows = [row[row != self.pad] for row in source]
        if cut := sum(len(row) > limit for row in rows):
            logger.warning("Only the first %d subwords of %d lines are translated.", limit - 1, cut)
        rows = [torch.cat([row[:-1][: limit - 1], row[-1:]]) for row in rows]
        source = collate_tokens(rows, self.pad, left_pad=True)
        return {"src_tokens": source, "src_lengths": source.ne(self.pad).sum(1)}

    def _empty_hypothesis(self) -> dict[str, Any]:
        return {
            "tokens": torch.tensor([self.eos]),
            "score": torch.tensor(0.0),
            "positional_scores": torch.zeros(1),
            "attention": torch.empty(0),
            "alignment": [],
        }


def _search_can_serve(models: Sequence[Any], args: Any) -> bool:
    ours = all(
        hasattr(model.decoder, "start") and str(model.cfg.search) == "fast" for model in models
    )
    return ours and all(getattr(args, name, off) == off for name, off in _UNUSED.items())


def _customised(options: dict[str, Any]) -> bool:
    """Whether the caller gave its own generator class, callback or language model."""
    given = options | (options.get("extra_gen_cls_kwargs") or {})
    harmless = ("extra_gen_cls_kwargs", "lm_weight")
    return any(value is not None for name, value in given.items() if name not in harmless)


def _left_to_right_only(option: str) -> ValueError:
    return ValueError(
        f"--{option.replace('_', '-')} cannot work with a right-to-left model, which writes the"
        " end of the sentence first. Use a left-to-right model."
    )
