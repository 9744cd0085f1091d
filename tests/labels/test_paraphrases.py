"""Paraphrases and their filters. Tests of pretrained models skip where those cannot be had."""

import sys
from collections import Counter
from random import Random

import pytest
import torch
from experiments import call, write_config
from hub import pretrained

from rsl_fairseq.cli.checks.models import check_outside_models
from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.execution.controller import Controller
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.labels.paraphrases.augmenter import Augmenter
from rsl_fairseq.labels.paraphrases.filters import ParaphraseFilter
from rsl_fairseq.labels.paraphrases.settings import Consistency, Filters
from rsl_fairseq.text.dictionary import EOS
from rsl_fairseq.text.language.noise import drop_words, noise_words, swap_words
from rsl_fairseq.text.language.tokenizers import Tokenizer
from rsl_fairseq.training.data.words import WordEditor

LINES = ["A man in a red shirt is walking his dog, slowly.", "", "Two children play in the park."]


def paraphrased(lines, language="en", seed=1, **settings):
    term = Consistency(**{"filters": {"similarity": 0, "length_ratio": (0, 99)}} | settings)
    return [row for _, row in Augmenter(term, language, Hardware())(lines, seed)]


def test_noise_keeps_to_its_rules():
    draws, dropped = Random(0), 0
    for length in [1, 2, 9] * 300:
        words = list(range(length))
        kept = drop_words(words, 0.2, draws)
        assert kept and kept == sorted(set(kept))
        dropped += (length - len(kept)) * (length == 9)
        moved = [at for at, word in enumerate(swap_words(words, draws)) if word != at]
        assert length == 1 or moved == [moved[0], moved[0] + 1]
        noised = [word for word in noise_words(words, -1, draws) if word >= 0]
        assert all(abs(noised.index(word) - at) <= 3 for at, word in enumerate(sorted(noised)))
    assert dropped / 2700 == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize("symbols", [["▁a", "b", "▁c", "▁d", "e"], ["a@@", "b", "c", "d@@", "e"]])
def test_words_are_edited_whole_in_either_kind_of_subwords(symbols):
    editor = WordEditor(["<s>", "<pad>", "</s>", "<unk>", *symbols])
    line = editor.edit(torch.tensor([4, 5, 6, 7, 8, EOS]), lambda words: words[::-1])
    assert line.tolist() == [7, 8, 6, 4, 5, EOS]


def test_chinese_is_edited_by_words():
    (row,) = paraphrased(["我们喜欢北京"], "zh", augmentation="swap", paraphrases=9)
    assert set(row) == {"喜欢我们北京", "我们北京喜欢", ""}


def test_the_filters_of_form_have_the_papers_bounds():
    source, judge = "w " * 13 + "w", ParaphraseFilter(Filters(similarity=0), Tokenizer(), "cpu")
    row = [source, "", *("x " * count for count in (9, 10, 10, 20, 21))]
    wanted = ["duplicate", "empty", "length_ratio", "kept", "duplicate", "kept", "length_ratio"]
    assert judge([source], [row]) == [wanted]


@pytest.mark.slow
@pytest.mark.thorough
def test_the_real_encoder_keeps_paraphrases_and_removes_other_sentences():
    judge = ParaphraseFilter(Filters(encoder=pretrained(Filters().encoder)), Tokenizer(), "cpu")
    rows = [
        ["Two kids are playing in a park.", "The stock market fell again on Monday."],
        ["今天的天气非常好。", "我的电脑坏了。"],
    ]
    assert judge([LINES[2], "今天天气很好。"], rows) == [["kept", "similarity"]] * 2


@pytest.mark.slow
def test_a_masked_lm_replaces_words_in_place():
    settings = {
        "augmentation": "masked_lm",
        "masked_lm": pretrained("distilbert/distilroberta-base"),
    }
    lines = [*LINES, "A <mask> here.", "word " * 700]
    first, blank, second, own_mask, long = (row[0] for row in paraphrased(lines, **settings))
    assert (blank, own_mask, len(long.split())) == ("", "", 700)
    for before, after in ((LINES[0], first), (LINES[2], second)):
        same = [a == b for a, b in zip(before.split(), after.split(), strict=True)]
        assert any(same) and not all(same) and after.endswith(".")


@pytest.mark.parametrize("search", ["beam", "sampling"])
@pytest.mark.slow
@pytest.mark.thorough
def test_a_round_trip_by_pretrained_models_gives_a_row_for_each_line(search):
    legs = dict.fromkeys(("forward", "backward"), pretrained("google-t5/t5-small"))
    lines = ["translate English to German: The house is old.", ""]
    rows = paraphrased(lines, augmentation="round_trip", search=search, paraphrases=2, **legs)
    assert "Haus" in " ".join(rows[0]) and len(rows[0]) == 2 and rows[1] == ["", ""]


@pytest.mark.slow
def test_a_missing_extra_or_model_stops_a_run_before_training(tmp_path, monkeypatch):
    (tmp_path / "empty").mkdir()
    term = {"augmentation": "swap", "fresh": False, "filters": {"encoder": "empty"}}
    controller = Controller(
        write_config(tmp_path, rounds__training__consistency=term), tmp_path / "run", Machine()
    )
    with pytest.raises(UserError, match="empty cannot be loaded"):
        check_outside_models(controller.experiment, controller.steps)
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(UserError, match="needs the extra `augment`"):
        check_outside_models(controller.experiment, controller.steps)


@pytest.mark.slow
def test_the_command_answers_each_line():
    words = "rsl", "augment", "swap", "--lang", "en", "--similarity", 0
    output = call(*words, stdin="\r\n".join(LINES)).split("\n")
    assert [Counter(x.split()) for x in output] == [Counter(x.split()) for x in (*LINES, "")]
    assert output[0] != LINES[0]
