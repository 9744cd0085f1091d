"""Cleaning, subwords, binarizing and joining."""

import random
from unittest.mock import Mock

import pytest

from rsl_fairseq.cli.demo_corpus.files import write_corpus
from rsl_fairseq.cli.demo_corpus.grammar import noun_phrase
from rsl_fairseq.cli.demo_corpus.lexicon import BEINGS
from rsl_fairseq.errors import UserError
from rsl_fairseq.storage import published, read_json
from rsl_fairseq.text.binarize import Limits, binarize
from rsl_fairseq.text.cleaning import Cleaner, HeldOut
from rsl_fairseq.text.indexed import count_lines, indexed_writer
from rsl_fairseq.text.language.tokenizers import make_tokenizer
from rsl_fairseq.text.parallel import parallel_map
from rsl_fairseq.text.readers.lines import read_aligned
from rsl_fairseq.text.text_pipeline import TextPipeline, TextSettings
from rsl_fairseq.text.vocabulary import learn_vocabulary

AWKWARD = ["x@@ y @@ @@@ @", "</s> <pad> <unk> <s>", "a &amp; b & &lt; &at;", "你好，世界 ok"]


@pytest.mark.parametrize("seed", range(5))
def test_cleaning_keeps_the_first_of_each_whole_pair_that_is_not_held_out(tmp_path, seed):
    draw, words = random.Random(seed), ["", "a", "b", "c", "Ş", "ș", "dev"]
    rows = [tuple(draw.choices(words, k=2)) for _ in range(100)]
    outputs = tmp_path / "s", tmp_path / "t"
    cleaner = Cleaner([Mock(rows=lambda: iter(rows), files=["in.tsv"])], (0, 1), [])
    cleaner.learn()
    counts = cleaner.write(HeldOut([("Dev", "", "Ș")]), True, outputs).counts
    whole = [row for row in rows if all(row)]
    usable = [row for row in whole if row[0] != "dev" and row[1] not in "Şș"]
    assert list(read_aligned(*outputs)) == list(dict.fromkeys(usable))
    assert (counts["empty"], counts["held_out"]) == (100 - len(whole), len(whole) - len(usable))
    assert counts.total() == 100


def test_romanian_diacritics_are_changed_only_when_asked_and_only_in_romanian():
    text = "Şi ţara și Țara"
    assert make_tokenizer("none", "ro", "comma").split(text) == "Și țara și Țara"
    assert make_tokenizer("none", "ro", "cedilla").split(text) == "Şi ţara şi Ţara"
    assert make_tokenizer("none", "ro").split(text) == text
    assert make_tokenizer("none", "tr", "comma").split(text) == text


@pytest.mark.parametrize("count", [0, 3, 7, 100])
def test_work_in_several_processes_keeps_its_order(count):
    assert list(parallel_map(str, range(count), 3, size=3)) == list(map(str, range(count)))


def learn(folder, subwords, tokenizer="none", joint=True):
    write_corpus(folder, {"train": 100})
    files = folder / "synthetic.train.en", folder / "synthetic.train.de"
    for path in files:
        path.write_text(path.read_text() + "\n".join(AWKWARD * 5) + "\n")
    settings = TextSettings("en", "de", tokenizer, tokenizer, subwords)
    learn_vocabulary(folder, settings, files, 200, joint)
    return TextPipeline(folder)


@pytest.mark.parametrize("subwords", ["sentencepiece", "bpe"])
@pytest.mark.parametrize("tokenizer", ["none", "jieba"])
def test_any_text_of_known_characters_comes_back(tmp_path, subwords, tokenizer):
    codec, draw = learn(tmp_path, subwords, tokenizer).target, random.Random(0)
    pieces = ["@", "@@", "&", "&lt;", "&at;", "<", "</s>", "<pad>", " ", "你", "，", "Der", "ß"]
    noise = (" ".join("".join(draw.choices(pieces, k=9)).split()) for _ in range(200))
    for line in [*AWKWARD, *noise]:
        ids = codec.encode(line)
        assert min(ids[:-1]) > 3
        assert codec.decode(ids) == line


