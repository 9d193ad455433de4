import random

import numpy as np
import pytest

from trodden.models.evaluation.protocol import split_log
from trodden.streams.admin.replaying.replay import slices_from
from trodden.streams.admin.replaying.scoring import ReplayScorer
from trodden.streams.files import spool
from trodden.streams.files.formats.tabular import delimited
from trodden.streams.files.logs.log import scan_log
from trodden.streams.files.logs.timeline_file import TimelineFile
from trodden.streams.schemas.events import Recommended
from trodden.streams.schemas.outputs import Slate


@pytest.fixture
def path(tmp_path):
    """Rows out of order and alike, ids that repeat, and dates that only the last row settles."""
    pick = random.Random(0).randrange
    rows = [
        f"{pick(30) if pick(4) == 0 else ''},01/02/2024 0{pick(3)}:{pick(3)}0,v{pick(20)},{pick(6)}"
        for _ in range(600)
    ]
    rows += [",never,v,1"] * 3 + [",31/01/2024 09:30,v,1"]
    (tmp_path / "events.csv").write_text("\n".join(["id,timestamp,visitor_id,item_id", *rows]))
    return tmp_path / "events.csv"


@pytest.fixture
def on_disk(path, monkeypatch):
    """Reads the log as if memory held only 100 rows."""

    def on_disk():
        monkeypatch.setattr(spool, "RUN", 100)
        monkeypatch.setattr(spool, "_BLOCKS_A_RUN", 4)
        monkeypatch.setattr(delimited, "_CELLS_AT_ONCE", 200)
        return scan_log(path)

    return on_disk


def test_a_log_sorted_on_disk_is_the_log_sorted_in_memory(path, on_disk):
    def facts(log):
        counts = log.events, log.visitors, log.span, sorted(log.item_ids)
        return counts, log.digest(), list(log.account.rejected())

    expected = facts(whole := scan_log(path))
    log = on_disk()

    assert facts(log) == expected
    assert max(len(part.rows) for part in log.parts()) < log.events / 3
    resumed = [event for it in slices_from(log, 333) for event in it.events(0, 999)]
    assert resumed == whole.whole().events(333, 999)


def test_scoring_in_parts_follows_the_protocol(on_disk):
    log = on_disk()
    timeline, marking = log.whole(), ReplayScorer(log)
    split, shown = split_log(timeline.encoded()), [Recommended("2", 1.0)]
    events = timeline.events(0, log.events)
    slates = [Slate(it.id, it.visitor_id, "", 0, "replay", shown, False, 1) for it in events]

    for batch in slates[:550], [], slates + slates:
        marking.score(batch)

    two = timeline.encoded()["item"][[it.item_id for it in events].index("2")]
    assert marking.first_row == split.scored[0]
    assert marking.result() == (len(split.scored), np.mean(split.answers == two))


def test_any_stretch_of_a_log_is_read_back_from_disk_in_any_order(on_disk):
    log = on_disk()
    whole, file = log.whole(), TimelineFile(log.parts())
    events, rows = whole.events(0, log.events), np.arange(log.events)[::-3]

    for start, end in (0, 999), (7, 8), (333, 333), (90, 410), (log.events, 999):
        assert file.events(start, end) == events[start:end]
    assert np.array_equal(file.encoded(), whole.encoded())
    assert file.reordered(rows)(5, 999) == events[::-3][5:]
