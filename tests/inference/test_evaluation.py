import numpy as np
import pytest
import sacrebleu
from experiments import PUBLIC, needs_public_data

from rsl_fairseq.cli.demo_corpus.grammar import Grammar
from rsl_fairseq.errors import UserError
from rsl_fairseq.inference.calibration import Hypothesis, best_texts, choose_penalty
from rsl_fairseq.inference.metrics import Scorer
from rsl_fairseq.labels.consensus import BETA, agreement
from rsl_fairseq.labels.peer_scores import mean_of_peers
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
    score = Scorer([row[1:] for row in rows], "de").score([row[0] for row in rows])
    assert round(score.bleu, 4) == bleu
    assert f"nrefs:{len(references)}" in score.signature


def test_only_a_real_difference_is_significant():
    grammar = Grammar(seed=1)
    references = [grammar.sentence().german for _ in range(100)]
    control = [line if at % 2 else line[:-9] for at, line in enumerate(references)]
    near = [references[0], *control[1:]]
    scorer = Scorer([[line] for line in references], "de")
    better, hardly, same = scorer.p_values(control, [references, near, control])
    assert better < 0.01 < 0.05 < hardly < same == 1


def test_uncased_tokenized_bleu_is_labelled_and_forgives_case():
    scorer, lines = (
        Scorer([["Der Hund, der bellt, ist alt."]], "de"),
        ["der hund, DER bellt, ist alt."],
    )
    found = scorer.uncased_tokenized(lines)
    assert scorer.bleu(lines) < 60 < found["uncased_tokenized_bleu"] == pytest.approx(100)
    assert "case:lc" in found["uncased_tokenized_signature"]


def test_consensus_is_the_mean_chrf_with_the_other_translations():
    row = ["Der Hund bellt laut.", "Der Hund bellt.", "", "Eine Katze schläft."]
    chrf = sacrebleu.CHRF(beta=BETA)
    for at in (0, 1, 3):
        others = [row[other] for other in (0, 1, 3) if other != at]
        wanted = np.mean([chrf.sentence_score(row[at], [line]).score for line in others])
        assert agreement([row])[0, at] == pytest.approx(wanted, abs=0.01)


def test_chinese_is_scored_by_characters():
    score = Scorer([["今天天气很好，我们去公园。"]], "zh").score(["今天天气很好，我们去学校。"])
    assert "tok:zh" in score.signature and 50 < score.bleu < 100


def test_a_missing_line_is_never_scored():
    with pytest.raises(UserError, match="1 translations for 2 references"):
        Scorer([["a"], ["b"]], "de").score(["a"])


@pytest.mark.parametrize(("reference", "penalty"), [("a b c d e f g h", 1.7), ("a b c d", 1.0)])
def test_calibration_takes_the_mildest_penalty_that_scores_best(reference, penalty):
    # The longer wins when (9 / 5) ** penalty > 2.5, which is from 1.56 on.
    hypotheses = [[Hypothesis("a b c d", -2.0, 5), Hypothesis("a b c d e f g h", -5.0, 9)]]
    assert choose_penalty(hypotheses, Scorer([[reference]], "de")) == penalty
    assert best_texts(hypotheses, penalty) == [reference]


def test_m_is_the_mean_over_the_other_scorers(tmp_path):
    scores = np.random.default_rng(0).normal(size=(3, 5, 3))  # scorer, line, teacher
    parts = [[tmp_path / f"{scorer}{shard}.npy" for shard in "ab"] for scorer in range(3)]
    for scorer, paths in enumerate(parts):
        for path, rows in zip(
            paths, np.split(np.delete(scores[scorer], scorer, 1), [2]), strict=True
        ):
            np.save(path, rows)
    for student in range(3):
        wanted = np.delete(scores, student, 0)[..., student].mean(0)
        assert mean_of_peers(parts, student) == pytest.approx(wanted)
