"""Reversal for right-to-left models, beside the same done to lists."""

import torch
from hypothesis import given
from hypothesis import strategies as st
from toys import make_batch

from rsl_fairseq.models.layers.reversal import (
    reorder_positions,
    reverse_decoder_input,
    source_positions,
)
from rsl_fairseq.models.search.reading_order import to_reading_order
from rsl_fairseq.text.dictionary import EOS, PAD

WORDS = st.lists(st.integers(3, 20), max_size=7)
SENTENCES = st.lists(WORDS, min_size=1, max_size=5)


def batch_of(sentences, left_pad=False):
    lines = [[*words, EOS] for words in sentences]
    return make_batch(lines, lines, left_pad)


@given(SENTENCES)
def test_the_decoder_reads_each_target_backwards_and_its_outputs_come_back_in_order(sentences):
    forward, backward = batch_of(sentences), batch_of([words[::-1] for words in sentences])
    previous = forward["net_input"]["prev_output_tokens"]
    turned, order = reverse_decoder_input(previous, PAD)
    assert turned.equal(backward["net_input"]["prev_output_tokens"])
    assert reverse_decoder_input(turned, PAD)[0].equal(previous)
    assert reorder_positions(backward["target"][..., None], order)[..., 0].equal(forward["target"])


@given(SENTENCES, st.booleans(), st.booleans())
def test_source_positions_ignore_padding_and_leave_eos_last(sentences, left_pad, from_the_end):
    real = batch_of(sentences, left_pad)["net_input"]["src_tokens"].ne(PAD)
    for words, row, kept in zip(sentences, source_positions(real, from_the_end), real, strict=True):
        assert row[kept].tolist() == [*sorted(range(len(words)), reverse=from_the_end), len(words)]
        assert 0 <= row.min() <= row.max() < len(row)


@given(WORDS)
def test_scores_and_alignments_stay_with_their_tokens(words):
    written = torch.tensor([*words[::-1], EOS])
    hypothesis = {
        "tokens": written,
        "positional_scores": -written,
        "attention": written.expand(3, -1),
        "alignment": [(word, at) for at, word in enumerate(words[::-1])],
    }
    turned = to_reading_order(hypothesis)
    assert turned["tokens"].tolist() == turned["attention"][0].tolist() == [*words, EOS]
    assert turned["positional_scores"].equal(-turned["tokens"])
    assert turned["alignment"] == [(word, at) for at, word in enumerate(words)]
