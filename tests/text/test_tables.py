"""TSV, CSV, workbooks and records: the right columns on the right sides, or a refusal."""

import json

import pytest
from samples import INPUTS, archive, workbook

from rsl_fairseq.cli.corpus import corpus
from rsl_fairseq.errors import UserError
from rsl_fairseq.text.language.codes import matching

PAIRS = [("The dog.", "Der Hund."), ("A cat, too.", "Eine Katze, auch.")]


def lines(pattern, header=None):
    rows = (pattern.format(n=n, en=en, de=de) for n, (en, de) in enumerate(PAIRS, 1))
    return "\n".join([header, *rows] if header else rows) + "\n"


def refused(read, message, *arguments, **settings):
    with pytest.raises(UserError, match=message):
        read(*arguments, **settings)


@pytest.mark.parametrize(
    "name",
    [
        *("header_codes.tsv", "header_names.tsv", "all_quoted.tsv", "language_columns.tsv"),
        *("sheet.csv", "job.xlf", "memory.tmx.zip"),
    ],
)
def test_files_as_users_have_them(capsysbinary, name):
    corpus("es-en", [INPUTS / name])
    assert capsysbinary.readouterr().out == (INPUTS / "expected.es-en.tsv").read_bytes()


@pytest.mark.parametrize(
    ("wanted", "labels", "found"),
    [
        ("zh", ["cmn_Hans", "yue"], ["cmn_Hans"]),
        ("zh-Hant", ["zh-CN", "zh-TW"], ["zh-TW"]),
        ("en", ["en-US", "eng"], ["eng"]),
        ("en-GB", ["en-US"], []),
        ("eng_Latn", ["en_XX"], ["en_XX"]),
        ("no", ["nob", "nno", "dan"], ["nob"]),
        ("Spanish", ["es-MX", "pt"], ["es-MX"]),
        ("th", ["Thai food", "ไทย"], ["ไทย"]),
        ("src", ["SRC", "sc"], ["SRC"]),
    ],
)
def test_spellings_of_a_language(wanted, labels, found):
    assert matching(wanted, labels) == found


@pytest.mark.parametrize(
    "header",
    [
        *("deu\teng", "ger\tEN-us", "deu_Latn\teng_Latn", "German\tEnglish", "Deutsch\tEnglisch"),
        *("text_de\ttext_en", "Target (German)\tSource (English)", "tgt_text\tsrc_text"),
        *("German (Germany)\tEnglish (US)", "Translation\tOriginal", "My pairs\n\nde\ten"),
    ],
)
def test_a_header_puts_each_side_in_its_place(read, header):
    assert read({"p.tsv": lines("{de}\t{en}", header)}) == PAIRS


@pytest.mark.parametrize(
    "content",
    [
        lines("{n}\t{en}\t{de}"),
        lines("doc-{n}\t{en}\t0,9{n}\t{de}"),
        lines("{en}\t{de}\tCC-BY 2.0 (France)"),
        lines("deu\teng\t{de}\t{en}"),
        lines("{n}\teng_Latn\t{en}\tdeu_Latn\t{de}"),
        lines("de\ten\t{de}\t{en}", "src_lang\ttgt_lang\tsource\ttarget"),
        lines('{n}\t"{de}"\t"{en}"', '"id"\t"de"\t"en"'),
        lines('"{en}"\t"{de}"').replace("\n", "\r"),
        lines("de\ten\n{de}\t{en}") + "\n\n",
        lines("{de};{en}", "de;en"),
    ],
)
def test_ids_languages_and_quotes_are_no_text(read, content):
    assert read({"p.tsv": content}) == PAIRS


def test_rows_of_other_languages_are_no_pairs(read):
    content = "eng\tdeu\tThe dog.\tDer Hund.\neng\tfra\tThe cat.\tLe chat.\n"
    assert read({"p.tsv": content}) == [PAIRS[0], ("", "")]
    assert read({"p.tsv": content}, columns=("3", "4")) == [PAIRS[0], ("The cat.", "Le chat.")]
    refused(read, "no row whose language columns say", {"p.tsv": content * 2}, ("en", "it"))


def test_id_is_indonesian_only_above_text(read):
    assert read({"p.csv": "id,en,ind\n1,a b,c d\n"}, ("id", "en")) == [("c d", "a b")]
    assert read({"p.csv": "en,id\na b,c d\n"}, ("id", "en")) == [("c d", "a b")]


def test_scripts_tell_the_sides_of_a_table_without_a_header(read):
    assert read({"p.tsv": "Hi.\t你好。\n"}, ("zh", "en")) == [("你好。", "Hi.")]


@pytest.mark.parametrize("row", [("English", "Englisch"), ("no", "nein"), ("12", "12")])
def test_a_first_pair_of_single_words_is_no_header(read, row):
    assert read({"p.tsv": lines("{en}\t{de}", "\t".join(row))}) == [row, *PAIRS]


