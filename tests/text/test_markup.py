"""WMT's XML and `.sgm`, XLIFF and TMX."""

import tracemalloc
from xml.sax.saxutils import escape

import pytest
from experiments import PUBLIC, needs_public_data
from samples import INPUTS, segments, tmx, xliff_1, xliff_2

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


def test_sgm_is_not_held_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("rsl_fairseq.text.readers.preprocessed.FIRST_LINES", 10)
    (path := tmp_path / "a.sgm").write_text(segments(*["a" * 1000] * 1000))
    corpus = Corpus((path, path), ("en", "de"), segmented=False)
    tracemalloc.start()
    try:
        assert sum(1 for _ in corpus.rows()) == 1000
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


@pytest.mark.parametrize(
    ("name", "pairs"),
    [
        (
            "line_breaks.tmx",
            [
                ("Close the valve before cleaning.", "Ventil schließen vor der Reinigung."),
                ("Weight two tons", "Gewicht zwei Tonnen"),
            ],
        ),
        (
            "tracked_changes.xlf",
            [("Line one line two", "Zeile eins Zeile zwei"), ("A red dog.", "Ein roter Hund.")],
        ),
        ("untranslated.xlf", [("A dog runs.", ""), ("A cat.", "Eine Katze.")]),
    ],
)
def test_files_from_translation_tools(name, pairs):
    assert list(Corpus((INPUTS / name,), ("en", "de")).rows()) == pairs


def code(markup, name="ph"):
    return f'<{name} i="1">{escape(markup)}</{name}>'


def unit(source="A dog.", target="Ein Hund.", on_unit="", on_target="", more=""):
    return (
        f'<trans-unit id="1" {on_unit}><source>{source}</source>'
        f"<target {on_target}>{target}</target>{more}</trans-unit>"
    )


@pytest.mark.parametrize(
    "inline",
    [
        *map(code, ("<BR>", "<w:tab/>", "<text:line-break/>", "</li><li>", "\\n", "{\\tab}", "\t")),
        *map(code, ("&nbsp;", "&#10;", '<mq:ch val="\n" />', '<mq:rxt val="&lt;br&gt;"/>')),
        *(code("</p>", "ept"), code("\\par ", "ut"), '<ph type="lb"/>', '<x ctype="x-tab"/>'),
        *('<x equiv-text="&#10;"/>', '<ph subType="xlf:lb"/>', '<cp hex="000B"/>', "<br/>"),
    ],
)
def test_a_break_is_a_space(read, inline):
    """Even beside quotation marks, where an unknown placeholder would leave none."""
    assert read({"p.tmx": tmx({"en": f'"a"{inline}"b"', "de": "x"})}) == [('"a" "b"', "x")]


@pytest.mark.parametrize(
    ("marked", "text"),
    [
        ('one<x id="1"/><x id="2"/>two.<ph x="3"/>Three<x id="4"/>.', "one two. Three."),
        ('你<x id="1"/>好', "你好"),
        (f"H{code('<sub>', 'bpt')}2{code('</sub>', 'ept')}O", "H2O"),
        (f'un{code("<b>")}do<g id="1">ne</g>', "undone"),
        (f"pump{code('&shy;')}ing{code('<w:softHyphen/>')}s", "pumpings"),
        (f"E{code('&')}xit caf{code('&eacute;')}", "Exit café"),
        (f"e{code('<w:noBreakHyphen/>')}mail", "e-mail"),
        ('<g ctype="x-html-li">one</g><g ctype="x-html-li">two</g>', "one two"),
        ('a <mrk mtype="x-mq-tc" mq:tctype="del">b</mrk><mrk mq:tctype="ins">c</mrk>', "a c"),
        ('a <mrk mtype="x-sdl-feedback-deleted"><g id="1">b</g></mrk>c', "a c"),
        ('a <sm id="1" type="x:deleted"/>b<ph id="2"/>b<em startRef="1"/>c', "a c"),
        (f"a {code('<w:del>', 'bpt')}b{code('</w:del>', 'ept')}c", "a c"),
        (f"a {code('<w:del>b</w:del><w:ins>', 'bpt')}c{code('</w:ins>', 'ept')}", "a c"),
        ('Use <mrk mtype="protected">Acme</mrk><!-- b -->.', "Use Acme."),
    ],
)
def test_codes_and_deletions_leave_the_text_that_a_reader_sees(read, marked, text):
    files = {"p.xlf": xliff_1(unit(marked, "x") + unit("y", marked))}
    assert read(files) == [(text, "x"), ("y", text)]


