"""Selectors choose a source's pseudo-labels from its candidates.

To add one, subclass `Selector` and list it below. A config names it under `selector`.
"""

from rsl_fairseq.labels.selectors.consensus import Consensus
from rsl_fairseq.labels.selectors.mbr import MinimumBayesRisk
from rsl_fairseq.labels.selectors.reranker import Reranker
from rsl_fairseq.labels.selectors.selector import RandomTeacher, Selector

SELECTORS: dict[str, type[Selector]] = {
    "random": RandomTeacher,
    "consensus": Consensus,
    "mbr": MinimumBayesRisk,
    "rerank": Reranker,
}
