"""A training step and a search step never make the host wait for a GPU."""

import contextlib
from argparse import Namespace

import pytest
import torch
from fairseq import checkpoint_utils
from fairseq.utils import apply_to_sample
from torch.overrides import TorchFunctionMode
from toys import STEPWISE, make_batch, make_ending_likely, make_model, make_task, random_lines

from rsl_fairseq.models.search import beam_search
from rsl_fairseq.models.search.trace import Trace
from rsl_fairseq.text.dictionary import PAD
from rsl_fairseq.training.criterions import multi_agent
from rsl_fairseq.training.criterions.consistency import ConsistencyConfig, ConsistencyCriterion
from rsl_fairseq.training.criterions.reciprocal import ReciprocalConfig, ReciprocalCriterion
from rsl_fairseq.training.data.collater import Row, collate

READS = {
    *("item", "tolist", "numpy", "cpu", "__int__", "__float__", "__bool__", "__index__", "equal"),
    *("nonzero", "argwhere", "masked_select", "unique", "bincount", "__contains__"),
}


class HostReads(TorchFunctionMode):
    """Lists the calls that would wait for a GPU: for a value, a size, or a copy of a number."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_function__(self, function, _types, args=(), kwargs=None):
        name = function.__name__
        waits = name in READS
        if name in ("__getitem__", "__setitem__"):
            index = args[1] if isinstance(args[1], tuple) else (args[1],)
            tensors = [each for each in index if torch.is_tensor(each)]
            number = name == "__setitem__" and not torch.is_tensor(args[2])
            waits = any(each.dtype == torch.bool or number for each in tensors)
        self.calls += [name] * waits
        return function(*args, **kwargs or {})


@contextlib.contextmanager
def cuda_refusing_to_wait():
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


def training_step(family, criterion, device, monkeypatch):
    task, lines = make_task(), [*map(torch.tensor, random_lines(9))]
    rows = [
        Row(at, line, lines[at - 1], at > 2, -9.0 if at > 5 else None, (lines[at - 2], None))
        for at, line in enumerate(lines)
    ]
    batch = apply_to_sample(lambda x: x.to(device), collate(rows, PAD))
    # The CPU's own dropout reads its seed, which is on the host anyway.
    model = make_model(family, "r2l", dropout=0.1 * (device == "cuda")).to(device).train()
    agents = [make_model(family, "r2l").to(device)]
    monkeypatch.setattr(checkpoint_utils, "load_model_ensemble", lambda *_, **__: (agents, None))
    task.cfg = Namespace(peers="a" * (criterion == "peers"))
    kind, settings = {
        "peers": (ReciprocalCriterion, ReciprocalConfig()),
        "reciprocal": (ReciprocalCriterion, ReciprocalConfig(label_smoothing=0.1)),
        "consistency": (ConsistencyCriterion, ConsistencyConfig(symmetric_kl=True)),
        "multi_agent": (multi_agent.MultiAgentCriterion, multi_agent.MultiAgentConfig(agents="a")),
    }[criterion]
    loss = kind(settings, task)
    return model, lambda: loss(model, batch)[0].backward()


each_family = pytest.mark.parametrize("family", STEPWISE)
each_criterion = pytest.mark.parametrize(
    "criterion", ["reciprocal", "peers", "consistency", "multi_agent"]
)


def test_the_counter_sees_each_kind_of_wait():
    x, rows = torch.ones(3), torch.tensor([0])
    with HostReads() as reads:
        x[rows], x[1] = x[rows], 0
        x[rows] = int(x[x > 0].sum())
    assert reads.calls == ["__getitem__", "__int__", "__setitem__"]


@each_family
@each_criterion
def test_a_training_step_reads_nothing(family, criterion, monkeypatch):
    model, step = training_step(family, criterion, "cpu", monkeypatch)
    with HostReads() as reads:
        step()
    assert reads.calls == []
    assert model.decoder.output_projection.weight.grad.any()


@pytest.mark.gpu
@each_family
@each_criterion
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_cuda_sees_no_wait_in_a_training_step(family, criterion, dtype, monkeypatch):
    model, step = training_step(family, criterion, "cuda", monkeypatch)
    model.to(dtype)
    step()  # The first call sets cuDNN up, and converts the agents.
    with cuda_refusing_to_wait():
        step()
    assert model.decoder.output_projection.weight.grad.any()


@each_family
@pytest.mark.parametrize("sampling", [False, True])
def test_a_search_reads_one_count_in_four_steps(family, sampling, monkeypatch):
    monkeypatch.setitem(beam_search.STEPS_BETWEEN_CHECKS, "cpu", 4)
    task, sources, steps = make_task(), random_lines(24), []
    model = make_model(family, task=task)
    model.decoder.output_projection.register_forward_hook(make_ending_likely)
    model.decoder.output_projection.register_forward_hook(lambda _, x, y: steps.append(len(y)))
    search = task.build_generator([model], Namespace(sampling=sampling)).search
    source = make_batch(sources, sources)["net_input"]["src_tokens"]
    limits = [len(x) // 2 for x in sources], [2 * len(line) for line in sources]
    guard = search._loop_guard(source)
    with torch.inference_mode(), HostReads() as reads:
        search._search(source, *limits, guard)
    assert steps[-1] < steps[0]  # Finished sentences were dropped on the way.
    assert reads.calls == ["__int__"] * (len(steps) // 4)


@pytest.mark.gpu
@each_family
def test_cuda_sees_no_wait_between_a_searchs_checks(family, monkeypatch):
    monkeypatch.setitem(beam_search.STEPS_BETWEEN_CHECKS, "cuda", 99)
    task, sources = make_task(211), random_lines(24)
    model = make_model(family, task=task).cuda().half()
    search = task.build_generator([model], Namespace()).search
    source = make_batch(sources, sources)["net_input"]["src_tokens"].cuda()
    minimums = [1] * len(sources)
    with torch.inference_mode(), contextlib.ExitStack() as stack:
        search._search(source, minimums, [2] * len(sources), search._loop_guard(source))

        def start_trace(*arguments):  # It is the last thing before the first step.
            stack.enter_context(cuda_refusing_to_wait())
            return Trace(*arguments)

        monkeypatch.setattr(beam_search, "Trace", start_trace)
        trace = search._search(source, minimums, [*map(len, sources)], search._loop_guard(source))
    assert [len(row) for row in trace.hypotheses(task.tgt_dict.eos(), 1.0)] == [5] * 24
