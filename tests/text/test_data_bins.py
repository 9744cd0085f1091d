"""A data-bin and text in subwords: raw text for scores, and fairseq's own ids for the models."""

import json
import shlex
import shutil

import pytest
from data_bins import fairseq_ids, preprocess
from experiments import rsl, write_config

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.execution.controller import Controller
from rsl_fairseq.storage import write_lines
from rsl_fairseq.text.dictionary import write_dictionary
from rsl_fairseq.text.indexed import read_indexed
from rsl_fairseq.text.readers.corpus import Corpus
from rsl_fairseq.text.text_pipeline import TextPipeline, TextSettings
from rsl_fairseq.text.vocabulary import adopt_vocabulary

RAW = [
    ("It's a cold dog, I think.", "Ein kalter Hund, ja."),
    ("A dog, I think.", "Ein Hund, ja."),
    ("It's cold.", "Kalt, ja."),
]
# Those pairs from three pipelines. No codes would split `dog` in two ways.
KINDS = {
    "escaped": (
        ["It &apos;s a col@@ d do@@ g , I think .", "A d@@ og , I think .", "It &apos;s col@@ d ."],
        ["Ein kal@@ ter H@@ und , ja .", "Ein H@@ und , ja .", "Kal@@ t , ja ."],
        {},
    ),
    "untokenized": (
        ["It'@@ s a col@@ d do@@ g, I think.", "A d@@ og, I think.", "It'@@ s col@@ d."],
        ["Ein kal@@ ter H@@ und, ja.", "Ein H@@ und, ja.", "Kal@@ t, ja."],
        {"source_tokenizer": "none", "target_tokenizer": "none"},
    ),
    "pieces": (
        ["▁It ' s ▁a ▁cold ▁do g , ▁I ▁think .", "▁A ▁d og , ▁I ▁think .", "▁It ' s ▁cold ."],
        ["▁Ein ▁kal ter ▁Hund , ▁ja .", "▁Ein ▁Hund , ▁ <0x6A> a .", "▁Kal t , ▁ja ."],
        {"subwords": "sentencepiece"},
    ),
}
TEXT = {"train": {"source": "train.en", "target": "train.de"}}
TEXT["dev"] = {"source": "valid.en", "target": "valid.de", "segmented": True}
DICTIONARIES = {"source_dictionary": "bin/dict.en.txt", "target_dictionary": "bin/dict.de.txt"}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """For each kind: a bitext with a repeated pair, and with the one pair of dev."""
    folders = {kind: tmp_path_factory.mktemp(kind) for kind in KINDS}
    for kind, (*sides, _) in KINDS.items():
        splits = {"train": [[*x, x[0]] for x in sides], "valid": [x[2:] for x in sides]}
        preprocess(folders[kind], splits)
    return folders


@pytest.fixture
def folder(made, tmp_path):
    return shutil.copytree(made["escaped"], tmp_path, dirs_exist_ok=True)


def planned(folder, **changes):
    config = write_config(folder, **{"data": {"bin": "bin"}} | changes)
    return Controller(config, folder / "run", Machine(cores=1))


def prepared(folder, monkeypatch, **changes):
    steps = planned(folder, **changes).pending("prepare")
    (folder / "run").mkdir()
    monkeypatch.chdir(folder / "run")
    for step in steps:
        rsl(*shlex.split(step.script)[1:])
    return folder / "run/data"


@pytest.mark.parametrize("binarized", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_cleaned_lines_keep_fairseqs_ids(made, tmp_path, monkeypatch, kind, binarized):
    shutil.copytree(made[kind], tmp_path, dirs_exist_ok=True)
    text = KINDS[kind][2]
    given = {"text": {x: y for x, y in text.items() if x != "subwords"}}
    if not binarized:
        text = {"existing": DICTIONARIES, "joint": False, "subwords": "bpe"} | text
        given = {"data": TEXT, "text": text}
    data = prepared(tmp_path, monkeypatch, **given)
    for name, kept in {"train.en-de.en": 2, "train.en-de.de": 2, "valid.en-de.de": 1}.items():
        assert fairseq_ids(data / name) == fairseq_ids(tmp_path / "bin" / name)[:kept]
    assert (data / "sets/dev.tsv").read_text() == "\t".join(RAW[2]) + "\n"
    assert (data / "unlabelled.txt").read_text().splitlines() == [RAW[0][0], RAW[1][0]]
    decode = TextPipeline(data).source.decode
    assert list(map(decode, read_indexed(data / "train.en-de.en"))) == [RAW[0][0], RAW[1][0]]
    with pytest.raises(UserError, match=r"subwords.en is empty, since the data came in subwords"):
        TextPipeline(data).source.encode("A dog.")


def test_other_subwords_of_the_same_text_change_the_key(folder):
    def key():
        text = {"existing": DICTIONARIES, "joint": False, "subwords": "bpe"}
        return planned(folder, data=TEXT, text=text).inputs.training["train"].digest

    before, train = key(), folder / "train.en"
    train.write_text(train.read_text().replace("d@@ og", "do@@ g"))
    assert key() != before


def test_binarized_sources_may_have_raw_references(folder):
    write_lines(folder / "real.de", ["Kalt ( ja )!"])
    files = folder / "bin/valid.en-de.en.bin", folder / "real.de"
    assert list(Corpus(files, ("en", "de")).rows()) == [("It's cold.", "Kalt ( ja )!")]


@pytest.mark.slow
def test_a_large_dictionary_and_the_opposite_direction(folder):
    symbols = [*(f"w{number}" for number in range(70_000)), "one", "two"]
    write_dictionary(folder / "large.txt", symbols)
    splits = {"train": [["one"], ["two"]], "valid": [["two"], ["one"]]}
    preprocess(folder / "x", splits, "--srcdict", folder / "large.txt", "--joined-dictionary")
    inputs = planned(folder / "x", languages={"source": "de", "target": "en"}).inputs
    assert list(inputs.training["train"].corpora[0].rows()) == [("two", "one")]


def cut(path):
    path.write_bytes(path.read_bytes()[:-2])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda x: cut(x / "train.en-de.de.bin"), "train.en-de.de.bin and .idx do not match"),
        (lambda x: cut(x / "train.en-de.de.idx"), "train.en-de.de.bin and .idx do not match"),
        (lambda x: (x / "train.en-de.de.idx").write_bytes(b"TNTIDX"), "--dataset-impl mmap"),
        (lambda x: (x / "train.en-de.de.idx").unlink(), "train.en-de.de.idx does not exist"),
        (lambda x: (x / "valid.en-de.de.bin").unlink(), "lacks valid.en-de.en.bin .* data.dev"),
        (lambda x: (x / "dict.en.txt").unlink(), "data.bin: a dictionary cannot be read"),
        (lambda x: write_dictionary(x / "dict.en.txt", ["a@@"]), "with another dictionary"),
    ],
)
def test_a_damaged_data_bin_is_refused(folder, damage, message):
    damage(folder / "bin")
    with pytest.raises(UserError, match=message):
        planned(folder)


