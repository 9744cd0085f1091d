from pathlib import Path

import numpy as np
import pytest

from rsl_fairseq.errors import UserError
from rsl_fairseq.evaluation.calibration import Hypothesis, best_texts, choose_penalty
from rsl_fairseq.evaluation.metrics import Scorer
from rsl_fairseq.inference.peer_scores import mean_of_peers
from rsl_fairseq.readers.lines import read_lines

WMT22 = Path(__file__).parents[2] / "shared/data/wmt22"


@pytest.mark.skipif(not WMT22.exists(), reason="WMT22's files are not beside the checkout")
@pytest.mark.parametrize(("system", "bleu"), [("Online-B", 38.3685), ("Online-W", 36.5837)])
def test_published_scores(system, bleu):
    files = (WMT22 / f"generaltest2022.en-de.{name}.de" for name in ("ref.A", f"hyp.{system}"))
    references, translations = (list(read_lines(path)) for path in files)
    assert round(Scorer(references, "de").bleu(translations), 4) == bleu


def test_chinese_is_scored_by_characters():
    score = Scorer(["今天天气很好，我们去公园。"], "zh").score(["今天天气很好，我们去学校。"])
    assert "tok:zh" in score.signature and 50 < score.bleu < 100


def test_a_missing_line_is_never_scored():
    with pytest.raises(UserError, match="1 translations for 2 references"):
        Scorer(["a", "b"], "de").score(["a"])


@pytest.mark.parametrize(("reference", "penalty"), [("a b c d e f g h", 1.7), ("a b c d", 1.0)])
def test_calibration_takes_the_mildest_penalty_that_scores_best(reference, penalty):
    # The longer wins when (9 / 5) ** penalty > 2.5, which is from 1.56 on.
    hypotheses = [[Hypothesis("a b c d", -2.0, 5), Hypothesis("a b c d e f g h", -5.0, 9)]]
    assert choose_penalty(hypotheses, Scorer([reference], "de")) == penalty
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