def test_codes_that_are_defined_elsewhere(read):
    data = '<originalData><data id="d">&lt;br/></data></originalData>'
    segment = '<segment><source>"a"<ph dataRef="d"/>b</source><target>x</target></segment>'
    assert read({"p.xlf": xliff_2(f"<unit>{data}{segment}</unit>")}) == [('"a" b', "x")]
    tags = '<tag id="1"><ph>&lt;br/></ph></tag><tag id="2"><ph>&lt;softhyphen/></ph></tag>'
    trados = xliff_1(unit('"a"<x id="1"/>b<x id="2"/>c', "x")).replace(
        "<body>", f"<header><sdl:tag-defs>{tags}</sdl:tag-defs></header><body>"
    )
    assert read({"p.sdlxliff": trados}) == [('"a" bc', "x")]
    phrase = xliff_1(unit("a{1}{b>b&lt;b}{2}.", "x", 'm:confirmed="1"') + unit("a {1}", "x"))
    assert read({"p.mxliff": phrase}) == [("a b.", "x"), ("a {1}", "x")]


def trados(status):
    marked = '<mrk mtype="seg" mid="1_x0020_a">{}</mrk>'.format
    definition = f'<sdl:seg-defs><sdl:seg id="1 a" {status}/></sdl:seg-defs>'
    more = f"<seg-source>{marked('A dog.')}</seg-source>{definition}"
    return unit(target=marked("Ein Hund."), more=more)


@pytest.mark.parametrize(
    "units",
    [
        unit(target="A dog."),
        unit(target="A dog.", on_unit='mq:status="ManuallyConfirmed" mq:locked="locked"'),
        unit(on_target='state="needs-review-translation" state-qualifier="fuzzy-match"'),
        unit(on_target='state-qualifier="mt-suggestion"'),
        unit(on_target='state="translated" state-qualifier="rejected-inaccurate"'),
        unit(on_unit='approved="no"', on_target='state="needs-review-translation"'),
        unit(on_unit='translate="no"'),
        f'<group translate="no">{unit()}</group>',
        unit('<mrk mtype="protected">A dog</mrk>.', on_target='state="final"'),
        unit(on_unit='mq:status="PreTranslated" mq:percent="85"'),
        unit(on_unit='m:confirmed="0" m:score="0.85"'),
        unit(on_unit='m:confirmed="0" m:trans-origin="mt"'),
        *map(trados, ('conf="Draft"', 'origin="tm" percent="85"', 'conf="RejectedSignOff"')),
    ],
    ids=range(15),
)
def test_an_unfinished_or_protected_unit_has_no_target(read, units):
    assert read({"p.xlf": xliff_1(units)}) == [("A dog.", "")]


@pytest.mark.parametrize(
    "units",
    [
        unit(),
        unit(on_unit='approved="no"'),
        unit(on_target='state="needs-review-translation"'),
        unit(on_target='state="final" state-qualifier="fuzzy-match"'),
        unit("OK", "OK", on_target='state="translated"'),
        '<group translate="no">{}</group>'.format(unit(on_unit='translate="yes"')),
        unit(on_unit='mq:status="PreTranslated" mq:percent="101" mq:locked="locked"'),
        unit(on_unit='mq:status="Reviewer1Confirmed" mq:percent="85"'),
        unit(on_unit='m:confirmed="1" m:trans-origin="mt"'),
        *map(trados, ('conf="Translated" percent="85"', 'conf="ApprovedSignOff" origin="mt"')),
    ],
    ids=range(11),
)
def test_a_finished_translation_is_kept(read, units):
    assert read({"p.xlf": xliff_1(units)}) in ([("A dog.", "Ein Hund.")], [("OK", "OK")])


@pytest.mark.parametrize(
    ("on_unit", "on_segment", "source"),
    [
        ('translate="no"', "", "a"),
        ("", 'state="initial"', "a"),
        ("", "", '<mrk translate="no">a</mrk>'),
        ("", "", '<sm id="1" translate="no"/>a<em startRef="1"/>'),
    ],
)
def test_unfinished_and_protected_segments_of_xliff_2(read, on_unit, on_segment, source):
    segment = f"<segment {on_segment}><source>{source}</source><target>x</target></segment>"
    assert read({"p.xlf": xliff_2(f"<unit {on_unit}>{segment}</unit>")}) == [("a", "")]
