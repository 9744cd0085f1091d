"""From the task's flags and the files that they name to a `Mixture`."""

import os
import re
from collections.abc import Sequence, Sized
from typing import Any

import numpy as np
from fairseq.data import Dictionary
from fairseq.data.data_utils import load_indexed_dataset

from rsl_fairseq.text.placeholders import pair_tag
from rsl_fairseq.training.data.edit_plan import EditShares
from rsl_fairseq.training.data.mapped_array import MappedArray
from rsl_fairseq.training.data.mixture import Mixture
from rsl_fairseq.training.data.paraphrases import Paraphraser
from rsl_fairseq.training.data.parts import Edit, Pairs, PseudoPairs
from rsl_fairseq.training.data.source_edits import DropWords, NoiseWords, SwapWords
from rsl_fairseq.training.data.spans import SpanMarker, require_placeholders
from rsl_fairseq.training.data.words import WordEditor
from rsl_fairseq.training.task_config import RSLTranslationConfig, named_teachers

# A pair's part of an epoch grows with this root of its subwords (Arivazhagan et al. 2019).
_TEMPERATURE = 5


class MixtureFiles:
    """Opens the files that the task's flags name, and checks that their lines match."""

    def __init__(self, cfg: RSLTranslationConfig, source: Dictionary, target: Dictionary) -> None:
        self.cfg, self.source, self.target = cfg, source, target
        self.editor = WordEditor(source.symbols)

    def load(self, sources: Any, targets: Any, teachers: list[str]) -> Mixture:
        """Return the training set: the bitext `sources` and `targets`, and synthetic pairs."""
        cfg = self.cfg
        bitext = Pairs(
            sources,
            targets,
            self._paraphrases(cfg.train_subset, sources),
            share=cfg.real_per_pseudo,
            weights=_corpus_weights(cfg.corpus_weights, len(sources)) if cfg.corpus_weights else (),
            is_synthetic=False,
        )
        parts = [bitext]
        if cfg.pseudo_data is not None or cfg.teachers:
            parts.append(self._pseudo_pairs(teachers, len(sources)))
        if cfg.back_translations is not None:
            parts.append(self._back_translated(cfg.back_translations))
        for pair in cfg.other_pairs.split(",") if cfg.other_pairs else ():
            parts.append(self._other_pair(pair.strip(), bitext))
        for dictionary in (self.source, self.target) if cfg.span_share else ():
            require_placeholders(dictionary)
        changes_words = cfg.span_share or cfg.copy_share
        return Mixture(
            parts,
            cfg.seed,
            self.target.pad(),
            cfg.left_pad_source,
            EditShares(cfg.join_share, cfg.span_share, cfg.copy_share),
            self._paraphraser(),
            SpanMarker(self.source, self.target, sources, targets) if changes_words else None,
        )

    def _pseudo_pairs(self, teachers: list[str], real: int) -> PseudoPairs:
        cfg = self.cfg
        if cfg.pseudo_data is None or not 0 < len(teachers) < 256:
            raise ValueError("Pseudo pairs need both --pseudo-data and 1 to 255 --teachers.")
        name = self._split(cfg.pseudo_subset, cfg.source_lang)
        sources = self._lines(name, self.source)
        paths = [os.path.join(cfg.pseudo_data, teacher) for teacher in teachers]
        pairs = PseudoPairs(
            sources,
            [_aligned(path, self._lines(path, self.target), name, sources) for path in paths],
            self._paraphrases(cfg.pseudo_subset, sources),
            limit=None if cfg.mono_lines is None else real + cfg.mono_lines,
        )
        if (path := cfg.teacher_logits) is not None:
            logits = _aligned(path, MappedArray(path), name, sources)
            if logits.shape[1:] != (len(columns := named_teachers(cfg)),):
                raise ValueError(f"{path} needs a column for each of the {len(columns)} teachers.")
            pairs.logits, pairs.columns = logits, [columns.index(teacher) for teacher in teachers]
        if str(cfg.own_outputs) == "reverse_kl":
            pairs.own = teachers.index(str(cfg.student))
        if (path := cfg.peer_scores) is not None:
            pairs.peer_scores = _aligned(path, _log_probabilities(path), name, sources)
        return pairs

    def _back_translated(self, path: str) -> Pairs:
        name = self._split(self.cfg.mono_target_subset, self.cfg.target_lang)
        targets = self._lines(name, self.target)
        sources = _aligned(path, self._lines(path, self.source), name, targets)
        noise = (
            NoiseWords(self.editor, self.source.unk()) if self.cfg.back_translation_noise else None
        )
        tag = self.source.bos() if self.cfg.back_translation_tag else None
        return Pairs(sources, targets, edit_source=noise, tag=tag)

    def _other_pair(self, pair: str, bitext: Pairs) -> Pairs:
        source, _, target = pair.partition(":")
        if (tag := pair_tag(source, target)) not in self.source:
            raise ValueError(
                f"--other-pairs {pair} needs the tag {tag}, which the dictionary lacks. For a new"
                f" model, append the line `{tag} 1` to each dict.*.txt."
            )
        if self.source.symbols != self.target.symbols:
            raise ValueError("--other-pairs needs one dictionary for all languages.")
        first, second = (
            self._split(self.cfg.train_subset, x, (source, target)) for x in (source, target)
        )
        sources = self._lines(first, self.source)
        targets = _aligned(second, self._lines(second, self.target), first, sources)
        part = Pairs(sources, targets, tag=self.source.index(tag))
        ratio = part.subwords() / bitext.subwords()
        part.weights = [(len(part), ratio ** (1 / _TEMPERATURE) / ratio)]
        return part

    def _paraphraser(self) -> Paraphraser | None:
        cfg, fresh = self.cfg, str(self.cfg.augmentation) != "none"
        if not fresh and not cfg.paraphrase_data:
            return None
        edits: dict[str, Edit] = {
            "swap": SwapWords(self.editor),
            "word_dropout": DropWords(self.editor, cfg.word_dropout),
        }
        edit = edits.get(str(cfg.augmentation))
        return Paraphraser(cfg.paraphrases_per_pair, edit, cfg.paraphrases_as_pairs)

    def _paraphrases(self, split: str, sources: Any) -> Any:
        if not self.cfg.paraphrase_data:
            return None
        path = os.path.join(self.cfg.paraphrase_data, split)
        lines = self._lines(path, self.source)
        return _aligned(path, lines, split, sources, self.cfg.paraphrases_per_pair)

    def _split(self, split: str, language: str, pair: Sequence[str] = ()) -> str:
        """A data-bin names a pair's files after one direction, and they serve both."""
        pair = pair or [str(self.cfg.source_lang), str(self.cfg.target_lang)]
        names = (f"{split}.{'-'.join(each)}.{language}" for each in (pair, pair[::-1]))
        ours, other = (os.path.join(str(self.cfg.data), name) for name in names)
        return (
            other if os.path.exists(f"{other}.idx") and not os.path.exists(f"{ours}.idx") else ours
        )

    def _lines(self, path: str, dictionary: Dictionary) -> Any:
        lines = load_indexed_dataset(path, dictionary, self.cfg.dataset_impl)
        if lines is None:
            raise FileNotFoundError(f"There is no binarized data at {path}.bin and .idx.")
        return lines


