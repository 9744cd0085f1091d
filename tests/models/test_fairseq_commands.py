"""Plain fairseq commands, with the stock task and criterion and no flag but --user-dir."""

import functools
import math

import pytest
import torch
from toys import DIRECTIONS, STEPWISE, printed, run_fairseq, training_arguments

from rsl_fairseq.models.families import FAMILIES

pytestmark = pytest.mark.slow
each_direction = pytest.mark.parametrize("direction", DIRECTIONS)


@pytest.fixture(scope="module")
def trained(copy_data, tmp_path_factory):
    @functools.cache
    def train(family, direction):
        folder = tmp_path_factory.mktemp("model")
        arguments = training_arguments(folder, f"{family}_micro", 200)
        bleu = "--eval-bleu", "--best-checkpoint-metric", "bleu"
        run_fairseq("train", copy_data, *arguments, "--direction", direction, *bleu)
        return folder / "checkpoint_last.pt"

    return train


# The direction is a base class's matter, so two families stand for all from left to right.
@pytest.mark.parametrize(
    ("family", "direction"),
    [*((family, "r2l") for family in FAMILIES), ("rsl_transformer", "l2r"), ("rsl_convs2s", "l2r")],
)
def test_learns_to_copy_and_loses_no_line(trained, copy_data, family, direction):
    checkpoint = trained(family, direction)
    output = run_fairseq("generate", copy_data, "--path", checkpoint)
    sources, translations = printed(output, "S"), printed(output, "H")
    assert sorted(translations) == list(range(101))
    assert sum(translations[line] == sources[line] for line in sources) >= 90
    assert torch.load(checkpoint, weights_only=True)["extra_state"]["val_loss"] > 80  # --eval-bleu
    if family in STEPWISE:
        switch = "--model-overrides", "{'search': 'fairseq'}"
        stock = run_fairseq("generate", copy_data, "--path", checkpoint, *switch)
        assert printed(stock, "H") == translations


@pytest.mark.parametrize("family", FAMILIES)
def test_interactive_answers_every_line(trained, copy_data, family):
    text = f"a b c\n\n{'a ' * 1500}\nd e\n"
    limits = "--buffer-size", 9, "--max-tokens", 100, "--max-len-b", 9
    arguments = "--path", trained(family, "r2l"), *limits
    translations = printed(run_fairseq("interactive", copy_data, *arguments, stdin=text), "H")
    assert [translations[line] for line in (0, 1, 3)] == ["a b c", "", "d e"]
    assert translations[2]


@each_direction
def test_score_reference_agrees_with_decoding(trained, copy_data, direction):
    arguments = "--path", trained("rsl_transformer", direction), "--gen-subset", "valid"
    decoded = run_fairseq("generate", copy_data, *arguments)
    scored = run_fairseq("generate", copy_data, *arguments, "--score-reference")
    right = [
        line for line, text in printed(decoded, "H").items() if text == printed(scored, "H")[line]
    ]
    assert len(right) >= 7
    for line in right:
        found, wanted = (list(map(float, printed(x, "P")[line].split())) for x in (decoded, scored))
        assert found == pytest.approx(wanted, abs=1e-3)


@each_direction
def test_alignments_are_in_reading_order(trained, copy_data, direction):
    arguments = "--path", trained("rsl_convs2s", direction), "--print-alignment"
    hard = run_fairseq("interactive", copy_data, *arguments, stdin="a b c d e\n")
    pairs = [tuple(map(int, pair.split("-"))) for pair in printed(hard, "A")[0].split()]
    assert [target for _, target in pairs] == [0, 1, 2, 3, 4]
    assert sum(source == target for source, target in pairs) >= 4


@pytest.mark.parametrize("family", STEPWISE)
def test_soft_alignments_are_those_of_the_forward_pass(trained, copy_data, family):
    arguments = "--path", trained(family, "r2l"), "--gen-subset", "valid"
    soft = run_fairseq("generate", copy_data, *arguments, "--print-alignment", "soft")
    hard = run_fairseq("generate", copy_data, *arguments, "--print-alignment", "--score-reference")
    right = {line for line, text in printed(soft, "H").items() if text == printed(soft, "T")[line]}
    assert len(printed(soft, "A")) == 9
    assert len(right) >= 7  # Only for those does --score-reference see the same target.
    for line, alignment in printed(soft, "A").items():
        rows = [list(map(float, row.split(","))) for row in alignment.split()]
        assert len(rows) == len(printed(soft, "H")[line].split()) + 1
        assert all(math.isclose(sum(row), 1, abs_tol=1e-4) for row in rows)
        if line in right:
            peaks = [f"{row.index(max(row[:-1]))}-{word}" for word, row in enumerate(rows[:-1])]
            assert peaks == printed(hard, "A")[line].split()


def test_what_cannot_work_is_refused(trained, copy_data, tmp_path):
    forward, backward = (trained("rsl_transformer", direction) for direction in DIRECTIONS)
    with pytest.raises(ValueError, match="cannot mix left-to-right and right-to-left"):
        run_fairseq("generate", copy_data, "--path", f"{forward}:{backward}")
    with pytest.raises(ValueError, match="--prefix-size cannot work"):
        run_fairseq("generate", copy_data, "--path", backward, "--prefix-size", 1)
    arguments = *training_arguments(tmp_path, "rsl_transformer_micro", 10), "--direction", "r2l"
    with pytest.raises(Exception, match="Cannot load") as refusal:
        run_fairseq("train", copy_data, *arguments, "--finetune-from-model", forward)
    assert "trained with --direction l2r" in str(refusal.value.__context__)


def test_size_flags_override_the_preset_and_are_stored(trained):
    state = torch.load(trained("rsl_transformer", "l2r"), weights_only=True)
    assert state["model"]["decoder.layers.1.feed_forward.expand.weight"].shape == (64, 32)
    assert state["cfg"]["model"]["encoder_layers"] == 2
