import polars as pl
import pytest

from trodden.models.errors import InputError
from trodden.streams.files.logs.times import Calendar

TIME = 1706707800000  # 2024-01-31T13:30:00Z
DAY = 24 * 3600 * 1000


def read(*texts):
    calendar = Calendar()
    return calendar.split(pl.Series(texts)).select(calendar.settled()).to_series().to_list()


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-31T13:30:00Z",
        "2024-01-31t13:30:00z",
        "2024-01-31 13:30",
        "2024-01-31 13:30:00.000000 UTC",
        "2024-01-31T15:30:00+02:00",
        "2024-01-31 08:00:00 -0530",
        "2024/1/31 13:30:00",
        "31.01.2024, 13:30",
        "31/01/2024 13:30:00",
        "1/31/24 1:30 PM",
        "Wed, 31 Jan 2024 13:30:00 GMT",
        "January 31, 2024 at 1:30 pm",
        "31-Jan-2024 13:30",
        "31/Jan/2024:14:30:00 +0100",
        "[31/Jan/2024:14:30:00 +0100]",
        "20240131T133000Z",
        "20240131133000",
        "1706707800",
        "1706707800.0",
        "1706707800000",
        "1706707800000000",
        "1706707800000000000",
    ],
)
def test_spellings_of_one_time(text):
    assert read(text) == [TIME]


def test_fractions_midnight_and_mixed_spellings():
    texts = "2024-01-31 13:30:00,007", "1706707800.007", "2024-01-31 12:00 AM", "2024-01-31"
    assert read(*texts) == [TIME + 7, TIME + 7, TIME - TIME % DAY, TIME - TIME % DAY]


def test_one_clear_date_settles_the_order_for_the_column():
    assert read("01/02/2024 13:30", "31/01/2024 13:30") == [TIME + DAY, TIME]
    assert read("02/01/2024 13:30", "01/31/2024 13:30") == [TIME + DAY, TIME]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["01/02/2024 13:30"], "01/02/2024 put the day or the month first"),
        (["31/01/2024", "01/31/2024"], "day or the month first"),
        (["45322.5625"], "spreadsheet's day numbers"),
    ],
)
def test_an_ambiguous_column_is_refused(texts, message):
    with pytest.raises(InputError, match=message):
        read(*texts)


@pytest.mark.parametrize(
    "text",
    ["", "soon", "1.70671E+12", "-5", "2024-02-30", "2024-01-31 25:00", "0001-01-01T00:00:00Z"],
)
def test_what_is_no_time_is_null(text):
    assert read("2024-01-31T13:30:00Z", text) == [TIME, None]
