"""Checkpoints and model folders of release 1: each family, and each kind of subwords."""

import pytest
from experiments import allowing_loops
from toys import printed, run_fairseq

from rsl_fairseq import Translator
from rsl_fairseq.text.text_pipeline import TextPipeline

FOLDERS = ["run/base/one", "run/base/two", "models/hybrid", "models/convs2s"]


def stored_translations(release_1, folder):
    lines = (release_1 / f"{folder.rpartition('/')[2]}.translated").read_text().splitlines()
    return [line.split("\t") for line in lines]


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_model_folder_translates_as_it_did(release_1, folder, tmp_path):
    sources = (release_1 / "synthetic.test.en").read_text().splitlines()
    found = [
        row[0]
        for row in Translator(allowing_loops(release_1 / folder, tmp_path), "cpu").nbest(sources, 1)
    ]
    stored = stored_translations(release_1, folder)
    if folder == "run/base/two":
        # Its last line never ends by itself, and was cut at the limit of a longer source.
        text = TextPipeline(release_1 / folder)
        limit = 2 * len(text.source.encode(sources[-1])) + 10
        now, then = (len(text.target.pieces(x)) for x in (found.pop().text, stored.pop()[0]))
        assert now <= limit < then
    texts, scores = zip(*stored, strict=True)
    assert [each.text for each in found] == list(texts)
    assert [each.score for each in found] == pytest.approx(list(map(float, scores)), abs=2e-4)


def test_a_checkpoint_decodes_in_plain_fairseq_as_it_did(release_1):
    model = release_1 / "run/base/two"
    words = "--path", model / "model.pt", "--gen-subset", "valid", "-s", "en", "-t", "de", "--cpu"
    search = "--lenpen", float((model / "length_penalty.txt").read_text()), "--max-len-a", 2
    text = (
        "--max-len-b",
        10,
        "--post-process",
        "sentencepiece",
        "--task",
        "rsl_translation",
        "--allow-loops",
    )
    output = run_fairseq("generate", release_1 / "run/data", *words, *search, *text)
    wanted = (model / "translations/dev.txt").read_text().splitlines()
    assert printed(output, "D") == dict(enumerate(wanted))
