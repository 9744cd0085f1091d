"""Every format, as people save it, and as it goes wrong."""

import bz2
import gzip
import lzma

import pytest
from experiments import PUBLIC, call, needs_public_data
from samples import segments, tmx
from xopen import xopen

from rsl_fairseq.cli.corpus import corpus as print_corpus
from rsl_fairseq.errors import UserError
from rsl_fairseq.text.readers.corpus import Corpus, sacrebleu_files
from rsl_fairseq.text.readers.lines import LONGEST_LINE, read_lines

PAIRS = [("a b", "x"), ("c", "y")]


@pytest.mark.parametrize(
    "source",
    [
        b"a b\nc\n",
        b"a\rb\nc\n",
        b"\xef\xbb\xbfa b\r\nc\r\n",
        b"a b\nc",
        b"a b\nc\n\n \n",
        "a\u2028b\nc\u0085\n",
        " a\t\u00a0b \n\ufeffc\n",
    ],
)
def test_text_as_people_save_it(read, source):
    assert read({"s": source, "t": "x\ny\n"}) == PAIRS


def test_blank_lines_inside_keep_their_place(read):
    wanted = [("a", "x"), ("", ""), ("", "y"), ("b", "")]
    assert read({"s": "a\n\n\nb\n\n", "t": "x\n\ny\n\n"}) == wanted


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b"a\nb\nc\n", r"t has 2 lines but .*s has 3"),
        (b"a\n", r"t has 2 lines but .*s has 1"),
        (b"a\nb\n\nd\n", r"t has 2 lines but .*s has 4"),
        (b"a\rb\r", r"s, line 1: the file has carriage returns but no line feed"),
        (b"a\nb\xe4\n", r"s, line 2, byte 2: this is not UTF-8. Give its `encoding`"),
        ("a\nb\n".encode("utf-16-le"), r"s, line 1: there is a NUL byte"),
        pytest.param("a\n" + "b" * (LONGEST_LINE + 9), "s, line 2: it has over", id="long"),
    ],
)
def test_bad_text_is_refused(read, source, message):
    with pytest.raises(UserError, match=message):
        read({"s": source, "t": "x\ny\n"})


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "gb18030"])
def test_other_encodings_when_named(read, encoding):
    files = {"s": "é\r\nb\r\n".encode(encoding), "t": "ü\ny".encode(encoding)}
    assert read(files, encoding=encoding) == [("é", "ü"), ("b", "y")]


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_compressed_files_whole_and_cut(tmp_path, suffix):
    path, lines = tmp_path / f"text.{suffix}", list(map(str, range(2000)))
    with xopen(path, "wt", threads=0) as file:
        file.write("\n".join(lines))
    assert list(read_lines(path)) == lines
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(UserError, match=f"text.{suffix} cannot be read after line"):
        list(read_lines(path))


