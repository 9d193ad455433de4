import gzip
import io
import zipfile
from datetime import date, datetime
from decimal import Decimal

import pytest
import xlsxwriter

from trodden.models.errors import InputError
from trodden.streams.files.catalogues.catalog import read_catalog
from trodden.streams.files.logs.log import scan_log

NOON = datetime.fromisoformat("2024-01-31T12:00:00.250")


def workbook(corner=(0, 0), **sheets):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"default_date_format": "dd/mm/yy", "in_memory": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
                sheet.write_row(corner[0] + number, corner[1], row)
            if name == "hidden":
                sheet.hide()
    return out.getvalue()


def test_a_catalogue_is_what_its_csv_is(write):
    rows = [
        ["Spring range"],
        ["item_id", "title", "price", "in_stock", "published", "note"],
        [12345678901234, 'A "big"; mug', 0.1 + 0.2, True, date(2024, 2, 1), "two\nlines"],
        ["007", "Café", 7, False, None, None],
    ]
    text = (
        "item_id,title,price,in_stock,published,note\n"
        '12345678901234,"A ""big""; mug",0.3,true,2024-02-01,"two\nlines"\n007,Café,7,false,,'
    )

    items = read_catalog(write(workbook((2, 1), Items=rows), "a.xlsx")).items

    assert items == read_catalog(write(text)).items
    assert [it.is_in_stock() for it in items] == [True, False]


def test_a_rejected_row_has_the_number_that_the_sheet_shows(write):
    rows = [["ts", "user", "item", "note"], [NOON, 1, "a", "x\ny"], [], [NOON, 1e17, "a"]]

    log = scan_log(write(gzip.compress(workbook((3, 2), Log=rows)), "a.xlsx.gz"))

    assert log.whole().rows["time", "visitor_id"].rows() == [(1706702400250, "1")]
    [(line, reason, _)] = log.account.rejected()
    assert (line, "rounded by a spreadsheet" in reason) == (7, True)


def test_orders_may_go_on_in_another_sheet_and_other_sheets_are_named(write, tmp_path):
    header = ["Invoice", "StockCode", "Quantity", "InvoiceDate", "Price", "Customer ID"]
    both, later = [1, "a", 2, NOON, 1.125, 7], [2, "b", 1, NOON, 3, 7]
    book = workbook(
        Notes=[["Exported by", "Ann"]],
        First=[header, both],
        Empty=[],
        Second=[header, both, later, [3, "b", "many", NOON, 3, 7]],
        hidden=[header, [4, "c", 1, NOON, 100, 7]],
    )
    path = write(book, "a.xlsx")
    write(b"\xff", "~$a.xlsx")

    log = scan_log(tmp_path)

    assert (log.sales.purchases.count, log.sales.purchases.money()) == (2, {"": Decimal("5.25")})
    assert [(it.file, it.line) for it in log.account.rejected()] == [(f"{path}[Second]", 4)]
    [warning] = log.account.warnings
    assert "'First', 'Second'" in warning.partition("'Notes'")[0]


def zipped(name, content):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return out.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: zipped("xl/sharedStrings.xml", b" " * (24 << 20)), "would unpack to 25,165,824"),
        (lambda: zipped("a.csv", "item_id\n1"), r"no workbook.*end its name in \.zip"),
        (lambda: workbook(Items=[["item_id"], [1]])[:-40], "Cannot read"),
        (lambda: b"\xd0\xcf\x11\xe0" + bytes(600), "no workbook.*no password"),
        (lambda: workbook(Items={0: ["id"], 10**6: [None] * 16_000 + [1]}), "stray cells"),
        (lambda: workbook(Items=[]), "no visible sheet"),
    ],
)
def test_what_is_no_usable_workbook_is_refused(write, content, message):
    with pytest.raises(InputError, match=message):
        read_catalog(write(content(), "a.xlsx"))


def test_a_small_workbook_cannot_take_all_the_memory(write, monkeypatch):
    monkeypatch.setattr("trodden.streams.files.formats.tabular.workbook._MAX_MEMORY", 60 << 20)
    with pytest.raises(InputError, match="too large"):
        read_catalog(write(workbook(Items=[["x" * 32_000] * 100] * 100), "a.xlsx"))
