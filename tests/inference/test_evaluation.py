import pytest
from experiments import PUBLIC, needs_public_data

from rsl_fairseq.errors import UserError
from rsl_fairseq.inference.metrics import Scorer
from rsl_fairseq.text.readers.corpus import Corpus


@needs_public_data
@pytest.mark.parametrize(
    ("system", "references", "bleu"),
    [
        ("Online-B", "A", 38.3685),
        ("Online-W", "A", 36.5837),
        ("Online-B", "AB", 52.3153),
        ("Online-W", "AB", 48.8621),
    ],
)
@pytest.mark.slow
def test_published_scores(system, references, bleu):
    names = f"hyp.{system}", *(f"ref.{name}" for name in references)
    files = tuple(PUBLIC / f"wmt22/generaltest2022.en-de.{name}.de" for name in names)
    rows = list(Corpus(files, ("en", "de")).rows())
    scorer = Scorer([row[1:] for row in rows], "de")
    assert round(scorer.bleu([row[0] for row in rows]), 4) == bleu
    few = Scorer([row[1:] for row in rows[:9]], "de").score([row[0] for row in rows[:9]])
    assert f"nrefs:{len(references)}" in few.signature


def test_uncased_tokenized_bleu_is_labelled_and_forgives_case():
    scorer, lines = (
        Scorer([["Der Hund, der bellt, ist alt."]], "de"),
        ["der hund, DER bellt, ist alt."],
    )
    found = scorer.uncased_tokenized(lines)
    assert scorer.bleu(lines) < 60 < found["uncased_tokenized_bleu"] == pytest.approx(100)
    assert "case:lc" in found["uncased_tokenized_signature"]


def test_chinese_is_scored_by_characters():
    score = Scorer([["今天天气很好，我们去公园。"]], "zh").score(["今天天气很好，我们去学校。"])
    assert "tok:zh" in score.signature and 50 < score.bleu < 100


def test_a_missing_line_is_never_scored():
    with pytest.raises(UserError, match="1 translations for 2 references"):
        Scorer([["a"], ["b"]], "de").score(["a"])
