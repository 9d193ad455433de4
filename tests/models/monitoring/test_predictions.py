import numpy as np

from trodden.models.monitoring.predictions import PredictionRecords
from trodden.models.recommend.predictions import PREDICTION


def test_views_past_the_watermark_wait_in_order_with_their_names_but_only_so_many():
    views = np.zeros(4, PREDICTION)
    views["time"], views["themes"][:, 0] = [30, 10, 40, 20], [3, 1, 4, 2]
    seen = PredictionRecords(views.tobytes(), names={1: "a", 2: "b", 3: "c", 4: "d"})

    due, waiting = seen.split(20, most=10)

    assert [it.views["time"].tolist() for it in (due, waiting)] == [[10, 20], [30, 40]]
    assert waiting.names == {3: "c", 4: "d"}
    assert seen.split(0, most=1)[1].names == {4: "d"}
