import csv
import re
from random import Random

import pytest
from msgspec.structs import replace

from tests.models.learning import view
from tests.streams.running import answer_of, trodden


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.reader(file))


def test_evaluate_ranks_the_methods_and_never_looks_ahead(
    tmp_path, evaluated, catalog_file, write_events, shop_log
):
    (report, whole), cut = evaluated, tmp_path / "cut.csv"

    answer_of(
        "evaluate", write_events(shop_log[:23_456]), "--catalog", catalog_file, "--slates", cut
    )

    scores = {method: it["usefulness"] for method, it in report["methods"].items()}
    assert scores["trodden"] > scores["vstan"] > scores["top_n_category"] > 0.1
    # The shop's visitors all but follow sequential rules, so those can hardly be beaten here.
    assert 1.02 * scores["trodden"] > scores["sequential_rules"] > scores["item_to_item"]
    for it in report["methods"].values():
        assert it["unseen"] > it["slices"]["unseen_next"]
    assert report["shifts"] == []
    assert len(rows_of(whole)) == 1 + len(shop_log)
    assert rows_of(cut) == rows_of(whole)[: 1 + 23_456]


def test_a_shift_is_listed_with_its_times(write_events):
    start, random = 1706693400000, Random(0)
    items = random.choices("abcdef", k=5000) + random.choices("abcdefggg", k=1500)
    events = write_events([view(f"v{n}", item, start + n * 1000) for n, item in enumerate(items)])

    [shift] = answer_of("evaluate", events)["shifts"]

    assert (shift["began"], shift["timestamp"]) == ("2024-01-31T10:53:20Z", "2024-01-31T11:09:59Z")
    assert re.match(r"Item g rose from 0% to 3\d% of views", shift["description"])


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


def test_the_report_has_the_three_experiments_and_keeps_text_as_text(
    tmp_path, write_events, write_csv, shop_log, products
):
    events = write_events([replace(it, item_id=f"<b>{it.item_id}") for it in shop_log[:8000]])
    rows = [(f"<b>{it.item_id}", it.title, it.categories, "") for it in products.values()]
    catalog = write_csv(
        "item_id title categories page_of", [*rows, ("/camping", "", "", "Camping")]
    )
    out = tmp_path / "report.html"

    answer = answer_of("evaluate", events, "--catalog", catalog, "--report", out)

    page = out.read_text()
    assert page.count("<section") == page.count("<h3>Alarms") == 3
    assert page.count("<polyline") == page.count('<th scope="row"') == 3 * 8
    assert "&lt;b&gt;" in page
    assert page.count("<b>") == 1
    assert not re.search("https?:|src=", page)
    shifted = answer["experiments"]["shift"]["methods"]
    assert shifted["trodden"]["usefulness"] > shifted["frozen"]["usefulness"]
    assert f"{shifted['frozen']['usefulness']:.3f}" in page


@pytest.mark.parametrize("items", ["a", "ab" * 10])
def test_a_tiny_log_gets_a_report_too(tmp_path, write_events, items):
    events = write_events([view("v", item) for item in items])
    done = trodden("evaluate", events, "--report", tmp_path / "out.html")
    assert done.returncode == 0, done.stderr
    assert "Steady traffic" in (tmp_path / "out.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evaluate", "missing.csv"], "Cannot read missing.csv: No such file"),
        (["evaluate", "{}", "--slates", "{}"], "is an input"),
        (["evaluate", "{}", "--slates", "/missing/out.csv"], "Cannot write"),
        (["evaluate", "{}", "--ontology", "{}"], "--ontology needs the --catalog"),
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


def test_react_counts_clicks_beside_the_plain_rival(write_events, shop_log, catalog_file, tmp_path):
    command = "evaluate", write_events(shop_log[:5000]), "--catalog", catalog_file, "--react"

    found, printed = answer_of(*command), trodden(*command).stdout

    assert 0.1 < found["scored"]["plain_rival"] < 0.5
    assert 0.8 < found["scored"]["ratio"] < 1.3
    assert len(found["tenths"]) == 10
    assert re.search(rf"The last 30% +\d+ +{found['scored']['trodden']:.3f}", printed)
    assert "on its own" in trodden(*command, "--report", tmp_path / "report.html").stderr


def test_react_on_a_log_of_one_view_has_no_ratio(write_events):
    found = answer_of("evaluate", write_events([view("v", "a", 1706693400000)]), "--react")
    assert (found["scored"]["ratio"], found["scored"]["interval"]) == (None, None)