@pytest.mark.parametrize(
    ("name", "content", "settings"),
    [
        ("p.tsv", "a b\tx\nc\ty\n", {}),
        ("p.txt", "\ufeff\na b\tx\t\r\nc\ty\t\r\n", {}),
        ("p.tsv", "DE\tEN\nx\ta b\ny\tc\n", {}),
        ("p.tsv", "one\ttwo\na b\tx\nc\ty\n", {"header": True}),
        ("p.tsv", "1\tx\ta b\n2\ty\tc\n", {"columns": ("3", "2")}),
        ("p.tsv", "id\tto\tfrom\n1\tx\ta b\n2\ty\tc\n", {"columns": ("from", "to")}),
        ("p.tsv", '"de"\t"en"\n"x"\t"a\nb"\ny\tc\n', {"format": "quoted_tsv"}),
        ("p.tsv.gz", gzip.compress(b"a b\tx\nc\ty"), {}),
        ("p.jsonl", '{"en": "a\\nb", "de": "x"}\n\n{"de": "y", "en": "c"}', {}),
        ("p.jsonl", '\ufeff{"src": "a b", "tgt": "x"}\r\n{"src": "c", "tgt": "y"}\r\n', {}),
        (
            "p.jsonl.xz",
            lzma.compress(b'{"translation": {"en": "a b", "de": "x"}}\n{"en": "c", "de": "y"}'),
            {},
        ),
        ("p", '{"i": "a b", "o": "x"}\n{"i": "c", "o": "y"}', {"format": "jsonl", "columns": "io"}),
        ("p.tmx", tmx({"EN-us": "a\n b", "de_DE": "x", "fr": "z"}, {"de": "y", "en": "c"}), {}),
        (
            "p.TMX.bz2",
            bz2.compress(
                tmx(
                    {"en": "<bpt>&lt;b&gt;</bpt>a<ept>&lt;/b&gt;</ept> <hi>b</hi>", "de": "x<ph/>"},
                    {"en": "<![CDATA[c]]><!-- note -->", "de": "&#121;"},
                    head='<?xml version="1.0" encoding="UTF-16"?><!DOCTYPE tmx SYSTEM "tmx14.dtd">',
                ).encode("utf-16")
            ),
            {},
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_one_file_of_pairs(read, name, content, settings):
    assert read({name: content}, **settings) == PAIRS


def test_references_follow_the_sources_documents(read):
    source = segments("a b", doc="1") + segments("c", doc="2")
    assert (
        read({"s.sgm": source, "t.sgm": segments("y", doc="2") + segments("x", doc="1")}) == PAIRS
    )


def test_iwslt_training_files_lose_only_their_tags(read):
    def talk(first, second):
        return f"<url>u</url>\n<talkid>1</talkid>\n<title>T</title>\n{first}\n{second}\n</doc>\n"

    files = {"train.tags.en-de.en": talk("a b", "< c"), "train.tags.en-de.de": talk("x", "<y>")}
    assert read(files) == [("a b", "x"), ("< c", "<y>")]


def test_a_unit_without_one_language_has_an_empty_side(read):
    assert read({"p.tmx": tmx({"en": "a"}, {"en": "c", "de": "y"})}) == [("a", ""), ("c", "y")]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"p.tsv": "a\tx\nb\tc\ty\n"}, "p.tsv, line 2 has 3 columns but the first line has 2"),
        (
            {"p.tsv": "My pairs\tof today\nde\ten\nx\ta\n"},
            "line 2 is a header. Delete the lines above",
        ),
        ({"p.txt": "a, x\n"}, "has no column 2: its first line, `a, x`, has one column"),
        ({"p.jsonl": '{"en": "a", "de": "x"}\n{"en": "a"'}, "line 2 is not valid JSON"),
        ({"p.jsonl": '{"en": "a", "de": 5}'}, "line 1 is not an object with text under en and de"),
        ({"p.jsonl": '{"en": "\\ud800", "de": "x"}'}, "line 1 is not valid JSON"),
        ({"p.jsonl": "[" * 100_000}, "line 1 is not valid JSON"),
        ({"p.tmx": tmx({"en": "a", "fr": "x"})}, "no text in de. It has en, fr"),
        ({"p.tmx": tmx({"en-GB": "a", "en-US": "b", "de": "x"})}, "both en-gb and en-us"),
        ({"p.tmx": tmx({"en": "a", "de": "x"})[:-9]}, "cannot be read as XML"),
        ({"p.tmx": tmx({"en": "<hi>" * 999 + "</hi>" * 999, "de": "x"})}, "depth"),
        (
            {"p.tmx": tmx({"en": "&e;", "de": "x"}, head='<!DOCTYPE t [<!ENTITY e SYSTEM "e">]>')},
            "uses the entity &e;",
        ),
        ({"s.sgm": segments("a", "b"), "t.sgm": segments("x")}, "t.sgm has 1 segments.* has 2"),
        ({"s.sgm": segments("a")[:-14], "t.sgm": segments("x")}, "line 2: this <seg> is never"),
        ({"s.sgm": segments("a")}, "Give the other side's file too"),
        ({"s.tsv": "a\tx", "t": "x"}, "Give it alone"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_of_pairs_are_refused(read, files, message):
    with pytest.raises(UserError, match=message):
        read(files)


CUE = "00:00:01,000 --> 00:00:02,000\nHello.\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("{}.srt", f"1\n{CUE}"),
        ("{}.VTT.gz", gzip.compress(b"WEBVTT\n")),
        ("film.srt.{}", f"\ufeff\r\n1\r\n{CUE}"),
        ("{}.txt", f"WEBVTT\n\n{CUE}"),
        ("{}.txt", "[Script Info]\nTitle: A film\n"),
        ("{}.txt", '# A comment\nmsgid ""\nmsgstr ""\n'),
        ("{}.properties", "menu.open=Open\n"),
    ],
    ids=range(7),
)
def test_subtitles_and_resource_files_are_not_lines_of_text(read, name, content):
    files = {name.format(language): content for language in ("en", "de")}
    with pytest.raises(UserError, match="which is not read"):
        read(files)
    with pytest.raises(UserError, match="which is not read"):
        read({name.format("en"): content}, ("en",))
    assert read(files, format="text")


