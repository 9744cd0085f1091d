"""torch gives a `bmm` whose inner dimension is 1 to Triton, which a GPU's node may not run."""

from argparse import Namespace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from toys import make_batch, make_model, make_task, random_lines

from rsl_fairseq.inference.scoring import score_translations
from rsl_fairseq.models.families import FAMILIES
from rsl_fairseq.text.dictionary import EOS
from rsl_fairseq.training.criterions.consistency import ConsistencyConfig, ConsistencyCriterion


class InnerDimensions(TorchDispatchMode):
    """Collects those of batched products. In inference mode, `matmul` arrives here whole."""

    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function.overloadpacket.__name__ in ("bmm", "matmul"):
            self.seen.add(args[0].size(-1))
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("lines", [random_lines(3), [[4, EOS]], [[EOS]] * 2], ids=len)
@pytest.mark.parametrize("work", ["train", "greedy", "beam", "sample", "score"])
def test_no_product_has_an_inner_dimension_of_one(family, lines, work):
    task = make_task()
    model, batch = make_model(family, task=task), make_batch(lines, lines)
    with InnerDimensions() as products:
        if work == "train":
            loss = ConsistencyCriterion(ConsistencyConfig(), task)(model.train(), batch)[0]
            if len(lines[0]) > 1:  # The gradients of empty lines are left to `disable_triton`.
                loss.backward()
        elif work == "score":
            score_translations(model, lines, [lines] * len(lines), 60)
        else:
            flags = Namespace(max_len_b=2, beam=1 if work == "greedy" else 3)
            flags.sampling = work == "sample"
            task.build_generator([model], flags).generate([model], batch)
    assert products.seen and 1 not in products.seen


def test_building_a_model_turns_triton_off():
    """For the products inside torch: gradients, and attention's fallback on a GPU."""
    triton = pytest.importorskip("torch.backends.python_native").triton
    triton.enabled = True
    make_model("rsl_transformer")
    assert not torch.backends.python_native.triton.enabled
