import bz2
import gzip
import lzma
import random

import pytest
from fairseq.data import Dictionary as FairseqDictionary
from fairseq.data.indexed_dataset import MMapIndexedDataset

from rsl_fairseq.corpus.binarize import binarize
from rsl_fairseq.corpus.indexed import count_lines, indexed_writer
from rsl_fairseq.corpus.pseudo import join_shards
from rsl_fairseq.corpus.text_pipeline import TextPipeline, TextSettings, learn_text_pipeline
from rsl_fairseq.demo.files import write_corpus
from rsl_fairseq.demo.grammar import noun_phrase
from rsl_fairseq.demo.lexicon import BEINGS
from rsl_fairseq.errors import UserError
from rsl_fairseq.readers.lines import read_lines, read_pairs
from rsl_fairseq.storage import published, read_json

AWKWARD = ["x@@ y @@ @@@ @", "</s> <pad> <unk> <s>", "a &amp; b & &lt; &at;", "你好，世界 ok"]


def pairs_of(folder, source, target):
    (folder / "s").write_bytes(source)
    (folder / "t").write_bytes(target)
    return list(read_pairs(folder / "s", folder / "t"))


@pytest.mark.parametrize(
    "source",
    [
        b"a b\nc\n",
        b"a\rb\nc\n",
        b"\xef\xbb\xbfa b\r\nc\r\n",
        b"a b\nc",
        b"a b\nc\n\n \n",
        "a\u2028b\nc\u0085\n".encode(),
        " a\t\u00a0b \n\ufeffc\n".encode(),
    ],
)
def test_files_as_people_save_them(tmp_path, source):
    assert pairs_of(tmp_path, source, b"x\ny\n") == [("a b", "x"), ("c", "y")]


def test_blank_lines_inside_keep_their_place(tmp_path):
    wanted = [("a", "x"), ("", ""), ("", "y"), ("b", "")]
    assert pairs_of(tmp_path, b"a\n\n\nb\n\n", b"x\n\ny\n\n") == wanted


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b"a\nb\nc\n", r"t has 2 lines but .*s has 3"),
        (b"a\n", r"t has 2 lines but .*s has 1"),
        (b"a\nb\n\nd\n", r"t has 2 lines but .*s has 4"),
        (b"a\rb\r", r"s has carriage returns but no line feed"),
        (b"a\nb\xe4\n", r"s, line 2, byte 2: this is not UTF-8"),
        ("a\nb\n".encode("utf-16-le"), r"s, line 1: there is a NUL byte"),
    ],
)
def test_bad_files_are_refused(tmp_path, source, message):
    with pytest.raises(UserError, match=message):
        pairs_of(tmp_path, source, b"x\ny\n")


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files_whole_and_cut(tmp_path, suffix, module):
    path, packed = tmp_path / f"text.{suffix}", module.compress(b"a\nb\n" * 500)
    path.write_bytes(packed)
    assert list(read_lines(path)) == ["a", "b"] * 500
    path.write_bytes(packed[:-12])
    with pytest.raises(UserError, match=f"text.{suffix} cannot be read"):
        list(read_lines(path))


def learn(folder, subwords, tokenizer="none", joint=True):
    write_corpus(folder, {"train": 100})
    files = folder / "synthetic.train.en", folder / "synthetic.train.de"
    for path in files:
        path.write_text(path.read_text() + "\n".join(AWKWARD * 5) + "\n")
    settings = TextSettings("en", "de", tokenizer, tokenizer, subwords)
    learn_text_pipeline(folder, settings, [files], 200, joint)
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


@pytest.mark.parametrize("subwords", ["sentencepiece", "bpe"])
@pytest.mark.parametrize("joint", [True, False])
def test_fairseq_reads_what_we_binarize(tmp_path, subwords, joint):
    text = learn(tmp_path, subwords, joint=joint)
    assert (text.source.dictionary.symbols == text.target.dictionary.symbols) == joint
    rows = [("The dog.", "Der Hund."), ("", "leer"), ("a " * 30, "lang"), ("A cat.", "Eine Katze.")]
    assert binarize(tmp_path, "train", rows, 2, 20) == {"kept": 2, "empty": 1, "too_long": 1}
    assert (
        FairseqDictionary.load(str(tmp_path / "dict.de.txt")).symbols
        == text.target.dictionary.symbols
    )
    stored = MMapIndexedDataset(str(tmp_path / "train.en-de.de"))
    assert [text.target.decode(stored[i].tolist()) for i in (0, 1)] == ["Der Hund.", "Eine Katze."]


@pytest.mark.parametrize("vocabulary", [2**16, 2**16 + 1])
def test_the_largest_id_survives(tmp_path, vocabulary):
    with indexed_writer(tmp_path / "x", vocabulary) as append:
        append([4, 2])
        append([vocabulary - 1, 2])
    assert count_lines(tmp_path / "x") == 2
    assert MMapIndexedDataset(str(tmp_path / "x"))[1].tolist() == [vocabulary - 1, 2]


def test_shards_are_joined_in_order_and_counted(tmp_path):
    codec, shards = learn(tmp_path, "bpe").target, [tmp_path / "0", tmp_path / "1"]
    shards[0].write_text("S-1\tx\nH-1\t-0.1\tb\nH-0\t-0.2\ta\n")
    shards[1].write_text("H-1\t-0.1\t\nH-0\t-0.1\tc@@ d\nH-2\t-0.3\te\n")
    join_shards(shards, 5, codec, tmp_path / "all")
    assert list(read_lines(tmp_path / "all.txt")) == ["a", "b", "cd", "", "e"]
    for damaged in ("H-0\t0\ta\n", "H-0\t0\ta\nH-0\t0\ta\n", "H-0\t0\ta\nH-1\t0\tcut o"):
        shards[0].write_text(damaged)
        with pytest.raises(UserError, match="not one for each of its 2 sources"):
            join_shards(shards, 5, codec, tmp_path / "all")
    assert count_lines(tmp_path / "all") == 5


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