def test_sentencepiece_spells_unseen_characters_but_never_a_new_line(tmp_path):
    codec = learn(tmp_path, "sentencepiece").target
    assert codec.decode(codec.encode("ş ș 🙂")) == "ş ș 🙂"
    assert codec.decode(codec.dictionary.ids(["a", "<0x0A>", "b"])) == "a b"


def test_moses_splits_punctuation_and_joins_it_again(tmp_path):
    codec = learn(tmp_path, "bpe", "moses").target
    ids = codec.encode("Der Mann, die Frau & das Kind.")
    assert codec.dictionary.pieces(ids)[-2].endswith("d")
    assert codec.decode(ids) == "Der Mann, die Frau & das Kind."


@pytest.mark.slow
@pytest.mark.parametrize("subwords", ["sentencepiece", "bpe"])
@pytest.mark.parametrize("joint", [True, False])
def test_fairseq_reads_what_we_binarize(tmp_path, subwords, joint):
    from fairseq.data import Dictionary as FairseqDictionary
    from fairseq.data.indexed_dataset import MMapIndexedDataset

    text = learn(tmp_path, subwords, joint=joint)
    assert (text.source.dictionary.symbols == text.target.dictionary.symbols) == joint
    rows = [("The dog.", "Der Hund."), ("", "leer"), ("a " * 30, "lang"), ("a", "Der " * 9)]
    rows.append(("A cat.", "Eine Katze."))
    sides = [(text.source, tmp_path / "train.en-de.en"), (text.target, tmp_path / "train.en-de.de")]
    counts = binarize(rows, sides, Limits(20, 3))
    assert counts == {"kept": 2, "empty": 1, "too_long": 1, "ratio": 1}
    assert (
        FairseqDictionary.load(str(tmp_path / "dict.de.txt")).symbols
        == text.target.dictionary.symbols
    )
    stored = MMapIndexedDataset(str(tmp_path / "train.en-de.de"))
    assert [text.target.decode(stored[i].tolist()) for i in (0, 1)] == ["Der Hund.", "Eine Katze."]


@pytest.mark.slow
@pytest.mark.parametrize("vocabulary", [2**16, 2**16 + 1])
def test_the_largest_id_survives(tmp_path, vocabulary):
    from fairseq.data.indexed_dataset import MMapIndexedDataset

    with indexed_writer(tmp_path / "x", vocabulary) as append:
        append([4, 2])
        append([vocabulary - 1, 2])
    assert count_lines(tmp_path / "x") == 2
    assert MMapIndexedDataset(str(tmp_path / "x"))[1].tolist() == [vocabulary - 1, 2]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "result").write_text("old")
    with pytest.raises(OSError, match="full"), published(tmp_path / "result") as draft:
        draft.write_text("half")
        raise OSError("full")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("result", "old")]


def test_a_file_of_a_later_format_is_refused(tmp_path):
    (tmp_path / "text.json").write_text('{"format": 2}')
    with pytest.raises(UserError, match="Upgrade"):
        read_json(tmp_path / "text.json")


@pytest.mark.parametrize(
    ("noun", "determiner", "case", "plural", "english", "german"),
    [
        (0, "a", "nom", False, "an old man", "ein alter Mann"),
        (0, "the", "acc", False, "the old man", "den alten Mann"),
        (1, "my", "dat", False, "my old woman", "meiner alten Frau"),
        (2, "a", "acc", False, "an old child", "ein altes Kind"),
        (2, "the", "dat", True, "the old children", "den alten Kindern"),
    ],
)
def test_the_demos_german_agrees(noun, determiner, case, plural, english, german):
    assert noun_phrase(BEINGS[noun], determiner, ["old", "alt"], case, plural) == (english, german)
