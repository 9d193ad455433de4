import json

from trodden.models.tightening.search import Move
from trodden.streams.files.logs.log import scan_log
from trodden.streams.schemas.items import Item

ITEMS = [
    Item(str(it), attributes={"colour": "rb"[it % 2], "size": "SML"[it % 3]}) for it in range(60)
]


def moves_in(log):
    return [record.to_event().search for record in log.whole().records()]


def test_a_search_log_with_its_sizes(tmp_path):
    path = tmp_path / "searches.csv"
    path.write_text(
        "timestamp;visitor_id;type;count;expected;action;suggested;feature\n"
        "1;v;Query;1.200;14,5;Suggest;colour | size;\n"
        "2;v;accept;12;;;;colour\n"
        "3;v;Add to cart;;;;;\n"
        "4;v;query;many;1;execute;;\n"
        "5;v;query;7;;execute;;\n"
    )

    log = scan_log(path)

    query, accept, cart = moves_in(log)
    assert query == Move("query", 1200, 14.5, "suggest", suggested=("colour", "size"))
    assert (accept.count, accept.feature, cart) == (12, "colour", Move("add_to_cart"))
    assert [it.line for it in log.account.rejected()] == [5, 6]
    assert "count" in next(log.account.rejected()).reason
    assert "expected" in list(log.account.rejected())[1].reason


def test_filters_are_measured_on_the_catalogue(tmp_path):
    path, query = tmp_path / "searches.jsonl", {"timestamp": 1, "visitor_id": "v", "type": "query"}
    rows = [
        query | {"filters": {"colour": "r"}},
        query | {"filters": {"weight": 1}},
        query | {"type": "view", "item_id": "7"},
    ]
    path.write_text("\n".join(map(json.dumps, rows)))

    log = scan_log(path, ITEMS)

    assert moves_in(log) == [Move("query", 30, 10), None]
    assert "'weight' is not a feature" in next(log.account.rejected()).reason
    assert "--catalog" in next(scan_log(path).account.rejected()).reason
