import pytest
import torch
from torch.testing import assert_close

from rsl_fairseq.compat import cpu_matmul
from rsl_fairseq.models.layers import attention
from rsl_fairseq.models.layers.dropout import Dropout
from rsl_fairseq.models.layers.dynamic_conv import DynamicConv
from rsl_fairseq.models.layers.embedding import PositionalInput, embedding_table, sinusoids
from rsl_fairseq.models.layers.reversal import reverse_decoder_input, source_positions


@pytest.mark.parametrize("causal", [True, False])
@pytest.mark.parametrize(("taps", "length"), [(1, 4), (3, 1), (3, 8), (4, 6), (31, 5)])
def test_dynamic_convolution_equals_a_loop(taps, length, causal):
    conv = DynamicConv(8, 2, taps, glu=False, causal=causal, dropout=0).double()
    x = torch.randn(3, length, 8, dtype=torch.float64)
    values = conv.project(x)
    kernels = conv.kernel(values).view(3, length, 2, taps).softmax(-1)
    mixed = torch.zeros(3, length, 2, 4, dtype=torch.float64)
    for position in range(length):
        for tap in range(taps):
            other = position + tap - (taps - 1 if causal else taps // 2)
            if 0 <= other < length:
                heads = values[:, other].view(3, 2, 4)
                mixed[:, position] += kernels[:, position, :, tap, None] * heads
    assert_close(conv(x), conv.output(mixed.flatten(2)))


def test_fused_attention_equals_the_plain_products(monkeypatch):
    layer, x = attention.SelfAttention(16, 4, 0.0), torch.randn(2, 5, 16)
    plain = layer(x, attention.causal_mask(5, x))
    monkeypatch.setattr(attention, "_FUSED_FROM_KEYS", 0)
    assert_close(layer(x, attention.causal_mask(5, x)), plain)


def test_dropout_has_its_rate_keeps_the_mean_and_follows_the_seed():
    dropout, x = Dropout(0.3), torch.ones(333, 301)
    torch.manual_seed(1)
    first, second = dropout(x), dropout(x)
    assert first.eq(0).float().mean() == pytest.approx(0.3, abs=0.005)
    assert first.mean() == pytest.approx(1, abs=0.01)
    assert (first.eq(0) & second.eq(0)).float().mean() == pytest.approx(0.09, abs=0.005)
    torch.manual_seed(1)
    assert_close(dropout(x, residual=x), first + 1)
    assert dropout.eval()(x).equal(x)


def test_reversal_keeps_eos_first_and_padding_last():
    previous, order = reverse_decoder_input(
        torch.tensor([[2, 7, 8, 9], [2, 5, 1, 1], [2, 1, 1, 1]]), 1
    )
    assert previous.tolist() == [[2, 9, 8, 7], [2, 5, 1, 1], [2, 1, 1, 1]]
    assert order.tolist() == [[2, 1, 0, 3], [0, 1, 2, 3], [0, 1, 2, 3]]


def test_positions_grow_as_needed():
    layer = PositionalInput(embedding_table(4, 8, pad=1), 0.0)
    assert_close(
        layer(torch.ones(1, 700, dtype=torch.long), slice(0, 700), 700)[0], sinusoids(700, 8)
    )


def test_source_positions_from_either_end():
    real = torch.tensor([[0, 1, 1, 1, 1], [1, 1, 1, 0, 0]]).bool()
    assert source_positions(real, from_the_end=False)[real].tolist() == [0, 1, 2, 3, 0, 1, 2]
    assert source_positions(real, from_the_end=True)[real].tolist() == [2, 1, 0, 3, 1, 0, 2]


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch has no oneDNN here")
@pytest.mark.parametrize("shape", [(1, 5), (37, 5), (3, 43, 70), (256, 9)])
@pytest.mark.parametrize("biased", [False, True])
def test_onednn_products_equal_torchs(monkeypatch, shape, biased):
    monkeypatch.setattr(cpu_matmul, "USE_ONEDNN", True)
    monkeypatch.setattr(cpu_matmul, "_MIN_WORK", 0)
    inputs = [torch.randn(shape), torch.randn(11, shape[-1]), *[torch.randn(11)] * biased]
    inputs = [x.requires_grad_() for x in inputs]
    ours, plain = cpu_matmul.project(*inputs), torch.nn.functional.linear(*inputs)
    slope = torch.randn_like(plain)
    gradients = (torch.autograd.grad(each, inputs, slope) for each in (ours, plain))
    assert_close(*gradients, rtol=1e-4, atol=1e-4)
    with torch.no_grad():
        assert_close([ours, cpu_matmul.project(*inputs)], [plain, plain], rtol=1e-4, atol=1e-4)
        a, b = inputs[0].flatten(0, -2), slope.flatten(0, -2)
        assert_close(cpu_matmul.summed_outer(a, b), a.T @ b, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("shape", [(1, 5), (37, 5), (3, 43, 7), (256, 9)])
@pytest.mark.parametrize("biased", [False, True])
def test_bfloat16_products_equal_torchs(shape, biased):
    # Small integers, whose sums of products bfloat16 holds exactly.
    sizes = [shape, (11, shape[-1]), *[(11,)] * biased]
    inputs = [torch.randint(-1, 2, size).float().requires_grad_() for size in sizes]
    with torch.autocast("cpu", torch.bfloat16):
        ours, plain = cpu_matmul.project(*inputs), torch.nn.functional.linear(*inputs)
    slope = torch.randint_like(plain, -1, 2)
    gradients = (torch.autograd.grad(each, inputs, slope) for each in (ours, plain))
    assert_close(*gradients, rtol=0, atol=0)
    with torch.no_grad():
        decoding = cpu_matmul.project(*(x.bfloat16() for x in inputs))
        assert_close([ours, decoding], [plain, plain], rtol=0, atol=0)
        a, b = inputs[0].flatten(0, -2).bfloat16(), slope.flatten(0, -2)
        assert_close(cpu_matmul.summed_outer(a, b), a.T @ b, rtol=0, atol=0)
