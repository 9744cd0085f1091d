"""Precisions, on the CPU and on a GPU. `pytest -m gpu tests/training` runs the GPU's share."""

import functools
from argparse import Namespace

import pytest
import torch
from fairseq.utils import apply_to_sample
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from toys import (
    STEPWISE,
    m_step,
    make_batch,
    make_ending_likely,
    make_model,
    make_task,
    own_flags,
    printed,
    random_lines,
    run_fairseq,
    weights_of,
)

from rsl_fairseq.inference.checkpoints import LAST
from rsl_fairseq.inference.scoring import score_translations
from rsl_fairseq.models.families import FAMILIES
from rsl_fairseq.models.layers.lstm import LSTMLayer
from rsl_fairseq.training.criterions.reciprocal import ReciprocalConfig, ReciprocalCriterion
from rsl_fairseq.training.objectives.likelihood import Labels, likelihood_loss

each_device = pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
)
ON = {"cpu": ("--cpu",), "cuda": ("--require-gpu", "--distributed-world-size", 1)}
PRECISIONS = {
    "fp32": (),
    "fp16": ("--fp16", "--fp16-init-scale", 4),
    "lean": ("--memory-efficient-fp16", "--fp16-init-scale", 4),
    "bf16": ("--bf16-autocast",),
    "amp": ("--amp", "--fp16-init-scale", 4),
}
TRAININGS = [
    *((family, "reciprocal") for family in FAMILIES),
    *(("rsl_transformer", criterion) for criterion in ("consistency", "multi_agent")),
]


@pytest.fixture(autouse=True)
def _flat_weights_on_a_cpu(request, monkeypatch):
    """`--fp16` files its one tensor of all weights under the device's index, which a CPU lacks."""
    if not request.node.get_closest_marker("gpu"):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
        monkeypatch.setattr(torch.cuda, "current_device", lambda: None)


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    criterion_flags = functools.cache(lambda x: own_flags(x, data, tmp_path_factory.mktemp(x)))

    @functools.cache
    def train(device, precision, family, criterion):
        folder = tmp_path_factory.mktemp("model")
        flags = "--lr", 0.002, *ON[device], *PRECISIONS[precision], *criterion_flags(criterion)
        run_fairseq("train", data, *m_step(data, folder, 3, *flags, arch=f"{family}_micro"))
        return folder / LAST

    return train


@pytest.mark.slow
@pytest.mark.parametrize(
    ("device", "precision", "family", "criterion"),
    [
        *(("cpu", "fp16", *each) for each in TRAININGS),
        *(("cpu", precision, "rsl_hybrid_rnmt", "reciprocal") for precision in ("lean", "bf16")),
        *(
            pytest.param("cuda", precision, *each, marks=pytest.mark.gpu)
            for precision in ("fp16", "lean", "bf16", "amp")
            for each in TRAININGS
        ),
    ],
)
def test_training_follows_fp32_and_decodes(trained, data, device, precision, family, criterion):
    full, half = (trained(device, each, family, criterion) for each in ("fp32", precision))
    wanted, found = (torch.load(each)["extra_state"]["val_loss"] for each in (full, half))
    assert found == pytest.approx(wanted, rel=0.02)
    flags = ["--gen-subset", "valid", "--max-len-b", 4, "--path", half]
    flags += ["--model-overrides", "{'search_bf16': True}"] if precision == "bf16" else ["--fp16"]
    assert len(printed(run_fairseq("generate", data, *flags), "H")) == 9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("device", "precision"),
    [("cpu", "fp32"), *(pytest.param("cuda", x, marks=pytest.mark.gpu) for x in PRECISIONS)],
)
def test_a_resumed_training_equals_an_unbroken_one(data, tmp_path, device, precision):
    noisy = "--dropout", 0.3, "--save-interval-updates", 1, *ON[device], *PRECISIONS[precision]
    noisy += "--real-per-pseudo", 1, "--join-share", 0.1  # An epoch then has 4 updates.
    run_fairseq("train", data, *m_step(data, tmp_path / "whole", 12, *noisy))
    for stop in (2, 8, 12):  # within an epoch, and at the end of one
        run_fairseq("train", data, *m_step(data, tmp_path / "parts", stop, *noisy))
    whole, parts = (weights_of(tmp_path / name / LAST) for name in ("whole", "parts"))
    if device == "cpu":
        assert_close(whole, parts, rtol=0, atol=0)
    # A GPU adds in no fixed order, and Adam turns a gradient of mere noise into a whole step.
    early = weights_of(tmp_path / "whole/checkpoint_2_5.pt")
    assert distance(whole, parts) <= 0.1 * distance(whole, early)


def distance(first, second):
    return torch.cat([(first[name] - second[name]).flatten() for name in first]).norm()