def test_a_stray_time_code_is_text(read):
    assert len(read({"s": f"Good day.\n{CUE}"}, ("en",))) == 3


def test_tokenized_text_is_noticed_and_can_be_undone(read, tmp_path):
    files = {"s": "It &apos;s a dog , I think .\n", "t": "Ein Hund , &quot; Rex &quot; .\n"}
    assert read(files, tokenized=True) == [("It's a dog, I think.", 'Ein Hund, "Rex".')]
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert "`tokenized: true`" in Corpus((tmp_path / "s", tmp_path / "t"), ("en", "de")).warning()


@pytest.mark.slow
def test_sacrebleus_sets_by_name(tmp_path, monkeypatch):
    """From its own folder, as on a machine without internet."""
    (folder := tmp_path / "mtnt2019").mkdir()
    for side, text in {"src": "a b\nc\n", "ref": "x\ny\n"}.items():
        (folder / f"mtnt2019.en-fr.{side}").write_text(text)
    monkeypatch.setenv("SACREBLEU", str(tmp_path))
    assert call("rsl", "corpus", "--langs", "en-fr", "--sacrebleu", "mtnt2019") == "a b\tx\nc\ty\n"
    with pytest.raises(UserError, match=r"wmt14 has no en-vi. It has .*en-de"):
        sacrebleu_files("wmt14", ("en", "vi"))


def test_the_corpus_command_prints_pairs_or_nothing(tmp_path, capsysbinary):
    source, target = tmp_path / "a", tmp_path / "b"
    source.write_bytes(b"a\rb\n\nc\td\n")
    with pytest.raises(UserError, match="b does not exist"):
        print_corpus("en-de", [source, target])
    target.write_bytes(b"x\ny\n")
    with pytest.raises(UserError, match="one line per pair"):
        print_corpus("en-de", [source, target])
    target.write_bytes(b"x\ny\nz")
    print_corpus("en-de", [source, target])
    printed = capsysbinary.readouterr()
    assert printed.out == b"a b\tx\nc d\tz\n"
    assert printed.err == b"Pairs left out for an empty or untranslated side: 1.\n"


def public(languages, *names, **settings):
    return Corpus(tuple(PUBLIC / name for name in names), tuple(languages.split("-")), **settings)


@needs_public_data
def test_wmts_sgm_equals_its_plain_text():
    stem = "formats/newstest2016-enfi"
    rows = list(public("en-fi", f"{stem}-src.en.sgm", f"{stem}-ref.fi.sgm").rows())
    assert rows == list(public("en-fi", f"{stem}.en", f"{stem}.fi").rows())
    assert len(rows) == 3000


@needs_public_data
@pytest.mark.parametrize(
    ("corpus", "pairs"),
    [
        (public("en-fr", "formats/tico19.en-fr.tmx.gz"), 3071),
        (
            public("en-ro", "formats/newstest2019-src.eng.txt", "formats/newstest2019-ref.ron.txt"),
            1997,
        ),
        (
            public("en-vi", *(f"iwslt15/IWSLT15.TED.tst2013.en-vi.{x}.xml" for x in ("en", "vi"))),
            1268,
        ),
        (public("en-de", *(f"wmt14/newstest2014.en-de.{x}" for x in ("en", "de"))), 3003),
        (public("en-de", *(f"multi30k/task1/train.{x}.gz" for x in ("en", "de"))), 29_000),
        (public("zh-en", "tatoeba/cmn-eng.tsv.gz", columns=("2", "1")), 29_155),
        (public("zh-en", "tatoeba/cmn-eng.tsv.gz"), 29_155),
    ],
)
def test_public_files_give_all_their_pairs(corpus, pairs):
    assert sum(map(all, corpus.rows())) == pairs
    assert corpus.warning() is None


@needs_public_data
def test_stanfords_english_vietnamese_is_noticed_as_tokenized():
    assert (
        "looks tokenized" in public("en-vi", "iwslt15/tst2013.en", "iwslt15/tst2013.vi").warning()
    )
