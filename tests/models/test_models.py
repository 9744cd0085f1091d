import copy

import pytest
import torch
from fairseq.models import ARCH_MODEL_REGISTRY
from torch.testing import assert_close
from toys import DIRECTIONS, make_batch, make_model, make_task, random_lines, token_scores

from benchmarks.stock import stock_twin
from rsl_fairseq.experiment.config.defaults import Defaults
from rsl_fairseq.models.families import FAMILIES
from rsl_fairseq.models.presets import SIZES
from rsl_fairseq.text.dictionary import EOS

SOURCES, TARGETS = random_lines(7, seed=1, longest=12), random_lines(7, seed=2, longest=12)
each_family = pytest.mark.parametrize("family", FAMILIES)
each_direction = pytest.mark.parametrize("direction", DIRECTIONS)


def backwards(line):
    return [*line[-2::-1], line[-1]]


def test_the_config_knows_exactly_the_registered_architectures():
    registered = {name for name in ARCH_MODEL_REGISTRY if name.startswith("rsl_")} - set(FAMILIES)
    known = {f"{family}_{size}" for family in FAMILIES for size in Defaults().sizes}
    assert registered == known


@each_family
@pytest.mark.parametrize("size", SIZES)
def test_every_preset_runs(family, size):
    """At its own depth, heads and kernels. Only the widths are cut, for time."""
    model = make_model(family, "r2l", size=size, encoder_ffn_embed_dim=8, decoder_ffn_embed_dim=8)
    assert all(row.isfinite().all() for row in token_scores(model, SOURCES, TARGETS))


@pytest.mark.parametrize(
    ("family", "size", "layers", "width"),
    [
        ("rsl_transformer", "micro", (2, 2), 128),
        ("rsl_transformer", "tiny", (4, 4), 128),
        ("rsl_dynamicconv", "iwslt", (7, 6), 512),
        ("rsl_hybrid_rnmt", "big", (6, 8), 1024),
    ],
)
def test_preset_shapes(family, size, layers, width):
    with torch.device("meta"):  # Shapes, without the time that filling them takes.
        model = make_model(family, size=size, width=None)
    assert (len(model.encoder.layers), len(model.decoder.layers)) == layers
    assert model.decoder.output_projection.in_features == width


@each_family
@each_direction
@pytest.mark.parametrize("left_pad", [True, False])
def test_scores_depend_on_neither_padding_nor_batch(family, direction, left_pad):
    model = make_model(family, direction, encoder_kernel_size_list="3,31").double()
    together = token_scores(model, SOURCES, TARGETS, left_pad)
    for source, target, scores in zip(SOURCES, TARGETS, together, strict=True):
        assert_close(token_scores(model, [source], [target])[0], scores)


@each_family
@each_direction
@torch.no_grad()
def test_scores_equal_those_of_decoding_step_by_step(family, direction):
    model = make_model(family, direction, decoder_kernel_size_list="3,31").double()
    # The last target outgrows the state that was allocated for its source.
    pairs = [*zip(SOURCES, TARGETS, strict=True), ([5, EOS], [*range(4, 40), EOS])]
    for source, target in pairs:
        turn = backwards if direction == "r2l" else list
        written, state, scores = turn(target), {}, []
        encoded = model.encoder(torch.tensor([source]), torch.tensor([len(source)]))
        for step, token in enumerate(written):
            previous = torch.tensor([[EOS, *written[:step]]])
            logits, _ = model.decoder(previous, encoder_out=encoded, incremental_state=state)
            scores.append(logits[0, -1].log_softmax(-1)[token])
        assert_close(torch.stack(turn(scores)), token_scores(model, [source], [target])[0])


@each_family
@each_direction
def test_every_weight_gets_a_gradient(family, direction):
    model = make_model(family, direction).train()
    model(**make_batch(SOURCES, TARGETS)["net_input"])[0].square().sum().backward()
    assert [name for name, weight in model.named_parameters() if weight.grad is None] == []


@pytest.mark.parametrize("family", ["rsl_transformer", "rsl_dynamicconv"])
@pytest.mark.parametrize("size", ["micro", "iwslt"])
def test_equals_fairseqs_own_architecture(family, size):
    # Sentences longer than the kernels, since fairseq's convolution is wrong on shorter ones.
    kernels = {"encoder_kernel_size_list": "3", "decoder_kernel_size_list": "7"}
    model = make_model(family, size=size, share_all_embeddings=True, **kernels)
    sources, targets = [[*range(4, 16), EOS]], [[*range(20, 30), EOS]]
    assert_close(
        token_scores(stock_twin(model), sources, targets), token_scores(model, sources, targets)
    )


def test_a_model_can_be_copied():
    model = make_model("rsl_hybrid_rnmt")
    assert_close(copy.deepcopy(model).state_dict(), model.state_dict())


def test_weights_of_the_other_direction_are_refused():
    with pytest.raises(ValueError, match="trained with --direction l2r"):
        make_model("rsl_transformer", "r2l").load_state_dict(
            make_model("rsl_transformer").state_dict()
        )


def test_weights_of_a_permuted_dictionary_are_refused():
    task = make_task()
    task.tgt_dict.symbols[4:6] = task.tgt_dict.symbols[5], task.tgt_dict.symbols[4]
    weights = make_model("rsl_transformer", task=task).state_dict()
    with pytest.raises(ValueError, match="other dictionaries"):
        make_model("rsl_transformer").load_state_dict(weights)


def test_weights_of_a_later_format_are_refused():
    model = make_model("rsl_transformer")
    with pytest.raises(ValueError, match="Upgrade"):
        model.load_state_dict(model.state_dict() | {"checkpoint_format": torch.tensor(2)})