@pytest.mark.parametrize(
    "content",
    [
        lines("{de}\t{en}", "French\tEnglish"),
        lines("{de}\t{en}", "fr\tit"),
        lines("{de}\t{en}", "Wixarika\tEnglish"),
        lines("{de}\t{en}\t{en}", "de\ten-GB\ten-US"),
        lines("{n}\t{de}\t{en}", "key\tsecond\tfirst"),
        lines("news\t{en}\t{de}"),
        lines("{n}\t{en}\t{de}\tby Anna"),
        lines("{n}\t{en}"),
    ],
)
def test_an_ambiguous_table_asks_for_columns(read, content):
    refused(read, "is ambiguous: .*Set `columns`", {"p.tsv": content})


def test_quotation_marks_are_text_unless_a_spreadsheet_wrote_them(read):
    doubled = "a b\tx y\n" * 300 + '"Say\n""a"""\tx\n'
    assert read({"p.tsv": doubled})[-1] == ('Say "a"', "x")
    assert read({"p.tsv": '"a"\t"x"\nSay "b"\ty'}) == [('"a"', '"x"'), ('Say "b"', "y")]
    assert read({"p.tsv": '"a\tx\nb"\ty'}) == [('"a', "x"), ('b"', "y")]
    assert read({"p.tsv": '"a"\t"x"'}, format="tsv") == [('"a"', '"x"')]
    refused(read, "set `format: tsv`", {"p.tsv": '"Say "a" now"\t"x"'})


@pytest.mark.parametrize(
    "content",
    [
        lines('"{en}","{de}"'),
        lines("{en};{de}"),
        "\ufeff" + lines("{n};{de};{en};", "Nr.;Deutsch;Englisch;").replace("\n", "\r\n") + ";;;",
        lines("{en}|{de}", "sep=|"),
        lines('"{de}", "{en}"', "de, en"),
    ],
)
def test_csv_as_spreadsheets_save_it(read, content):
    assert read({"p.csv": content}) == PAIRS


def test_csv_that_splits_two_ways_asks_for_the_delimiter(read):
    refused(read, "Set `delimiter`", {"p.csv": "a,b;c\n"})
    assert read({"p.csv": "a,b;c\n"}, delimiter=";") == [("a,b", "c")]


def test_a_workbooks_sheet_of_pairs(read):
    rows = [["Title"], [], ["de", "en"], ["Der_x000D_\nHund.", "The dog."], [2020, 2020], ["#N/A"]]
    book = workbook(notes=[["by", "Anna"]], pairs=rows)
    assert read({"p.xlsx": book}) == [PAIRS[0], ("2020", "2020")]
    two = {"p.xlsx": workbook(one=PAIRS[:1], two=PAIRS[1:])}
    refused(read, "one, two. Set `sheet`", two)
    assert read(two, sheet="two") == PAIRS[1:]
    refused(read, "is no XLSX workbook", {"p.xlsx": archive({"a": "b"})})
    refused(read, "Save it as XLSX or CSV", {"p.xls": b"\xd0\xcf"})


RECORDS = {
    "nested": [{"id": "7", "translation": {"de": de, "en": en}} for en, de in PAIRS],
    "flores": [{"id": 7, "sentence_deu_Latn": de, "sentence_eng_Latn": en} for en, de in PAIRS],
    "stated": [{"src": de, "tgt": en, "src_lang": "deu", "tgt_lang": "eng"} for en, de in PAIRS],
}


@pytest.mark.parametrize("name", RECORDS)
def test_records_as_hugging_face_has_them(read, tmp_path, name):
    assert read({"p.jsonl": "\n".join(map(json.dumps, RECORDS[name]))}) == PAIRS
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    parquet.write_table(arrow.Table.from_pylist(RECORDS[name]), tmp_path / "p")
    stored = (tmp_path / "p").read_bytes()
    assert read({"p.parquet": stored}) == PAIRS
    refused(read, "cannot be read as Parquet", {"p.parquet": stored[:-9]})


def test_zip_archives_as_opus_ships_them(read):
    files = {"README": "r", "LICENSE": "l", "Books.de-en.ids": "1", "Books.de-en.xml": "<a/>"}
    files |= {"Books.de-en.de": lines("{de}"), "Books.de-en.en": lines("{en}")}
    opus = {"de-en.txt.zip": archive(files)}
    assert read(opus) == read(opus, ("eng", "deu")) == PAIRS
    assert read(opus, ("de",)) == [pair[1:] for pair in PAIRS]
    anki = {"deu.txt": lines("{en}\t{de}"), "_about.txt": "a", "__MACOSX/._deu.txt": "m"}
    assert read({"deu-eng.zip": archive(anki)}) == PAIRS
    several = {"p.zip": archive(files | {"dev.en": "a b", "dev.de": "x y"})}
    refused(read, r"dev\.en, dev\.de\. Set `members`", several)
    assert read(several, members=("dev.en", "dev.de")) == [("a b", "x y")]
    refused(read, "cannot be read as a zip archive", {"p.zip": archive(files)[:-30]})
