"""Runs the manual's commands and examples as they are written, and follows its links and paths."""

import doctest
import gzip
import hmac
import json
import os
import re
import shlex
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import msgspec
import pytest

from tests.streams.agents.test_mapped import create, send
from tests.streams.files.messages import segment
from tests.streams.local.stacks import stack
from tests.streams.running import answer_of, command_for, environment, eventually, trodden
from tests.streams.web.typescript import Example, curl_requests, refused
from trodden.models.tightening.search import Trail
from trodden.models.tightening.suggestions import Suggestion
from trodden.streams.config.secrets import ApiKeys
from trodden.streams.config.settings import Settings
from trodden.streams.schemas.outputs import Alarm, Slate
from trodden.streams.schemas.results import SearchAnswer
from trodden.streams.schemas.slates import Recommendation

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
# web/test_script.py and deploy/ follow these.
OWN_TEST = "integrating.md", "deploying.md", "kubernetes.md"
# The fixture below is `up`, web/test_demo.py runs the demo, and two of them run this test.
NOT_RUN_HERE = re.compile(r"trodden (up|demo)\b|pytest$|\.ci/run$|python (-m )?benchmarks")
FOLDERS = "models", "streams", "trodden", "tests", "benchmarks", "deploy", ".ci"
REQUEST = (
    '192.0.2.1 - - [31/Jan/2024:09:30:0{} +0000] "GET /products/{} HTTP/1.1" 200 1 "-" "Firefox"\n'
)


def blocks(language, pages=PAGES):
    found = (re.findall(rf"(?s)```{language}\n(.*?)\n```", page.read_text()) for page in pages)
    return [block for on_page in found for block in on_page]


def commands():
    pages = [page for page in PAGES if page.name not in OWN_TEST]
    text = "\n".join(blocks("sh", pages)).replace("\\\n", "")
    lines = re.sub(r"'[{[]\n[^']*'", lambda body: body[0].replace("\n", ""), text).splitlines()
    return list(dict.fromkeys(re.sub(r"uv run |\s+# .*", "", line) for line in lines))


def examples():
    decoder = json.JSONDecoder()
    for block in blocks("json"):
        while block := block.strip():
            example, end = decoder.raw_decode(block)
            yield example
            block = block[end:]


def missing_paths(text):
    """A path starts at the top of the repository, or else is the end of one that does."""
    known = [path.relative_to(ROOT).parts for top in FOLDERS for path in (ROOT / top).rglob("*")]
    endings = {parts[start:] for parts in known for start in range(len(parts))}
    code = " ".join(re.findall(r"(?s)```.*?```|`.*?`", text))
    for word in re.findall(r"[\w./:-]+", code):
        from_the_top = word.startswith(tuple(f"{top}/" for top in FOLDERS))
        is_source = re.fullmatch(r"\w[\w/]*\.(py|lua)|(\w+/){2,}", word)
        found = (ROOT / word).exists() if from_the_top else Path(word).parts in endings
        if (from_the_top or is_source) and not found:
            yield word


@pytest.fixture(scope="module")
def service(new_site, tmp_path_factory):
    [rewards] = re.findall(r'TRODDEN_REWARDS="(.*)" trodden up', "\n".join(commands()))
    create(site := new_site(), "clicks", 1)
    send(site, "clicks", [segment("Product Viewed", product_id="bike")], [0])
    settings = site.environment() | {"TRODDEN_REWARDS": rewards}
    settings["TRODDEN_QTP_EXPLORATION"] = "0"  # or in one half hour of twenty, the search explores
    home = tmp_path_factory.mktemp("home")
    with stack("up", home, **settings) as (_, _, web):
        yield web, settings | {"TRODDEN_HOME": str(home), "TRODDEN_ADMIN_KEY": ""}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, write_events, shop_log, catalog_file):
    """With the files that the manual speaks of."""
    folder, events = tmp_path_factory.mktemp("manual"), write_events(shop_log[:2000]).read_bytes()
    requests = "".join(REQUEST.format(*it) for it in enumerate(["bike", "bell"]))
    (folder / "clicks").mkdir()
    for name, content in {
        "events.csv.gz": gzip.compress(events),
        "clicks/monday.csv": events.replace(b"visitor_id", b"Cookie"),
        "access.log.gz": gzip.compress(requests.encode()),
        "items.csv": catalog_file.read_bytes(),
        "products_export.csv": b"Handle,Title,Variant SKU\nbike,Bike,B-1\nbell,Bell,P-1\n",
        "orders_export.csv": b"Name,Created at,Lineitem quantity,Lineitem sku\n"
        b"#1,2024-01-31 09:30:00 +0000,1,B-1\n",
    }.items():
        (folder / name).write_bytes(content)
    return folder


