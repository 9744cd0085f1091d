"""The task `rsl_translation`: fairseq's translation task, with pseudo pairs and shards."""

import os
from dataclasses import dataclass
from typing import Any, List, Optional

import numpy as np
from fairseq.data import Dictionary, LanguagePairDataset
from fairseq.data.data_utils import load_indexed_dataset
from fairseq.dataclass import ChoiceEnum
from fairseq.tasks.translation import TranslationConfig, TranslationTask
from omegaconf import II

from rsl_fairseq.compat.batching import LosslessBatches
from rsl_fairseq.compat.flags import flag
from rsl_fairseq.data.mixture import Mixture, Pseudo
from rsl_fairseq.data.shard import Shard

OwnOutputs = ChoiceEnum(["reverse_kl", "imitate", "drop"])


@dataclass
class RSLTranslationConfig(TranslationConfig):
    pseudo_data: Optional[str] = flag(None, "folder with TEACHER.bin and .idx for each teacher")
    pseudo_subset: str = flag("unlabelled", "the split whose sources the teachers translated")
    teachers: str = flag("", "names of the teachers, separated by commas")
    student: Optional[str] = flag(None, "this model's name, if it is one of the teachers")
    own_outputs: OwnOutputs = flag(  # type: ignore[valid-type]
        "imitate", "use of the student's own translations: Eq. 4, cross-entropy, or none"
    )
    peer_scores: Optional[str] = flag(None, "Eq. 4: .npy file with m(y) for each own translation")
    real_per_pseudo: float = flag(1.0, "real pairs in an epoch for each pseudo pair")
    shard: Optional[str] = flag(None, "decode only part I/N of the sources, with I from 0")
    seed: int = II("common.seed")
    update_freq: List[int] = II("optimization.update_freq")


class RSLTranslationTask(TranslationTask):
    cfg: RSLTranslationConfig

    def __init__(
        self, cfg: RSLTranslationConfig, src_dict: Dictionary, tgt_dict: Dictionary
    ) -> None:
        super().__init__(cfg, src_dict, tgt_dict)
        LosslessBatches.install(self)
        self.teachers = [name.strip() for name in cfg.teachers.split(",") if name.strip()]
        if str(cfg.own_outputs) == "drop":
            if cfg.student is None:
                raise ValueError("--own-outputs drop needs --student, to know whose to drop.")
            self.teachers = [name for name in self.teachers if name != cfg.student]

    def load_dataset(self, split: str, epoch: int = 1, combine: bool = False, **kw: Any) -> None:
        super().load_dataset(split, epoch, combine, **kw)
        pairs = self.datasets[split]
        if self.cfg.shard is not None:
            sources = Shard.parse(pairs.src, self.cfg.shard)
            self.datasets[split] = LanguagePairDataset(
                sources, sources.sizes, self.src_dict, shuffle=False
            )
        # Only the commands that decode or validate pass a saved task config.
        elif split == self.cfg.train_subset and "task_cfg" not in kw:
            self.datasets[split] = Mixture(
                pairs.src,
                pairs.tgt,
                self._load_pseudo(),
                self.cfg.real_per_pseudo,
                self.cfg.seed,
                self.tgt_dict.pad(),
                self.cfg.left_pad_source,
            )

    def get_batch_iterator(self, dataset: Any, **options: Any) -> Any:
        if isinstance(dataset, Mixture):
            dataset.batches_per_update = options.get("num_shards", 1) * self.cfg.update_freq[-1]
        return super().get_batch_iterator(dataset, **options)

    def build_criterion(self, cfg: Any, *args: Any, **kwargs: Any) -> Any:
        if str(self.cfg.own_outputs) == "reverse_kl" and cfg._name != "reciprocal":
            raise ValueError("--own-outputs reverse_kl needs --criterion reciprocal.")
        return super().build_criterion(cfg, *args, **kwargs)

    def _load_pseudo(self) -> Pseudo | None:
        cfg = self.cfg
        if cfg.pseudo_data is None and not cfg.teachers:
            return None
        if cfg.pseudo_data is None or not 0 < len(self.teachers) < 256:
            raise ValueError("Pseudo pairs need both --pseudo-data and 1 to 255 --teachers.")
        if cfg.real_per_pseudo < 0:
            raise ValueError(f"--real-per-pseudo cannot be negative ({cfg.real_per_pseudo}).")
        name = f"{cfg.pseudo_subset}.{cfg.source_lang}-{cfg.target_lang}.{cfg.source_lang}"
        sources = self._load_lines(os.path.join(str(cfg.data), name), self.src_dict)
        translations = []
        for teacher in self.teachers:
            path = os.path.join(cfg.pseudo_data, teacher)
            translations.append(self._load_lines(path, self.tgt_dict))
            _check_count(path, len(translations[-1]), name, len(sources))
        if str(cfg.own_outputs) != "reverse_kl":
            return Pseudo(sources, translations)
        if cfg.student not in self.teachers or cfg.peer_scores is None:
            raise ValueError(
                "--own-outputs reverse_kl needs --peer-scores, and a --student among the teachers."
            )
        scores = np.load(cfg.peer_scores, mmap_mode="r")
        _check_count(cfg.peer_scores, len(scores), name, len(sources))
        return Pseudo(sources, translations, self.teachers.index(cfg.student), scores)

    def _load_lines(self, path: str, dictionary: Dictionary) -> Any:
        lines = load_indexed_dataset(path, dictionary, self.cfg.dataset_impl)
        if lines is None:
            raise FileNotFoundError(f"There is no binarized data at {path}.bin and .idx.")
        return lines


def _check_count(path: str, count: int, sources: str, expected: int) -> None:
    if count != expected:
        raise ValueError(
            f"{path} has {count:,} lines but {sources} has {expected:,}."
            " It must have one for each source."
        )
