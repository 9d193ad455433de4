from trodden.models.ontology.records import Edge, Listing
from trodden.streams.files.catalogues.edges import read_edges

ITEMS = [Listing("007", categories="Books > Spies")]


def test_weights_in_any_spelling_and_rows_that_cannot_be_used(tmp_path):
    path = tmp_path / "edges.csv"
    rows = ["Spies;007;0,5", "Thrills;Spies;80 %", "Fun;thrills;", "Books;7;1", "A;007;2", ";007;1"]
    path.write_text("\n".join(["Parent;Child;Weight", *rows, "A;007;high", "A;007;nan"]))

    edges, account = read_edges(path, ITEMS)

    assert edges == (
        Edge("Spies", "007", 0.5),
        Edge("Thrills", "Spies", 0.8),
        Edge("Fun", "thrills"),
    )
    assert {it.line: it.reason for it in account.rejected()} == {
        5: "the child '7' is no item or concept",
        6: "the weight '2' is not a number from 0 to 1",
        7: "it has no parent",
        8: "the weight 'high' is not a number from 0 to 1",
        9: "the weight 'nan' is not a number from 0 to 1",
    }
