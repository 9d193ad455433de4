import pytest

from trodden.models.errors import InputError
from trodden.streams.files.logs.log import scan_log
from trodden.streams.files.logs.times import DAY, HOUR
from trodden.streams.schemas.events import milliseconds_now

START = 1706693400000  # 2024-01-31T09:30:00Z
WEEK = [START + hour * HOUR for hour in range(7 * 24)]
FAR = "the timestamp is far from the rest of the log"


@pytest.fixture
def read(tmp_path):
    def read(times):
        (tmp_path / "log").write_text("ts,user,item\n" + "".join(f"{it},v,a\n" for it in times))
        return scan_log(tmp_path / "log")

    return read


@pytest.mark.parametrize(
    ("times", "strays", "reason"),
    [
        (WEEK, ["9038-01-19T03:14:07Z"], "the timestamp is in the future"),
        (WEEK[:1], ["19 Jan 9038 03:14"] * 5, "the timestamp is in the future"),
        (WEEK, ["2024-04-01T09:30:00Z"], FAR),
        (WEEK, ["2001-01-01", "2001-01-02", "1 Jan 2020", "2025-06-01"], FAR),
        (WEEK[:3], ["2014-01-31"], FAR),
        (WEEK, [0] * 200, FAR),
    ],
)
def test_a_stray_date_is_rejected_and_the_log_is_as_without_it(read, times, strays, reason):
    log = read([*strays, *times])

    assert log.account.reasons() == {reason: len(strays)}
    assert (log.span, log.digest()) == ([times[0], times[-1]], read(times).digest())


@pytest.mark.parametrize(
    "times",
    [
        WEEK + [it - 400 * DAY for it in WEEK[:20]],
        [*WEEK, START - 25 * DAY, START - 50 * DAY],
        [START - it * 100 * DAY for it in (0, 1, 2, 3, 4, 20)],
        [*WEEK[:5], START + 90 * DAY],
    ],
    ids=["an earlier period", "a slow start", "sparse", "small"],
)
def test_a_gap_alone_makes_no_stray(read, times):
    assert read(times).events == len(times)


def test_local_time_may_be_ahead_but_no_log_lies_in_the_future(read):
    now = milliseconds_now()

    assert read([now, now + 13 * HOUR, now + 2 * DAY]).span == [now, now + 13 * HOUR]
    with pytest.raises(InputError, match=r"Line 2: the timestamp '9038-01-19.*' is in the future"):
        read(["9038-01-19"])