@pytest.mark.slow
@each_device
def test_a_training_resumes_in_any_other_precision(data, tmp_path, device):
    flags = "--lr", 0.002, *ON[device]
    run_fairseq("train", data, *m_step(data, tmp_path / "whole", 6, *flags))
    for stop, precision in enumerate(["fp32", "fp16", "lean", "fp32", "fp16", "bf16"], 1):
        changed = *flags, *PRECISIONS[precision]
        run_fairseq("train", data, *m_step(data, tmp_path / "parts", stop, *changed))
    whole, parts = (
        torch.load(tmp_path / name / LAST)["last_optimizer_state"]["state"]
        for name in ("whole", "parts")
    )
    assert {int(entry["step"]) for entry in parts.values()} == {6}
    for name in ("exp_avg", "exp_avg_sq"):
        wanted, found = (torch.cat([x[name].flatten() for x in y.values()]) for y in (whole, parts))
        assert (found - wanted).norm() < 0.1 * wanted.norm()


@each_device
@pytest.mark.parametrize("amp", [False, True])
@pytest.mark.parametrize(("heaviest", "loss_scale"), [(30_000, 2**-6), (1e-3, 2**15)])
def test_fp16_gradients_follow_the_loss_scale(device, amp, heaviest, loss_scale):
    """At 32,000 subwords. Unscaled, heavy rows would overflow and light ones underflow."""
    features = (3 * torch.randn(24, 8)).half().float().to(device)
    table = (torch.randn(32_000, 8) / 6).half().float().to(device)
    weights = heaviest * torch.logspace(-2, 0, 24, device=device)
    labels = Labels(torch.randint(2, (24,), device=device), weights, torch.zeros_like(weights))

    def gradients(dtype, autocast):
        inputs = [x.to(dtype, copy=True).requires_grad_() for x in (features, table)]
        with torch.autocast(device, torch.float16, enabled=autocast):
            loss, _ = likelihood_loss(inputs[0][None], inputs[1], labels)
        in_features, in_table = torch.autograd.grad(loss * loss_scale, inputs)
        return in_features, in_table[:2], in_table[2:]  # The last are of no token's target.

    half = gradients(torch.float32 if amp else torch.float16, amp)
    for found, wanted in zip(half, gradients(torch.float32, False), strict=True):
        assert (found - wanted).norm() < 0.01 * wanted.norm()


@each_device
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_the_lstm_keeps_small_gradients_under_autocast(device, dtype):
    layer, x = LSTMLayer(16, 16).to(device), torch.randn(4, 9, 16, device=device).to(dtype)

    def gradients(autocast):
        with torch.autocast(device, dtype, enabled=autocast):
            output = layer(x)
        return torch.autograd.grad(1e-9 * output.float().sum(), list(layer.parameters()))

    assert_close(gradients(True), gradients(False), rtol=1e-3, atol=1e-12)


class Bfloat16Products(TorchDispatchMode):
    """Collects the sizes that products in bfloat16 have, for each of which oneDNN compiles."""

    def __init__(self):
        super().__init__()
        self.sizes = set()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        product = function.overloadpacket.__name__.endswith(("mm", "linear", "matmul"))
        if product and args[0].dtype == torch.bfloat16:
            self.sizes.update(*(x.shape for x in args if x is not None))
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("family", STEPWISE)
@pytest.mark.parametrize("work", ["train", "search", "score"])
def test_a_cpu_gets_bfloat16_products_of_few_shapes(family, work):
    task = make_task(64)
    model, sources = make_model(family, task=task), random_lines(7)
    batch = make_batch(sources, sources)
    with Bfloat16Products() as products:
        if work == "train":
            criterion = ReciprocalCriterion(ReciprocalConfig(bf16_autocast=True), task)
            criterion(model.train(), batch)[0].backward()
        elif work == "search":
            generator = task.build_generator([model.bfloat16()], Namespace(max_len_b=5))
            generator.generate([model], batch)
        else:
            score_translations(model.bfloat16(), sources, [sources[:3]] * 7, 60)
    assert {size % 32 for size in products.sizes} == {0}


@pytest.mark.gpu
@pytest.mark.parametrize("family", STEPWISE)
@pytest.mark.parametrize("per_sentence", [False, True])
def test_search_on_a_gpu_equals_fairseqs_generator(family, per_sentence):
    task, sources = make_task(211), random_lines(48, size=211)
    model = make_model(family, "r2l", task).cuda()
    model.decoder.output_projection.register_forward_hook(make_ending_likely)
    batch = apply_to_sample(torch.Tensor.cuda, make_batch(sources, sources, left_pad=True))
    limit = Namespace(max_len_a=1.0, max_len_b=4, per_sentence_length_limit=per_sentence)
    limit.allow_loops = True
    ours, theirs = (task.build_generator([model], limit) for _ in range(2))
    theirs.search = None
    found, wanted = (each.generate([model], batch) for each in (ours, theirs))
    for key in ("tokens", "score", "positional_scores"):
        both = ([[each[key].cpu() for each in row] for row in rows] for rows in (found, wanted))
        assert_close(*both, rtol=1e-3, atol=1e-3)


@pytest.mark.gpu
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_peer_scores_on_a_gpu_are_the_cpus(family, dtype):
    model, sources = make_model(family, "r2l"), random_lines(9)
    rows = [random_lines(3, seed) for seed in range(9)]
    wanted = score_translations(model, sources, rows, 60)
    found = score_translations(model.to("cuda", dtype), sources, rows, 60)
    assert found == pytest.approx(wanted, rel=0.03)
