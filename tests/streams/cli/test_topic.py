import json

import pytest
from typer.testing import CliRunner

from tests.streams.agents.test_mapped import create, send
from tests.streams.files.messages import segment, snowplow
from trodden.models.errors import InputError
from trodden.streams.cli.commands.topic import app


@pytest.fixture(scope="module")
def site(new_site):
    return new_site()


@pytest.fixture
def run(site, monkeypatch):
    for name, value in site.environment().items():
        monkeypatch.setenv(name, value)
    return lambda *words: CliRunner().invoke(app, words, catch_exceptions=False).stdout


def filled(site, name, records):
    create(site, name := f"{site.name}-{name}", 2)
    send(site, name, records, [0, 1])
    return name


def test_a_topic_is_sampled_added_listed_and_removed(site, run):
    calls = [segment("Watched", product_id=7), segment("Paused"), snowplow("page_view"), b"{"]
    name, options = filled(site, "calls", calls), ("--type", "Watched=view")

    shown = " ".join(run("sample", name, *options).split())
    for expected in (
        *("Segment calls", "item_id from properties.product_id", "Events 1 view ", "1 Paused"),
        *("1 pages, which need a catalogue", "1 because it is not one JSON", '"item_id":"7"'),
    ):
        assert expected in shown
    assert "No topic" in run("list")

    assert "from now on" in run("add", name, *options, "--from-now")
    send(site, name, calls[:3], [1])
    listed = json.loads(run("list", "--json"))[name]
    assert (listed["types"], listed["partitions"], listed["lag"]) == ({"Watched": "view"}, 2, 3)

    run("remove", name)
    with pytest.raises(InputError, match="is not being read"):
        run("remove", name)


def test_what_cannot_be_read_is_refused(site, run):
    avro = filled(site, "avro", [b"\0\0\0\0\x01\x08anon\x06mug"])
    odd = filled(site, "odd", [{"who": {"ref": 1}, "url": "/about"}])
    linked = filled(site, "linked", [{"user_id": 1, "link": "/p/mug"}])
    nested = filled(site, "nested", [{"visitor": {"cookie": 7, "pages": 2}, "item_id": "mug"}])
    for words, reason in {
        (linked,): "Add --column item_id=FIELD, or url=FIELD",
        (linked, "--column", "item_id=link", "--pattern", "/p/(.+)"): "--pattern reads the column",
        (nested,): "Add --column visitor_id=FIELD. Their fields include visitor.cookie",
        (avro,): "it is Avro or Protobuf",
        (odd,): "Add --column visitor_id=FIELD. Their fields include who.ref, url",
        (odd, "--column", "visitor_id=who.ref", "--column", "session_id=sid"): "has sid",
        (f"{site.name}-none",): "has no topic",
        (f"{site.name}.events",): "one of Trodden's own",
    }.items():
        with pytest.raises(InputError, match=reason):
            run("add", *words)
    assert json.loads(run("list", "--json")) == {}
    assert '"item_id":"/about"' in run("sample", odd, "--column", "visitor_id=who.ref")


def test_a_sample_names_what_the_options_have_left_out(site, run):
    name = filled(site, "own", [{"user_id": 1, "item_id": 2, "klokke": 1700000000, "hva": "kikk"}])

    shown = " ".join(run("sample", name).split())

    assert "No column for timestamp, so" in shown
    assert "; type, so each record is a view" in shown
    assert "Its fields user_id, item_id, klokke, hva" in shown
    assert "add --type kikk=view." in run("sample", name, "--column", "type=hva")
