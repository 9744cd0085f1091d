"""TSV, CSV, workbooks and records: the right columns on the right sides, or a refusal."""

import json
import random

import pytest
from samples import INPUTS, archive, table, workbook

from rsl_fairseq.cli.corpus import corpus
from rsl_fairseq.errors import UserError
from rsl_fairseq.text.language.codes import matching
from rsl_fairseq.text.readers.lines import LONGEST_LINE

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
        lines("Help page\t{en}\t{de}\tIt was checked.", "Context\tSource\tTarget\tComment"),
        lines("{en}\tDas Hund.\t{de}", "English\tMT\tGerman"),
        lines("{en}\t{de}\tyes\tAnna Meier", "en\tde\tReviewed\tReviewed by"),
        lines("deu\teng\t{de}\t{en}"),
        lines("de\ten\t{de}\t{en}", "source\ttarget\tsrc\ttgt"),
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
        lines("{en}\t{de}\tIt was checked."),
        lines("Help page\t{en}\t{de}"),
        lines("{en}\t{de}\t") * 150 + "A cow.\tEin Kuh.\tEine Kuh.\n",
        lines("{de}\t{en}", "Final\tSource"),
        lines("Help page\t{en}", "Context\tSource"),
        lines("{en}\t{de}", "Source\tVendor A"),
        lines("The web\t{en}\t{de}", "source\ttext\ttranslation"),
        *(
            lines("{en}\tDas Hund.\t{de}", header)
            for header in (
                *("Source\tTarget\tPost-edited", "Source\tTranslation\tRevised translation"),
                *("en\tde\tde_pe", "English\tGerman (MT)\tFinal", "src\ttgt\tref"),
                *("Source\tTarget\tTranslation", "en\tde\tde.1", "English\tGerman (MT)\tTarget"),
            )
        ),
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
    book = workbook(notes=[["By Anna"], ["Words", 1200]], pairs=rows)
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


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        *(("context_column.csv", "Source,Final"), ("context_column.csv", "2,3")),
        *(("post_edits.csv", "source,post-edit"), ("post_edits.csv", "1,3")),
    ],
)
def test_three_columns_of_text_need_columns(capsysbinary, name, columns):
    with pytest.raises(UserError, match="text in 3 of its columns"):
        corpus("en-de", [INPUTS / name])
    corpus("en-de", [INPUTS / name], columns=columns)
    assert capsysbinary.readouterr().out == (INPUTS / "expected.en-de.tsv").read_bytes()


def test_a_skipped_header_must_not_contradict_the_order(read):
    assert read({"p.tsv": lines("{en}\t{de}", "Source\tFinal")}, header=True) == PAIRS
    refused(read, "is ambiguous", {"p.tsv": lines("{de}\t{en}", "Final\tSource")}, header=True)


def test_a_header_does_not_choose_the_sheet(read):
    book = {"p.xlsx": workbook(terms=[("en", "de"), ("dog", "Hund")], pairs=PAIRS)}
    refused(read, "terms, pairs. Set `sheet`", book)
    assert read(book, sheet="pairs") == PAIRS


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_cell_may_be_as_long_as_a_line(read, delimiter):
    def file(text):
        return {"p.csv": table([(text, "x y"), *PAIRS], delimiter=delimiter, quoting=1)}

    assert read(file("a" * 140_000)) == [("a" * 140_000, "x y"), *PAIRS]
    too_long = file(("a" * 999 + "\n") * (LONGEST_LINE // 1000 + 1))
    refused(read, "line 1: a cell that begins here has over 1,048,576 characters", too_long)


@pytest.mark.parametrize("sides", [("en", "de"), ("source", "label")])
def test_exported_labels_read_back_exactly(read, sides):
    draw, pieces = random.Random(0), ['"', '"', "a", "a b", ",", ";", "=1", "\\", "'"]

    def text():
        return "".join(draw.choices(pieces, k=draw.randint(1, 3)))

    for _ in range(100):
        pairs = [(text(), text()) for _ in range(draw.randint(1, 3))]
        rows = [(*pair, draw.choice(["big", "rnn_2"]), draw.choice(["", "-0.5"])) for pair in pairs]
        content = table([(*sides, "teacher", "score"), *rows], dialect="excel-tab")
        assert read({"p.tsv": content}) == pairs, content


@pytest.mark.parametrize("at", range(3))
@pytest.mark.parametrize(
    "null", [{"id": "7", "translation": None}, {"translation": {"en": None, "de": None}}, {}]
)
def test_a_null_record_is_an_empty_pair(read, tmp_path, null, at):
    records, wanted = list(RECORDS["nested"]), list(PAIRS)
    records.insert(at, null)
    wanted.insert(at, ("", ""))
    assert read({"p.jsonl": "\n".join(map(json.dumps, records))}) == wanted
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    parquet.write_table(arrow.Table.from_struct_array(arrow.array(records)), tmp_path / "p")
    stored = {"p.parquet": (tmp_path / "p").read_bytes()}
    assert read(stored) == read(stored, columns=("en", "de")) == wanted


def test_a_missing_side_is_empty_but_other_keys_are_refused(read):
    content = 'null\n{"en": "a"}\n{"en": "b", "de": NaN}\n{"en": "c", "de": "z"}\n'
    assert read({"p.jsonl": content}) == [("", ""), ("a", ""), ("b", ""), ("c", "z")]
    refused(read, "line 5 .* keys are: en, ger", {"p.jsonl": content + '{"en": "d", "ger": "w"}'})
    refused(read, "under en and dee", {"p.jsonl": content}, columns=("en", "dee"))


@pytest.mark.parametrize(
    ("keys", "message"),
    [(("src", "tgt", "pe"), "`pe` may be"), (("source", "text", "translation"), "Name the two")],
)
def test_records_with_two_readings_need_columns(read, keys, message):
    refused(read, message, {"p.jsonl": json.dumps(dict.fromkeys(keys, "a b"))})


@pytest.mark.parametrize(
    ("source", "target", "belong_together"),
    [
        ("en.txt", "de.txt", True),
        ("news-src.eng.txt", "news-ref.deu.txt", True),
        ("en/train.en", "de/train.de", True),
        ("train.en", "test.de", False),
        ("train/en.txt", "test/de.txt", False),
        ("news.en-de.en", "news.de-en.de", False),
        ("part1.en", "part2.de", False),
    ],
)
def test_zipped_files_are_paired_only_if_their_names_agree(read, source, target, belong_together):
    files = {"p.zip": archive({source: lines("{en}"), target: lines("{de}")})}
    assert read(files, members=(source, target)) == PAIRS
    if belong_together:
        assert read(files) == PAIRS
    else:
        refused(read, "Set `members`", files)
