"""Checkpoints and model folders of release 1: each family, and each kind of subwords."""

import pytest
from toys import printed, run_fairseq

from rsl_fairseq import Translator

FOLDERS = ["run/base/one", "run/base/two", "models/hybrid", "models/convs2s"]


def stored_translations(release_1, folder):
    lines = (release_1 / f"{folder.rpartition('/')[2]}.translated").read_text().splitlines()
    return [line.split("\t") for line in lines]


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_model_folder_translates_as_it_did(release_1, folder):
    sources = (release_1 / "synthetic.test.en").read_text().splitlines()
    found = [row[0] for row in Translator(release_1 / folder, "cpu").nbest(sources, 1)]
    texts, scores = zip(*stored_translations(release_1, folder), strict=True)
    assert [each.text for each in found] == list(texts)
    assert [each.score for each in found] == pytest.approx(list(map(float, scores)), abs=2e-4)


def test_a_checkpoint_decodes_in_plain_fairseq_as_it_did(release_1):
    model = release_1 / "run/base/two"
    words = "--path", model / "model.pt", "--gen-subset", "valid", "-s", "en", "-t", "de", "--cpu"
    search = "--lenpen", float((model / "length_penalty.txt").read_text()), "--max-len-a", 2
    text = "--max-len-b", 10, "--post-process", "sentencepiece"
    output = run_fairseq("generate", release_1 / "run/data", *words, *search, *text)
    wanted = (model / "translations/dev.txt").read_text().splitlines()
    assert printed(output, "D") == dict(enumerate(wanted))