def _corpus_weights(flag: str, pairs: int) -> list[tuple[int, float]]:
    parts = [re.fullmatch(r"(\d+):(\d*\.?\d+(?:e-\d+)?)", x.strip()) for x in flag.split(",")]
    weights = [(int(part[1]), float(part[2])) for part in parts if part]
    if not all(parts) or not all(0 < weight <= 1000 for _, weight in weights):
        raise ValueError(
            f"--corpus-weights must be like 9000:1,500:2.5, with weights above 0 and up to 1,000,"
            f" not {flag}."
        )
    if (counted := sum(size for size, _ in weights)) != pairs:
        raise ValueError(f"--corpus-weights counts {counted:,} pairs, but there are {pairs:,}.")
    return weights


def _log_probabilities(path: str) -> MappedArray:
    scores = MappedArray(path)
    if len(above := np.flatnonzero(scores[:] > 0)):
        raise ValueError(
            f"{path} has {scores[:].flat[above[0]]:g} for line {above[0] + 1:,}. --peer-scores"
            " takes each translation's log-probability in nats, which is at most 0, not its loss."
        )
    return scores


def _aligned(path: str, lines: Any, name: str, others: Sized, each: int = 1) -> Any:
    if len(lines) != each * len(others):
        raise ValueError(
            f"{path} has {len(lines):,} lines but {os.path.basename(name)} has {len(others):,}."
            f" It must have {each} for each of them."
        )
    return lines
