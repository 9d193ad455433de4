import csv

import pytest

from tests.models.learning import view
from tests.streams.running import answer_of, trodden


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.reader(file))


def test_evaluate_beats_the_baselines_and_never_looks_ahead(
    tmp_path, events_file, catalog_file, write_events, shop_log
):
    whole, cut = tmp_path / "whole.csv", tmp_path / "cut.csv"

    report = answer_of("evaluate", events_file, "--catalog", catalog_file, "--slates", whole)
    answer_of(
        "evaluate", write_events(shop_log[:23_456]), "--catalog", catalog_file, "--slates", cut
    )

    scores = {method: it["usefulness"] for method, it in report["methods"].items()}
    assert scores["trodden"] > scores["item_to_item"] > scores["top_n_category"] > 0.1
    assert len(rows_of(whole)) == 1 + len(shop_log)
    assert rows_of(cut) == rows_of(whole)[: 1 + 23_456]


def test_slates_are_text_in_a_spreadsheet(tmp_path, write_events):
    events = [view("-5", "=1+1", 1706693400000), view("-5", "b", 1706693400250), view("", "c")]
    out = tmp_path / "slates.csv"

    done = trodden("evaluate", write_events(events), "--slates", out)

    assert "line 4, is left out: it has no visitor_id" in done.stderr
    assert "nothing to score" in done.stdout
    assert rows_of(out) == [
        ["timestamp", "visitor_id", "item_id", "slate"],
        ["2024-01-31T09:30:00Z", "-5", "'=1+1", ""],
        ["2024-01-31T09:30:00.250Z", "-5", "b", "'=1+1"],
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evaluate", "missing.csv"], "Cannot read missing.csv: No such file"),
        (["evaluate", "{}", "--slates", "{}"], "is an input"),
        (["evaluate", "{}", "--slates", "/missing/out.csv"], "Cannot write"),
        (["replay", "{}", "--speed", "0"], "--speed must be above 0"),
        (["replay", "{}"], "Start `trodden up`"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, write_events, arguments, message):
    path = write_events([view("v", "a")])

    done = trodden(*(it.format(path) for it in arguments), TRODDEN_HOME=str(tmp_path))

    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert message in line