CODES = {"source_subwords": "codes", "target_subwords": "codes"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"data__mono_source": "raw.en"},
            "raw.en is not in the run's subwords, and the run has no",
        ),
        (
            {"data__mono_source": "other.en"},
            "other.en is in subwords, but .* lacks 4 of its first 4",
        ),
        ({"outside_teachers": {"x": {"file": "raw.tsv"}}}, "outside_teachers.x gives raw text"),
        ({"training__consistency": {"file": "raw.tsv"}}, "training of one gives raw text"),
        ({"text__existing": CODES}, "splits only 0 of 1 lines of dev as they are split"),
        ({"text__existing": {"source_subwords": "codes"}}, "and target_subwords"),
        ({"text__target_tokenizer": "none"}, "text.target_tokenizer is none. Set it to moses"),
        ({"text__subwords": "sentencepiece"}, "Set text.subwords to bpe"),
        ({"text__size": 500}, "text.size: the run has the vocabulary of data.bin"),
        ({"languages__target": "fr"}, "lacks train.en-fr.en.bin .* train.en-de.de.bin"),
        ({"data__dev": "bin/valid.en-de.en.bin"}, "holds one language"),
    ],
)
def test_what_cannot_get_the_right_ids_is_refused(folder, changes, message):
    files = {"raw.en": "A dog.", "other.en": "x@@ y z@@ z", "raw.tsv": "a\tb", "codes": "x y 1"}
    for name, line in files.items():
        write_lines(folder / name, [line])
    with pytest.raises(UserError, match=message):
        planned(folder, **changes)


def test_untokenized_subwords_are_refused_under_moses(made, tmp_path):
    with pytest.raises(UserError, match=r"was not tokenized .* Set it to none"):
        planned(shutil.copytree(made["untokenized"], tmp_path / "copy"))


def test_references_that_binarizing_has_lost(tmp_path):
    train = [["a b ."] * 2, ["c d ."] * 2]
    valid = [["b a ."] * 30, ["d c ."] * 29 + ["new c ."]]
    preprocess(tmp_path, {"train": train, "valid": valid, "test": [["a ."], ["new ."]]})
    with pytest.raises(
        UserError, match=r"would not be of real text: .* 1 of the 2 words in test's"
    ):
        planned(tmp_path)
    notes = planned(tmp_path, data__test={}).inputs.warnings
    assert any("<unk> of 1 of the 60 words in dev's" in note for note in notes)
    write_lines(tmp_path / "cased.en", ["A b."])
    with pytest.raises(UserError, match=r"cased.en has capitals"):
        planned(tmp_path, data__test={}, data__mono_source="cased.en")


@pytest.mark.parametrize(
    ("wanted", "escapes"),
    [
        ("R@@ &@@ D 's <", "none"),
        ("R@@ &@@ am@@ p@@ ;@@ D &@@ a@@ p@@ o@@ s@@ ;@@ s &@@ l@@ t@@ ;", "moses"),
    ],
)
def test_raw_text_is_escaped_as_the_dictionarys_text_was(tmp_path, wanted, escapes):
    write_lines(tmp_path / "codes", ["' s</w> 9", "a m 5"])
    write_dictionary(tmp_path / "dict", dict.fromkeys(wanted.split()))
    settings = TextSettings("en", "de", "none", "none", "bpe")
    adopt_vocabulary(tmp_path / "a", settings, [tmp_path / "dict", tmp_path / "codes"] * 2)
    TextPipeline(tmp_path / "a").copy_to(tmp_path / "b")
    codec = TextPipeline(tmp_path / "b").source
    assert codec.pieces("R&D 's <") == wanted.split()
    assert codec.decode(codec.encode("R&D 's <")) == "R&D 's <"
    stored = json.loads((tmp_path / "b/text.json").read_text())
    assert (stored["format"], stored["escapes"]) == (3, escapes)
