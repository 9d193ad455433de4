import numpy as np

from trodden.models.monitoring.history import TimeSeries, time_series_of
from trodden.models.monitoring.predictions import SEARCH, PredictionRecords
from trodden.models.recommend.predictions import PREDICTION


def test_baselines_count_only_where_nothing_was_shown_and_the_holdout_not_at_all():
    views = np.zeros(4, PREDICTION)
    for field in "seen", "continued", "followed", "by_items":
        views[field] = True
    views["shown"], views["held_out"] = [1, 1, 0, 1], [0, 0, 0, 1]
    views["time"] = 0, 500, 900, 1000
    searches = np.array([(2100, 2, 1)], SEARCH)

    columns = time_series_of(PredictionRecords(views.tobytes(), searches.tobytes()), np.full(4, 5))

    shown = {"shown": 2, "shown_followed": 2}
    unshown = {"unshown": 1, "unshown_followed": 1, "item_to_item": 1}
    assert columns.summed(2000).rows(10) == {
        0: {"views": 4, "delay": 20} | shown | unshown,
        2000: {"offered": 2, "accepted": 1},
    }


def test_a_share_reaches_back_only_as_far_as_it_needs():
    tried, found = [10, 0, 290, 300, 1000], [10, 0, 140, 30, 900]
    columns = TimeSeries(np.arange(5), {"found": np.array(found), "tried": np.array(tried)})
    assert columns.share("found", "tried") == [None, None, 0.5, 0.3, 0.9]


def test_a_curve_has_few_points_and_loses_nothing():
    thinned = TimeSeries(np.arange(3000) * 60, {"views": np.ones(3000)}).thinned(60)
    assert 90 < len(thinned.times) <= 181
    assert thinned.amount("views").sum() == 3000


def test_finer_rows_take_the_place_of_their_part_of_the_coarse_ones():
    coarse = TimeSeries.of({0: {"views": 7}, 100: {"views": 10}, 200: {"views": 3}})
    finer = TimeSeries.of({150: {"views": 4}, 210: {"views": 1}, 290: {"views": 2}})

    refined = coarse.refined(100, finer)

    assert refined.times.tolist() == [0, 100, 150, 210, 290]
    assert refined.amount("views").tolist() == [7, 6, 4, 1, 2]
    assert refined.last("views", 4).sums() == {"views": 7}
