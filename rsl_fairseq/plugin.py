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
from rsl_fairseq.models.convs2s import ConvS2S
from rsl_fairseq.models.dynamicconv import DynamicConvModel
from rsl_fairseq.models.hybrid_rnmt import HybridRNMT
from rsl_fairseq.models.presets import SIZES, apply_preset
from rsl_fairseq.models.transformer import Transformer
from rsl_fairseq.training.criterions.consistency import ConsistencyConfig, ConsistencyCriterion
from rsl_fairseq.training.criterions.multi_agent import MultiAgentConfig, MultiAgentCriterion
from rsl_fairseq.training.criterions.reciprocal import ReciprocalConfig, ReciprocalCriterion
from rsl_fairseq.training.fused_adam import FusedAdam, FusedAdamConfig
from rsl_fairseq.training.startup import install_startup
from rsl_fairseq.training.task import RSLTranslationTask
from rsl_fairseq.training.task_config import RSLTranslationConfig

FAMILIES = {
    "rsl_transformer": Transformer,
    "rsl_dynamicconv": DynamicConvModel,
    "rsl_hybrid_rnmt": HybridRNMT,
    "rsl_convs2s": ConvS2S,
}

allow_checkpoint_types()
atexit.register(stop_prefetching)
install_startup()
register_task("rsl_translation", dataclass=RSLTranslationConfig)(RSLTranslationTask)
register_criterion("reciprocal", dataclass=ReciprocalConfig)(ReciprocalCriterion)
register_criterion("consistency", dataclass=ConsistencyConfig)(ConsistencyCriterion)
register_criterion("multi_agent", dataclass=MultiAgentConfig)(MultiAgentCriterion)
register_optimizer("rsl_adam", dataclass=FusedAdamConfig)(FusedAdam)
for family, model in FAMILIES.items():
    register_model(family, dataclass=ModelConfig)(model)
    for size in SIZES:
        register_model_architecture(family, f"{family}_{size}")(partial(apply_preset, family, size))
