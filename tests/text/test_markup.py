"""WMT's XML and `.sgm`, XLIFF and TMX."""

import tracemalloc

import pytest
from experiments import PUBLIC, needs_public_data
from samples import segments, tmx, xliff_1, xliff_2

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.readers.corpus import Corpus

PAIRS = [("a b", "x"), ("c", "y")]


def side(tag, language, *segs):
    inner = "".join(f'<seg id="{n}">{x}</seg>' if n else f"<seg>{x}</seg>" for n, x in segs)
    return f'<{tag} lang="{language}"><p>{inner}</p></{tag}>'


def wmt(*documents):
    return {"p.xml": f"<dataset>{''.join(documents)}</dataset>"}


def test_wmts_xml_gives_each_translators_reference(read):
    source = side("src", "en", (1, "a &amp; b"), (2, "c"))
    references = side("ref", "de", (2, "y")) + side("ref", "deu", (1, "u"), (2, "v"))
    document = f"<doc>{source}{references.replace('deu', 'de')}{side('hyp', 'de', (1, 'n'))}</doc>"
    assert read(wmt(document)) == [("a & b", "u"), ("c", "y", "v")]


def test_text_without_a_reference_is_left_out_of_wmts_xml(read):
    source, reference = side("src", "en", (1, "a b"), (2, "no")), side("ref", "de", (1, "x"))
    documents = f'<doc testsuite="t">{source}{reference}</doc>', f"<doc>{source}</doc>"
    assert read(wmt(*documents, f"<doc>{source}{reference}</doc>")) == PAIRS[:1]


@needs_public_data
def test_wmts_sample_is_read_as_sacrebleu_reads_it():
    from sacrebleu.dataset.wmt_xml import WMTXMLDataset

    path = PUBLIC / "formats/wmt-sample-src-ref.xml"
    fields = WMTXMLDataset._unwrap_wmt21_or_later(path)
    wanted = [
        (" ".join(x.split()), " ".join(y.split()))
        for x, y in zip(fields["src"], fields["ref:A"], strict=True)
    ]
    assert list(Corpus((path,), ("en", "ha")).rows()) == wanted


@pytest.mark.parametrize("ids", [(1, 1), (None, None), (1, None)])
def test_segments_with_repeated_or_missing_ids_are_paired_in_order(read, ids):
    source = side("src", "en", *zip(ids, ("a b", "c"), strict=True))
    reference = side("ref", "de", *zip(ids, "xy", strict=True))
    assert read(wmt(f"<doc>{source}{reference}</doc>")) == PAIRS
    assert read({"s.sgm": source, "t.sgm": reference}) == PAIRS
    with pytest.raises(UserError, match="ids of these 1 segments do not match"):
        read(wmt(f"<doc>{source}{side('ref', 'de', (1, 'x'))}</doc>"))


def test_shifted_ids_are_refused(read):
    sides = side("src", "en", (1, "a"), (2, "b")), side("ref", "de", (2, "x"), (3, "y"))
    with pytest.raises(UserError, match="do not match"):
        read(wmt(f"<doc>{''.join(sides)}</doc>"))
    with pytest.raises(UserError, match="lacks segment 1"):
        read(dict(zip(("s.sgm", "t.sgm"), sides, strict=True)))


def test_sgm_with_tags_and_text_over_several_lines_and_two_references(read):
    source = '<DOC\ndocid="my doc">\n<seg\n id=1>a\nb</seg><seg id=2>c</seg></DOC>'
    references = segments("x", "y", doc='my doc" sysid="1') + segments(
        "u", "", doc='my doc" sysid="2'
    )
    assert read({"s.sgm": source, "t.sgm": references}) == [("a b", "x", "u"), ("c", "y", "")]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (f"<seg {'a' * 500_000}>a</seg>", "a tag has over 4,096 characters"),
        ("<seg " + "a\n" * 5000, "a tag has over 4,096 characters"),
        ("<seg>" + f"{'a' * 1000}\n" * 1100 + "</seg>", "never closed within 1,048,576"),
        (side("src", "en", (1, "a")) + side("ref", "de", (1, "x")), "holds both languages"),
    ],
    ids=["long tag", "open tag", "long segment", "both languages"],
)
def test_limits_of_sgm(read, source, message):
    with pytest.raises(UserError, match=message):
        read({"s.sgm": source, "t.sgm": segments("x")})


@pytest.mark.slow
def test_sgm_is_not_held_in_memory(tmp_path):
    (path := tmp_path / "a.sgm").write_text(segments(*["a" * 200] * 20_000))
    tracemalloc.start()
    try:
        assert sum(1 for _ in Corpus((path, path), ("en", "de")).rows()) == 20_000
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 2
    finally:
        tracemalloc.stop()


UNITS = (
    '<trans-unit><source><g id="1">a</g><x ctype="lb"/>b<ph>{0}</ph></source><target>x</target>'
    "<alt-trans><source>no</source><target>nein</target></alt-trans></trans-unit>"
    "<trans-unit><source>c</source><target>y</target></trans-unit>"
)
MARKED = '<mrk mtype="seg" mid="1">{}</mrk> <mrk mtype="seg" mid="2">{}</mrk>'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.xlf", xliff_1(UNITS)),
        ("p.xml", xliff_1(UNITS, 'source-language="en"')),
        (
            "p.sdlxliff",
            xliff_1(
                f"<trans-unit><source>a b c</source><seg-source>{MARKED.format('a b', 'c')}"
                f"</seg-source><target>{MARKED.format('x', 'y')}</target></trans-unit>"
            ),
        ),
        (
            "p.xliff",
            xliff_2(
                '<unit><segment><source><pc id="1">a</pc> b</source><target>x<ph id="2"/></target>'
                "</segment><ignorable><source> </source></ignorable>"
                "<segment><source>c</source><target>y</target></segment></unit>"
            ),
        ),
        ("p.tmx", tmx({"ger": "x", "eng_Latn": "a b"}, {"English": "c", "deu": "y"})),
    ],
    ids=["1.2", "no target language", "segmented", "2.0", "tmx"],
)
def test_translators_files_in_both_directions(read, name, content):
    assert read({name: content}) == PAIRS
    assert read({name: content}, ("de", "en")) == [pair[::-1] for pair in PAIRS]


def test_untranslated_and_foreign_xliff(read):
    units = '<trans-unit><source>a</source><target state="new">a</target></trans-unit>'
    assert read({"p.xlf": xliff_1(units)}) == [("a", "")]
    with pytest.raises(UserError, match=r"no text in fr\. It has de, en-US"):
        read({"p.xlf": xliff_1(UNITS)}, ("en", "fr"))
