"""A program that writes each visible sheet of a workbook as CSV: `sheets.py WORKBOOK FOLDER`.

Calamine holds a whole sheet, with a copy of a shared text in each of its cells, and aborts its
process if that does not fit. So it runs by itself, and to start quickly imports none of Trodden.
"""

import csv
import json
import sys
from datetime import datetime
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

LINE_BREAK = "\uffff"  # in a cell, so that a row's number is its line's. It is no character

_EXACT = 1 << 53  # a larger number has lost digits


def write_sheets(workbook: Path, folder: Path) -> list[str]:
    """Return their names. Each file is named by its place among them."""
    with workbook.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    shown = SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible
    names = [it.name for it in book.sheets_metadata if (it.typ, it.visible) == shown]
    for number, name in enumerate(names):
        sheet = book.get_sheet_by_name(name)
        with (folder / str(number)).open("w", encoding="utf-8", newline="") as out:
            if sheet.start:
                csv.writer(out).writerows(map(_text, row) for row in sheet.iter_rows())
    return names


def _text(cell: object) -> object:
    if isinstance(cell, str):
        return cell.replace("\n", LINE_BREAK).replace("\r", "")
    if isinstance(cell, float):
        if abs(cell) >= _EXACT:
            return f"{cell:.5E}"  # as a spreadsheet shows it, by which a rounded id is known
        return int(cell) if cell.is_integer() else f"{cell:.15g}"
    if isinstance(cell, bool):
        return str(cell).lower()
    return cell.isoformat(" ", "milliseconds") if isinstance(cell, datetime) else cell


if __name__ == "__main__":
    try:
        print(json.dumps(write_sheets(*map(Path, sys.argv[1:]))))
    except (CalamineError, OSError) as error:
        sys.exit(str(error))
