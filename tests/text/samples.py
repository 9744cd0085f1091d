"""Small files in each format."""

import csv
import io
import zipfile
from pathlib import Path

INPUTS = Path(__file__).with_name("inputs")


def tmx(*units, head=""):
    variants = (
        "".join(f'<tuv xml:lang="{code}"><seg>{text}</seg></tuv>' for code, text in unit.items())
        for unit in units
    )
    return f"{head}<tmx><body>{''.join(f'<tu>{each}</tu>' for each in variants)}</body></tmx>"


def segments(*lines, doc="d"):
    inner = "\n".join(f'<seg id="{at}">{line}</seg>' for at, line in enumerate(lines, 1))
    return f'<doc docid="{doc}">\n{inner}\n</doc>\n'


def xliff_1(units, languages='source-language="en-US" target-language="de"'):
    """A unit without attributes is approved."""
    units = units.replace("<trans-unit>", '<trans-unit approved="yes">')
    return (
        '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2"'
        ' xmlns:sdl="http://sdl.com/FileTypes/SdlXliff/1.0" xmlns:mq="MQXliff"'
        ' xmlns:m="http://www.memsource.com/mxlf/2.0">'
        f"<file {languages}><body><group>{units}</group></body></file></xliff>"
    )


def xliff_2(units):
    return (
        '<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en"'
        f' trgLang="de-DE"><file id="f">{units}</file></xliff>'
    )


def table(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def workbook(**sheets):
    from openpyxl import Workbook

    book = Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def archive(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as opened:
        for name, content in files.items():
            opened.writestr(name, content)
    return file.getvalue()
