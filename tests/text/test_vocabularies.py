"""Vocabularies of stored models and from elsewhere, and the tools that prepare a run's text."""

import json
from dataclasses import replace

import pytest
from experiments import rsl
from samples import INPUTS

from rsl_fairseq.errors import UserError
from rsl_fairseq.storage import write_lines
from rsl_fairseq.text.dictionary import Dictionary
from rsl_fairseq.text.indexed import read_indexed
from rsl_fairseq.text.placeholders import PLACEHOLDERS
from rsl_fairseq.text.readers.lines import read_lines
from rsl_fairseq.text.subwords import BPE
from rsl_fairseq.text.text_pipeline import TextPipeline, TextSettings, text_files
from rsl_fairseq.text.vocabulary import adopt_vocabulary, default_size, learn_vocabulary

NEW = TextSettings("en", "de", "moses", "moses", "bpe")


def test_a_stored_model_keeps_its_tokenization_wherever_it_is_copied(release_1, tmp_path):
    stored = release_1 / "models/hybrid"
    TextPipeline(stored).copy_to(tmp_path / "copy")
    adopt_vocabulary(tmp_path / "adopted", NEW, text_files(stored, "en", "de")[1:])
    for folder in (stored, tmp_path / "copy", tmp_path / "adopted"):
        assert TextPipeline(folder).target.tokenizer.split("Ọ̀rẹ́ ▁") == "Ọ ̀ rẹ ́ ▁"
        assert (folder / "text.json").read_text() == (stored / "text.json").read_text()
    assert NEW.tokenizer("de").split("Ọ̀rẹ́ ▁") == "Ọ̀rẹ́ ␛1"


def test_a_stored_model_keeps_its_reading_of_a_language_code():
    new = replace(NEW, source="ita")
    assert new.tokenizer("ita").split("l'uomo") == "l' uomo"
    assert replace(new, tokenization=1).tokenizer("ita").split("l'uomo") == "l ' uomo"


@pytest.mark.parametrize(
    "line", ["Mr. Erdoğan doesn’t pay $1/2 – it's 3.5%...", "„Größe“ z.B. 5 m² (ca. 10 €) & mehr"]
)
@pytest.mark.parametrize("language", ["en", "de"])
def test_ordinary_english_and_german_have_the_words_of_format_1(language, line):
    old = replace(NEW, tokenization=1)
    assert NEW.tokenizer(language).split(line) == old.tokenizer(language).split(line)


@pytest.mark.parametrize(
    ("folder", "tokenizer", "subwords", "size"),
    [("run/data", "none", "sentencepiece", 400), ("models/hybrid", "moses", "bpe", 300)],
)
def test_ordinary_text_gets_the_ids_of_release_1(
    release_1, tmp_path, folder, tokenizer, subwords, size
):
    bitext = [release_1 / f"run/data/text/train.{code}" for code in ("en", "de")]
    learn_vocabulary(
        tmp_path, TextSettings("en", "de", tokenizer, tokenizer, subwords), bitext, size, True
    )
    new, old = TextPipeline(tmp_path).target, TextPipeline(release_1 / folder).target
    lines = [line for path in bitext for line in read_lines(path)]
    assert list(map(new.encode, lines)) == list(map(old.encode, lines))


def test_a_new_vocabulary_has_format_2_also_when_it_is_adopted(tmp_path):
    write_lines(tmp_path / "text", ["ab ab"])
    learn_vocabulary(tmp_path, NEW, [tmp_path / "text"] * 2, 10, True)
    adopt_vocabulary(tmp_path / "adopted", NEW, text_files(tmp_path, "en", "de")[1:])
    assert json.loads((tmp_path / "adopted/text.json").read_text())["format"] == 2
    foreign = [INPUTS / "overwrite.dict.txt", INPUTS / "fastbpe.codes"] * 2
    adopt_vocabulary(tmp_path / "foreign", NEW, foreign)
    assert TextSettings.load(tmp_path / "foreign").tokenization == 1


