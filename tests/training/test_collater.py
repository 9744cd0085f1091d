import torch
from fairseq.data import language_pair_dataset
from hypothesis import given
from hypothesis import strategies as st

from rsl_fairseq.text.dictionary import EOS, PAD
from rsl_fairseq.training.data.collater import Row, collate

LINES = st.lists(st.integers(3, 20), max_size=6).map(lambda words: torch.tensor([*words, EOS]))


def rows_with(paraphrases):
    scores, others = st.none() | st.floats(-1e4, 0), st.tuples(*[st.none() | LINES] * paraphrases)
    row = st.builds(Row, st.integers(0, 2**40), LINES, LINES, st.booleans(), scores, others)
    return st.lists(row, min_size=1, max_size=5, unique_by=lambda row: row.id)


def padded(lines, width, left):
    gaps = [[PAD] * (width - len(line)) for line in lines]
    pairs = zip(gaps, (line.tolist() for line in lines), strict=True)
    return [gap + line if left else line + gap for gap, line in pairs]


@given(rows_with(0), st.booleans())
def test_each_row_is_as_fairseq_collates_it_but_keeps_its_place(rows, left_pad):
    ours = collate(rows, PAD, left_pad)
    theirs = language_pair_dataset.collate([row._asdict() for row in rows], PAD, EOS, left_pad)
    order = [theirs["id"].tolist().index(row.id) for row in rows]
    for name in ("id", "target"):
        assert ours[name].equal(theirs[name][order])
    for name, value in theirs["net_input"].items():
        assert ours["net_input"][name].equal(value[order])
    assert (ours["ntokens"], ours["nsentences"]) == (theirs["ntokens"], theirs["nsentences"])


@given(st.integers(1, 3).flatmap(rows_with), st.booleans())
def test_labels_and_paraphrases_stay_with_their_rows(rows, left_pad):
    batch, own = collate(rows, PAD, left_pad), [x for x in rows if x.peer_score is not None]
    assert batch["pseudo"].tolist() == [row.pseudo for row in rows]
    assert batch["id"][batch["own_rows"]].tolist() == [row.id for row in own]
    assert batch["peer_scores"].tolist() == [row.peer_score for row in own]
    assert batch["own_ntokens"] == batch["target"][batch["own_rows"]].ne(PAD).sum()
    sources = batch["net_input"]["src_tokens"]
    assert sources.tolist() == padded([row.source for row in rows], sources.size(1), left_pad)
    for number, block in enumerate(batch["paraphrases"].split(len(rows))):
        given = [row.paraphrases[number] for row in rows]
        assert batch["kept"][number].tolist() == [each is not None for each in given]
        lines = [row.source if x is None else x for row, x in zip(rows, given, strict=True)]
        assert block.tolist() == padded(lines, sources.size(1), left_pad)
