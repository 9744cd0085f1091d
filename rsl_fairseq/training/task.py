"""The task `rsl_translation`: fairseq's translation task, with synthetic pairs and shards."""

import re
from typing import Any

import torch
from fairseq.data import Dictionary
from fairseq.tasks.translation import TranslationTask

from rsl_fairseq.compat.batching import LosslessBatches
from rsl_fairseq.compat.sharding import chosen_shard
from rsl_fairseq.models.search.generators import GeneratorFactory
from rsl_fairseq.training.data.mixture import Mixture
from rsl_fairseq.training.data.mixture_files import MixtureFiles
from rsl_fairseq.training.task_checks import check_training_flags
from rsl_fairseq.training.task_config import RSLTranslationConfig, named_teachers


class RSLTranslationTask(TranslationTask):
    """Translation whose training set mixes the bitext with synthetic pairs."""

    cfg: RSLTranslationConfig

    def __init__(
        self, cfg: RSLTranslationConfig, src_dict: Dictionary, tgt_dict: Dictionary
    ) -> None:
        super().__init__(cfg, src_dict, tgt_dict)
        LosslessBatches.install(self)
        if cfg.min_length_ratio < 0:
            raise ValueError("--min-length-ratio cannot be negative.")
        if cfg.per_sentence_length_limit or cfg.min_length_ratio:
            generators = GeneratorFactory.install(self)
            generators.per_sentence_length_limit = True
            generators.min_length_ratio = cfg.min_length_ratio
        if cfg.allow_loops:
            GeneratorFactory.install(self).allow_loops = True
        self.teachers = named_teachers(cfg)
        if str(cfg.own_outputs) == "drop" and cfg.student is not None:
            own = re.compile(rf"{re.escape(cfg.student)}(@\d+)?")  # NAME@2 is its second best.
            self.teachers = [name for name in self.teachers if not own.fullmatch(name)]

    def load_dataset(self, split: str, epoch: int = 1, combine: bool = False, **kw: Any) -> None:
        """Load a split as fairseq does, and add the synthetic pairs to the training set."""
        # Not on building the task, which fairseq also does from the settings in a checkpoint.
        if self.cfg.require_gpu and not torch.cuda.is_available():
            raise RuntimeError(
                "--require-gpu is set, but torch sees no GPU. `rsl doctor` tells the cause."
            )
        super().load_dataset(split, epoch, combine, **kw)
        pairs = self.datasets[split]
        if "task_cfg" in kw:  # Only the commands that decode or validate pass a saved one.
            shard = chosen_shard(self.cfg.shard_id, self.cfg.num_shards)
            LosslessBatches.install(self).shard = shard  # for models that are not ours
        elif split == self.cfg.train_subset:
            check_training_flags(self.cfg)
            files = MixtureFiles(self.cfg, self.src_dict, self.tgt_dict)
            self.datasets[split] = files.load(pairs.src, pairs.tgt, self.teachers)

    def get_batch_iterator(self, dataset: Any, **options: Any) -> Any:
        """Return an epoch's batches. Those of the training set fill a whole number of updates."""
        if isinstance(dataset, Mixture):
            dataset.batches_per_update = options.get("num_shards", 1) * self.cfg.update_freq[-1]
            dataset.max_positions = options.get("max_positions")
        return super().get_batch_iterator(dataset, **options)

    def build_criterion(self, cfg: Any, *args: Any, **kwargs: Any) -> Any:
        """Build the criterion, and refuse one that would ignore a part of the training data."""
        ours, name = self.cfg, cfg._name
        if ours.bf16 is True:  # Outside fairseq's config it is a string.
            raise ValueError("--bf16 cannot be used here. It means a TPU. Use --bf16-autocast.")
        if str(ours.own_outputs) == "reverse_kl" and name not in ("reciprocal", "consistency"):
            raise ValueError(
                "--own-outputs reverse_kl needs --criterion reciprocal or consistency."
            )
        paraphrased = ours.paraphrase_data or str(ours.augmentation) != "none"
        if paraphrased and not ours.paraphrases_as_pairs and name != "consistency":
            raise ValueError("Paraphrases need --criterion consistency, or --paraphrases-as-pairs.")
        return super().build_criterion(cfg, *args, **kwargs)