def test_fastbpes_codes():
    pieces = BPE(INPUTS / "fastbpe.codes").split("the thin inn")
    assert " ".join(pieces) == "the th@@ i@@ n in@@ n"


def test_a_dictionary_that_overwrites_symbols_has_fairseqs_ids():
    dictionary = Dictionary(INPUTS / "overwrite.dict.txt")
    assert dictionary.symbols[4:] == ["<unk>", "<s>", "</s>", "the", "in"]
    assert dictionary.ids(["the", "in", "new"]) == [7, 8, 3, 2]
    assert dictionary.pieces([4, 7, 6, 2]) == ["the"]


@pytest.mark.parametrize(
    ("subwords", "names", "message"),
    [
        ("bpe", ("composed.vi", "fastbpe.codes"), "composed.vi is no fairseq dictionary: line 1"),
        ("bpe", ("overwrite.dict.txt", "composed.vi"), "composed.vi is not BPE codes"),
        ("sentencepiece", ("overwrite.dict.txt", "fastbpe.codes"), "set text.subwords to bpe"),
    ],
)
def test_files_of_the_wrong_kind_are_named(tmp_path, subwords, names, message):
    with pytest.raises(UserError, match=message):
        adopt_vocabulary(tmp_path, replace(NEW, subwords=subwords), [INPUTS / x for x in names] * 2)


@pytest.mark.parametrize(
    ("source", "pairs", "size"),
    [("en", 9, 1000), ("en", 10_000, 2000), ("en", 10**8, 32_000), ("kor_Hang", 9, 8000)],
)
def test_the_default_size(source, pairs, size):
    assert default_size((source, "de"), pairs) == size


def test_the_tools_keep_raw_lines_beside_the_binarized(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = [f"word{n * 7919 % 3001} {n}" for n in range(3000)]
    texts = {"train.en": ["long " * 99, *words], "train.de": ["lang", *map(str.upper, words)]}
    texts |= {"mono_source.en": ["long " * 99, "New."], "mono_target.de": ["Neu.", "lang " * 99]}
    for name, lines in texts.items():
        write_lines(tmp_path / "data/text" / name, lines)
    rsl("tool", "vocabulary", "--source", "en", "--target", "de", "--joint")
    limits = "--max-length", 50, "--workers", 1
    rsl("tool", "binarize", "train", "train", "en", "de", *limits)
    rsl("tool", "binarize", "unlabelled", "mono_source", "en", *limits)
    rsl("tool", "binarize", "mono_target", "mono_target", "de", *limits)
    codec = TextPipeline(data := tmp_path / "data").target
    assert len(codec.dictionary.symbols) == 1080 + 256
    for raw, binary, wanted in [
        ("train.en", "train.en-de.en", words),
        ("train.de", "train.en-de.de", texts["train.de"][1:]),
        ("unlabelled", "unlabelled.en-de.en", [*words, "New."]),
        ("mono_target", "mono_target.en-de.de", ["Neu."]),
    ]:
        assert list(read_lines(data / f"{raw}.txt")) == wanted
        assert list(map(codec.decode, read_indexed(data / binary))) == wanted


def test_placeholders_only_lengthen_the_dictionaries(tmp_path):
    (text := tmp_path / "train").write_text("a dog runs <rsl:x0>\n" * 20)
    settings = TextSettings("en", "de", "none", "none", "sentencepiece")
    for name, placeholders in (("plain", False), ("more", True)):
        learn_vocabulary(tmp_path / name, settings, [text, text], 50, True, 1, placeholders)
    plain, more = (TextPipeline(tmp_path / name).source for name in ("plain", "more"))
    assert more.dictionary.symbols == [*plain.dictionary.symbols, *PLACEHOLDERS]
    assert more.encode("a dog <rsl:x0>") == plain.encode("a dog <rsl:x0>")
