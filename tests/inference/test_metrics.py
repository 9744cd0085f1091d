"""BLEU's tokenizer, Unicode forms, chrF++ and the statistics of sentences."""

import sys
import unicodedata

import pytest
import sacrebleu

from rsl_fairseq.errors import UserError
from rsl_fairseq.inference.bleu_tokenizers import bleu_tokenizer, check_bleu_tokenizer
from rsl_fairseq.inference.metrics import Scorer

REFERENCES = ["Der Hund bellt sehr laut.", "Eine Katze schläft im Haus.", "Wir gehen heute heim."]
LINES = ["Der Hund bellt sehr leise.", "Die Katze schläft im Haus.", "Wir gehen heim."]


@pytest.mark.parametrize(
    ("codes", "name"),
    [
        ("zh zho_Hans cmn chi zh-TW yue lzh Chinese", "zh"),
        ("ja jpn jp jpn_Jpan ja_XX", "ja-mecab"),
        ("ko kor kor_Hang", "ko-mecab"),
        ("th tha_Thai lo lao km khm my bur mya_Mymr shn bo dzo", "char"),
        ("en deu vi hi ar am hch tgt zh-Latn", "13a"),
    ],
)
def test_the_tokenizer_follows_the_script_in_any_spelling_of_the_code(codes, name):
    assert {bleu_tokenizer(code) for code in codes.split()} == {name}


@pytest.mark.parametrize(
    ("line", "name"), [("ថ្ងៃនេះខ្ញុំនៅផ្ទះ", "char"), ("今天天气很好", "zh"), ("It is 好.", "13a")]
)
def test_the_references_tell_the_script_of_an_unknown_code(line, name):
    assert f"tok:{name}|" in Scorer([[line]], "tgt").score([line]).signature


def test_japanese_has_sacrebleus_own_score():
    pytest.importorskip("ipadic")
    reference, line = "今日は天気がいいので公園に行きます。", "今日は天気がいいので学校に行きます。"
    wanted = sacrebleu.BLEU(trg_lang="ja").corpus_score([line], [[reference]]).score
    assert Scorer([[reference]], "jpn").bleu([line]) == wanted


def test_a_tokenizer_can_be_set_and_an_unusable_one_is_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "sacrebleu.tokenizers.tokenizer_ko_mecab", None)
    assert "tok:char" in Scorer([["가"]], "ko", "char").score(["가"]).signature
    with pytest.raises(UserError, match=r"rsl_fairseq\[mecab\].*evaluation.bleu_tokenizer"):
        check_bleu_tokenizer("kor")
    with pytest.raises(UserError, match="has no tokenizer 14b"):
        check_bleu_tokenizer("de", "14b")


@pytest.mark.parametrize("forms", [("NFC", "NFD"), ("NFD", "NFC")])
def test_unicode_forms_score_alike(forms):
    reference, line = (unicodedata.normalize(x, "Hôm nay trời rất đẹp và mát.") for x in forms)
    score = Scorer([[reference]], "vi").score([line])
    assert (score.bleu, score.chrf, score.chrf_pp) == pytest.approx((100, 100, 100))


def test_a_line_without_a_reference_is_not_scored():
    score = Scorer([REFERENCES[:1], [""]], "de").score(REFERENCES[:2])
    assert (score.bleu, score.chrf) == pytest.approx((100, 100))


@pytest.mark.parametrize(
    ("name", "field", "metric"),
    [
        ("bleu", "bleu", sacrebleu.BLEU()),
        ("chrf", "chrf", sacrebleu.CHRF()),
        ("chrf++", "chrf_pp", sacrebleu.CHRF(word_order=2)),
    ],
)
def test_scores_and_resampled_statistics_equal_sacrebleus(name, field, metric):
    scorer, sample = Scorer([[line] for line in REFERENCES], "de"), [2, 0, 0]
    assert getattr(scorer.score(LINES), field) == metric.corpus_score(LINES, [REFERENCES]).score
    wanted = metric.corpus_score([LINES[x] for x in sample], [[REFERENCES[x] for x in sample]])
    sums = scorer.statistics(LINES, name)[sample].sum(0)
    assert scorer.from_statistics(sums, name) == wanted.score
