"""Every registration with fairseq."""

import atexit
from functools import partial

from fairseq.criterions import register_criterion
from fairseq.models import register_model, register_model_architecture
from fairseq.optim import register_optimizer
from fairseq.tasks import register_task

from rsl_fairseq.compat.prefetching import stop_prefetching
from rsl_fairseq.compat.safe_loading import allow_checkpoint_types
from rsl_fairseq.models.config import ModelConfig
from rsl_fairseq.models.families import FAMILIES, architectures, model_class
from rsl_fairseq.models.presets import apply_preset
from rsl_fairseq.training.criterions.consistency import ConsistencyConfig, ConsistencyCriterion
from rsl_fairseq.training.criterions.multi_agent import MultiAgentConfig, MultiAgentCriterion
from rsl_fairseq.training.criterions.reciprocal import ReciprocalConfig, ReciprocalCriterion
from rsl_fairseq.training.fused_adam import FusedAdam, FusedAdamConfig
from rsl_fairseq.training.muon import Muon, MuonConfig
from rsl_fairseq.training.startup import install_startup
from rsl_fairseq.training.task import RSLTranslationTask
from rsl_fairseq.training.task_config import RSLTranslationConfig

allow_checkpoint_types()
atexit.register(stop_prefetching)
install_startup()
register_task("rsl_translation", dataclass=RSLTranslationConfig)(RSLTranslationTask)
register_criterion("reciprocal", dataclass=ReciprocalConfig)(ReciprocalCriterion)
register_criterion("consistency", dataclass=ConsistencyConfig)(ConsistencyCriterion)
register_criterion("multi_agent", dataclass=MultiAgentConfig)(MultiAgentCriterion)
register_optimizer("rsl_adam", dataclass=FusedAdamConfig)(FusedAdam)
register_optimizer("rsl_muon", dataclass=MuonConfig)(Muon)
for family in FAMILIES:
    register_model(family, dataclass=ModelConfig)(model_class(family))
for each in architectures():
    register_model_architecture(each.family, each.name)(partial(apply_preset, *each))