def test_the_commands_and_the_events(service, folder, site, tmp_path):
    web, settings = service
    events = [it for it in examples() if "type" in it]
    assert web.post("/v1/events", json=events).json() == {"accepted": len(events)}
    eventually(lambda: web.get("/v1/visitors/user-42").is_success)

    lines = [line for line in commands() if not NOT_RUN_HERE.search(line)]
    script = "\n".join(['curl() { command curl -sS --fail --noproxy "*" "$@"; }', *lines])
    script = script.replace("8000", str(web.base_url.port))
    script = script.replace("trodden restore", f"TRODDEN_SITE={site.name} trodden restore")
    program = tmp_path / "trodden"
    program.write_text(f'#!/bin/sh\nexec {shlex.join(command_for())} "$@"')
    program.chmod(0o700)
    path = os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.environ["PATH"]])
    options = {"cwd": folder, "env": environment(**settings, PATH=path), "text": True}
    done = subprocess.run(["sh", "-exc", script], capture_output=True, **options)

    assert done.returncode == 0, done.stderr
    assert '"action":"suggest","count":80' in done.stdout
    assert "Trodden" in (folder / "report.html").read_text()
    assert answer_of("status", **site.environment())["applied"] > 2000


def test_generated_types_accept_the_requests_and_their_answers(service, tmp_path):
    web, _ = service
    requests = list(curl_requests(commands()))
    requests += (Example("post", "/v1/events", it) for it in examples() if "type" in it)
    assert len(requests) > 15
    looks = [Example("get", f"/v1/{it}", None) for it in ("items", "placements", "visitors/v1")]
    answers = []
    for it in *requests, *looks:
        answer = web.request(it.method, it.path, json=it.body)
        answers.append(it._replace(body=answer.json(), status=answer.status_code))
    view = {"id": "e", "type": "view", "visitor_id": "v", "timestamp": 1}
    wrong = [
        Example("post", "/v1/recommend", {"limit": "3"}),
        Example("post", "/v1/recommend", {"visitor": "v"}),
        Example("post", "/v1/events", view),  # of no item
        Example("post", "/v1/events", [view | {"type": "veiw", "item_id": "a"}]),
        Example("post", "/v1/search", {"sort": 1}),
        Example("post", "/v1/items", {"title": "No id"}),
        Example("put", "/v1/placements/a", {"strategy": "best"}),
        Example("put", "/v1/placements/a", {"strategy": "next", "rules": [{"type": "pin"}]}),
    ]

    document = web.get("/openapi.json").json()
    refusals = refused(document, [*requests, *answers, *wrong], tmp_path)
    assert [it for it, _ in refusals] == wrong, refusals


def test_the_files_of_the_ontology(tmp_path, write_events, shop_log):
    catalog, edges = tmp_path / "items.csv", tmp_path / "edges.csv"
    for path, block in zip((catalog, edges), blocks("csv"), strict=True):
        path.write_text(block)
    done = trodden(
        "evaluate", write_events(shop_log[:50]), "--catalog", catalog, "--ontology", edges
    )
    assert done.returncode == 0, done.stderr


def test_each_answer_and_record_has_exactly_the_fields_of_one_of_ours():
    kinds = Recommendation, SearchAnswer, Suggestion, Slate, Trail, Alarm
    by_fields = {frozenset(kind.__struct_fields__): kind for kind in kinds}
    shown = [it for it in examples() if "type" not in it]
    assert {type(msgspec.convert(it, by_fields[frozenset(it)])) for it in shown} == set(kinds)


def test_the_notebook():
    source = "\n".join(blocks("pycon", [ROOT / "docs/guides/notebook.md"]))
    notebook = doctest.DocTestParser().get_doctest(source, {}, "notebook.md", None, 0)
    failed, attempted = doctest.DocTestRunner().run(notebook)
    assert attempted > 0
    assert not failed


def test_the_token():
    names = {"hmac": hmac, "secret_key": "key", "user_id": "user-42"}
    exec(*blocks("python", [ROOT / "docs/reference/api.md"]), names)
    assert names["token"] == ApiKeys("key").token_for("user-42")


def test_each_benchmark_that_is_named_can_be_loaded():
    """They take minutes, and no test asserts a speed."""
    text = "".join(page.read_text() for page in PAGES)
    names = set(re.findall(r"python -m benchmarks\.(\w+)", text))
    assert len(names) > 5
    for name in names:
        import_module(f"benchmarks.{name}")


def test_each_setting_is_on_its_page():
    listed = re.findall(r"TRODDEN_[A-Z_]+", (ROOT / "docs/reference/settings.md").read_text())
    assert set(listed) == {field.encode_name for field in msgspec.structs.fields(Settings)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", it).replace(" ", "-") for it in headings]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.name != "CHANGELOG.md"],  # which speaks of older releases too
    ids=lambda page: page.name,
)
def test_each_source_and_test_that_is_named_exists(page):
    assert list(missing_paths(page.read_text())) == []


def test_a_wrong_path_is_noticed():
    right = "`models/pipeline.py`, `recommend/step.py`, `store/kafka/`, `/v1/events`, `clicks/`"
    wrong = ["models/step.py", "streams/faults", "store/step.py", "tep.py", "store/nowhere/"]
    assert list(missing_paths(f"{right} and\n```sh\nls {' '.join(wrong)}\n```")) == wrong
