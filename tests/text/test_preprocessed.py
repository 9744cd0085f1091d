"""Text that comes with another pipeline's subword marks."""

import pytest

from rsl_fairseq.text.readers.corpus import Corpus

RAW = [("They feed the dog, I think.", "Sie füttern ihn."), ("It's cold.", "Es ist kalt.")]


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (
            "They fe@@ ed the dog , I think .\nIt &apos;s cold .",
            "Sie füttern ihn .\nEs ist k@@ al@@ t .",
        ),
        ("They fe@@ ed the dog, I think.\nIt'@@ s cold.", "Sie füttern ihn.\nEs ist kalt."),
        (
            "▁They ▁fe ed ▁the ▁dog , ▁I ▁think .\n▁It ' s ▁cold .",
            "Sie füttern ihn.\nEs ist kalt.",
        ),
    ],
)
def test_subwords_are_joined(read, source, target):
    assert read({"s": source, "t": target}) == RAW


def test_segmented_chinese_becomes_raw(read):
    rows = read({"s": "今天 天@@ 气 很 好 ， 我们 去 公@@ 园 。"}, ("zh",))
    assert rows == [("今天天气很好，我们去公园。",)]


def test_a_stray_mark_is_text_and_settings_win(read):
    stray, marked = {"s": "x@@ y\n@@\nOne.\nTwo."}, {"s": "fe@@ ed .\nc@@ old ."}
    assert read(stray, ("en",))[:2] == [("x@@ y",), ("@@",)]
    assert read(stray, ("en",), segmented=True)[:2] == [("xy",), ("@@",)]
    assert read(marked, ("en",), segmented=False)[0] == ("fe@@ ed .",)
    assert read(marked, ("en",), tokenized=False)[0] == ("feed .",)


def test_a_step_gets_every_setting(tmp_path):
    corpus = Corpus((tmp_path,), ("en", "de"), columns=("2", "1"), tokenized=False, sheet="a")
    assert Corpus.from_json(corpus.to_json()) == corpus
