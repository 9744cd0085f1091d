"""Real text through `Translator` and `rsl translate`, with a stored model."""

import shutil
import sys
from unittest import mock

import pytest
import torch

from rsl_fairseq import Translator, UserError
from rsl_fairseq.cli.translate import translate
from rsl_fairseq.inference.calibration import Hypothesis, best_texts
from rsl_fairseq.text.real_text.hypotheses import SENTENCE_GAP, combine

DOG = "The dog helps my cat."


@pytest.fixture
def model(release_1):
    return release_1 / "run/best"


def test_a_span_leaves_the_translation_of_the_rest_as_it_is(model):
    translator, spans = Translator(model), ["https://a.org/x", "<ph/>", "{name}", "%s", "😀"]
    (plain,) = translator.translate([DOG])
    rows = translator.nbest([f"The dog {span} helps my cat." for span in spans], 2)
    for span, row in zip(spans, rows, strict=True):
        assert [each.text.count(span) for each in row] == [1, 1]
        assert row[0].text.replace(span, " ").split() == plain.split()
    lines = ["", "<br/>", DOG.upper(), DOG.title()]
    assert translator.translate(lines) == ["", "<br/>", plain.upper(), plain]


def test_a_paragraph_gets_the_translations_of_its_sentences(release_1, model):
    sentences = (release_1 / "synthetic.test.en").read_text().splitlines()[:3]
    translator, paragraph = Translator(model), " ".join(sentences)
    wanted = " ".join(translator.translate(sentences))
    assert translator.translate([paragraph, ""]) == [wanted, ""]
    assert Translator(model, split_sentences=False).translate([paragraph]) != [wanted]


def test_calibration_ranks_each_sentence_of_a_line_under_the_penalty_that_it_tries():
    row = [Hypothesis("short.", -2.0, 5), Hypothesis("long.", -5.0, 9)]
    line = combine([row, SENTENCE_GAP, row], 1.0)
    assert best_texts([line], 1.0) == ["short. short."]
    assert best_texts([line], 2.0) == ["long. long."]


@pytest.mark.parametrize(
    ("name", "content"),
    [("terms.tsv", "dog\tKöter\n"), ("terms.csv", "\ufeffde,en\r\nKöter,dog\r\n,cat\r\n")],
)
def test_the_command_uses_a_glossary_and_keeps_tabs(
    model, tmp_path, monkeypatch, capfd, name, content
):
    (tmp_path / name).write_text(content)
    (tmp_path / "text").write_text(f"7\t{DOG}\n\n")
    for scores, start in ((False, "7\t"), (True, "7 ")):
        with (tmp_path / "text").open() as text:
            monkeypatch.setattr(sys, "stdin", text)
            translate(model, scores=scores, glossary=tmp_path / name)
        line, blank = capfd.readouterr().out.splitlines()
        assert line.startswith(start) and "Köter" in line and "Hund" not in line and not blank


def test_a_glossary_without_terms_is_refused(model, tmp_path):
    (tmp_path / "terms.tsv").write_text("dog\t\n")
    for name in ("terms.tsv", "absent.tsv"):
        with pytest.raises(UserError, match=name):
            Translator(model, glossary=tmp_path / name)


def test_a_checkpoint_says_whether_its_model_has_learned_placeholders(model, tmp_path):
    assert not Translator(model)._search._lines.placeholders
    copy = shutil.copytree(model, tmp_path / "model")
    state = torch.load(copy / "model.pt")
    state["cfg"]["task"]["span_share"] = 0.1
    torch.save(state, copy / "model.pt")
    assert Translator(copy)._search._lines.placeholders


def test_the_beam_size_reaches_the_search(model):
    translator = Translator(model, beam=7)
    task = translator._search.task
    with mock.patch.object(task, "build_generator", wraps=task.build_generator) as build:
        translator.translate([DOG])
    assert build.call_args.args[1].beam == 7
    with pytest.raises(UserError, match="beam size must be from 1 to 100, not 0"):
        Translator(model, beam=0)
