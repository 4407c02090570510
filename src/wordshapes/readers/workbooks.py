"""Loads a sheet of an Excel workbook as rows of strings, with fastexcel and Polars.

fastexcel ignores merged cells and allocates a sheet's whole range, so both are read from the XML.
"""

import re
from io import BytesIO
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

import fastexcel

from wordshapes.core.errors import UserError
from wordshapes.readers.archives import InputFile

MAX_CELLS = 50_000_000
MAX_UNPACKED_BYTES = 2**31
_NONEMPTY_CELL = re.compile(rb' r="([A-Z]+)(\d+)"[^>]*+(?<!/)><(?!/)')
_MERGED_RANGE = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')


def read_sheet(file: InputFile, title: str | None, hint: str) -> list[list[str]]:
    """Return the rows of the one non-empty sheet that matches `title`, or raise with `hint`."""
    content = file.stream.read()
    try:
        if not (sheets := _read_nonempty_sheets(ZipFile(BytesIO(content)), file)):
            return []
        if len(titles := [name for name in sheets if title in (None, name)]) != 1:
            raise UserError(f"{file.path}: {hint} one of: {', '.join(sheets)}.")
        xml, height, width = sheets[titles[0]], 0, 0
        last_rows = {cell[1]: cell[2] for cell in _NONEMPTY_CELL.finditer(xml)}  # by column
        for letters, row_number in last_rows.items():
            height, width = max(height, int(row_number)), max(width, _parse_column(letters) + 1)
            if height * width > MAX_CELLS:
                raise UserError(
                    f"{file.path}: with cell {(letters + row_number).decode()}, the sheet spans "
                    f"over {MAX_CELLS:,} cells. Delete the cells outside the table, or use CSV."
                )
        workbook = fastexcel.read_excel(content)
        sheet = workbook.load_sheet(titles[0], header_row=None, skip_rows=0, dtypes="string")
    except fastexcel.FastExcelError, BadZipFile, KeyError, ElementTree.ParseError:
        raise UserError(f"{file.path}: it is corrupt, has a password, or is not .xlsx.") from None
    rows = list(map(list, sheet.to_polars().fill_null("").iter_rows()))
    indexes = {column.absolute_index: column.index for column in sheet.available_columns()}
    for letters, top, bottom in _MERGED_RANGE.findall(xml):
        if (index := indexes.get(_parse_column(letters))) is not None:
            for row in rows[int(top) : int(bottom)]:  # Fill down only: a title stays one cell.
                row[index] = rows[int(top) - 1][index]
    return rows


def _read_nonempty_sheets(archive: ZipFile, file: InputFile) -> dict[str, bytes]:
    """Return the XML of each sheet that has a value or an inline string, by title."""
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise UserError(f"{file.path}: the workbook unpacks to over 2 GiB. Save it as CSV.")
    relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.attrib["Target"].split("xl/")[-1] for link in relations}
    sheets = {
        sheet.attrib["name"]: archive.read(f"xl/{targets[value]}")
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("*/{*}sheet")
        for key, value in sheet.items()
        if key.endswith("}id")
    }
    return {title: xml for title, xml in sheets.items() if re.search(rb"[/:](v|is)>", xml)}


def _parse_column(letters: bytes) -> int:
    """Return a column's index: 0 for A, and 26 for AA."""
    return sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1])) - 1
