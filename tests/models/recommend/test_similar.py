from collections import Counter
from datetime import UTC, datetime
from random import Random
from unittest.mock import ANY

import numpy as np
import pytest
from msgspec import msgpack
from sklearn.feature_extraction.text import TfidfVectorizer

from tests.models.learning import contents, learned, view
from trodden.models.ontology.catalogue import extract_features
from trodden.models.ontology.records import Listing, OntologyConfig, stored_time
from trodden.models.recommend.hashing import keys_of
from trodden.models.recommend.model import nearest, priors
from trodden.models.recommend.model.catalogue import encode_upserts
from trodden.models.recommend.model.delta import ModelDelta, decode_delta
from trodden.models.recommend.model.ids import rows_of
from trodden.models.recommend.model.model import Model
from trodden.models.recommend.tables import FOR_SEARCH

PARTNERS = {
    "English": """coffee grinder=coffee beans; rain jacket=rain boots; bicycle helmet=bicycle lock;
        garden hose=garden chair; winter tyre=winter coat; kitchen knife=kitchen scales;
        leather belt=leather sofa; camera bag=camera lens; guitar strings=guitar amplifier;
        tennis racket=tennis balls; dog lead=dog food; chocolate cake=chocolate biscuits""",
    "German": """Kaffeemühle=Kaffeebohnen; Regenjacke=Regenstiefel; Fahrradhelm=Kinderfahrrad;
        Gartenschlauch=Gartenstuhl; Winterreifen=Wintermantel; Küchenmesser=Küchenwaage;
        Ledergürtel=Kunstledersofa; Kameratasche=Digitalkamera; Gitarrensaiten=Konzertgitarre;
        Tennisschläger=Tischtennisbälle; Hundeleine=Hundefutter;
        Schokoladenkuchen=Zartbitterschokolade""",
    "Japanese": """手挽きコーヒーミル=深煎りコーヒー豆; 雨の日の上着=雨用の長靴;
        自転車用ヘルメット=自転車の鍵; 園芸用ホース=園芸はさみ; 冬用タイヤ=冬のコート;
        台所の包丁=台所はかり; 本革ベルト=本革のソファ; カメラバッグ=一眼カメラのレンズ;
        ギターの弦=エレキギターアンプ; テニスラケット=硬式ﾃﾆｽボール; 犬の首輪=子犬のえさ;
        チョコレートケーキ=板チョコ""",
    "Chinese": """手摇咖啡研磨机=深烘咖啡豆; 防雨外套=儿童雨靴; 自行车头盔=山地自行车锁;
        花园水管=花园折叠椅; 冬季轮胎=冬季大衣; 厨房菜刀=厨房电子秤; 真皮腰带=真皮沙发;
        相机包=单反相机镜头; 吉他琴弦=电吉他音箱; 网球拍=训练网球; 狗牵引绳=幼犬狗粮;
        巧克力蛋糕=黑巧克力饼干""",
}


def change(items=(), **fields):
    return ModelDelta(upserts=encode_upserts(extract_features(items, OntologyConfig())), **fields)


def model_of(*batches):
    model = Model()
    for items in batches:
        model.apply(change(items))
    return model


def titled(*titles):
    return [Listing(title, title) for title in titles]


def neighbours(model, item_id):
    [listed] = model.tables.similar[rows_of(model.tables.item_index, keys_of([item_id]))]
    keys = model.tables.items["key"][listed["items"]]
    return {
        it: cosine for it, cosine in zip(model.ids_of(keys), listed["cosines"], strict=True) if it
    }


def nearest_to(model, item_id):
    return next(iter(neighbours(model, item_id)), None)


def articles(count, topics=1):
    """Words so short have no n-grams, and none comes twice in a text."""
    random, words = Random(0), [f"w{number}" for number in range(60)]
    texts = (" ".join(random.sample(words, random.randint(5, 12))) for _ in range(count))
    return [Listing(str(at), "", str(at % topics), {"text": it}) for at, it in enumerate(texts)]


@pytest.fixture(params=[nearest.EXACT_UP_TO, 50], ids=["small", "large"])
def any_size(request, monkeypatch):
    """In the second run, a catalogue of over 50 items counts as large."""
    for module in nearest, priors:
        monkeypatch.setattr(module, "EXACT_UP_TO", request.param)


def test_the_neighbours_are_the_twelve_nearest_by_tf_idf():
    items = articles(300)
    vectors = TfidfVectorizer(token_pattern=r"\w+").fit_transform(
        f"{it.categories} {it.attributes['text']}" for it in items
    )
    cosines = (vectors @ vectors.T).toarray() - np.eye(len(items))

    model = model_of(items)

    for item, expected in zip(items, cosines, strict=True):
        found = neighbours(model, item.item_id)
        assert list(found.values()) == pytest.approx(sorted(expected)[:-13:-1], abs=1e-3)
        assert list(found.values()) == pytest.approx(expected[list(map(int, found))], abs=1e-3)


@pytest.mark.parametrize("language", PARTNERS)
@pytest.mark.parametrize("one_by_one", [False, True])
def test_each_item_finds_its_partner(language, one_by_one):
    pairs = [pair.strip().split("=") for pair in PARTNERS[language].split(";")]
    partners = dict(pairs) | dict(map(reversed, pairs))
    items = titled(*partners)

    model = model_of(*([item] for item in items)) if one_by_one else model_of(items)

    assert len(pairs) == 12
    assert {title: nearest_to(model, title) for title in partners} == partners


@pytest.mark.parametrize("word", ["for", "The", "für", "avec"])
def test_a_stop_word_makes_no_two_items_alike(word):
    storm, snow, books = f"Storm {word} coast", "Snow expected", f"Books {word} winter"
    model = model_of(
        [Listing(it, it, "Culture" if it == books else "Weather") for it in (storm, snow, books)]
    )

    assert list(neighbours(model, storm)) == [snow]


def test_of_equally_near_items_the_one_that_other_texts_mention_comes_first():
    texts = {"start": "sea", "aa": "sea bb", "bb": "sea aa"}
    items = [Listing(name, name, attributes={"text": text}) for name, text in texts.items()]
    for famous in "aa", "bb":
        others = [Listing(str(at), attributes={"text": famous}) for at in range(9)]
        obscure = "bb" if famous == "aa" else "aa"
        namesakes = [Listing(f"{obscure} {at}", obscure) for at in range(9)]
        assert nearest_to(model_of(items + others + namesakes), "start") == famous


@pytest.mark.parametrize("dimensions", [8, 384, 1536])
def test_embeddings_join_items_that_share_no_word(dimensions):
    random = np.random.default_rng(0)
    vectors = 3 + random.normal(size=(6, dimensions)).repeat(2, axis=0)  # with a common direction
    vectors += random.normal(scale=0.1, size=vectors.shape)
    items = [Listing(str(at), embedding=tuple(it)) for at, it in enumerate(vectors)]

    model = model_of(items)

    assert [nearest_to(model, str(at)) for at in range(12)] == [str(at ^ 1) for at in range(12)]


def test_items_without_comparable_embeddings_are_compared_by_their_words():
    embeddings = {"tent pole": (1, 2), "tent peg": (), "tent bag": (1, 2, 3), "tent mat": (0, 0)}
    items = [Listing(title, title, embedding=it) for title, it in embeddings.items()]
    plain = model_of(titled(*embeddings))
    for title in embeddings:
        assert neighbours(model_of(items), title) == neighbours(plain, title) != {}


def test_a_list_has_at_most_two_of_a_family():
    colours = "Black", "White", "Red", "Navy", "Olive"
    products = "Linen Shirt", "Linen Shirt Dress", "Linen Trousers"
    model = model_of(titled(*(f"{it} - {colour}" for it in products for colour in colours)))

    found = Counter(it.split(" - ")[0] for it in neighbours(model, "Linen Shirt - Red"))

    assert found == dict.fromkeys(products, 2)


@pytest.mark.usefixtures("any_size")
def test_lists_follow_items_that_come_change_and_go():
    model = model_of([*articles(200, topics=4), *titled("alpine tent", "camping stove")])

    model.apply(change([Listing("new", "alpine tent poles")]))
    assert (nearest_to(model, "alpine tent"), nearest_to(model, "new")) == ("new", "alpine tent")

    model.apply(change([Listing("new", "camping stove fuel")]))
    assert (nearest_to(model, "alpine tent"), nearest_to(model, "camping stove")) == (None, "new")

    model.apply(change(deleted=["new"]))
    assert nearest_to(model, "camping stove") is None


def test_a_list_that_loses_an_item_is_filled_up():
    model = model_of(articles(100))
    first, *others = neighbours(model, "0")

    model.apply(change(deleted=[first]))

    assert list(neighbours(model, "0"))[:-1] == others


@pytest.mark.usefixtures("any_size")
def test_a_second_load_is_compared_with_the_first():
    items = articles(400, topics=2)
    twins = [Listing(f"twin {it.item_id}", "", it.categories, it.attributes) for it in items]

    model = model_of(items, twins)

    for item, twin in zip(items, twins, strict=True):
        assert nearest_to(model, item.item_id) == twin.item_id
        assert nearest_to(model, twin.item_id) == item.item_id


def test_a_deferred_search_finds_the_same_and_survives_a_snapshot(monkeypatch):
    monkeypatch.setattr(nearest, "EXACT_UP_TO", 50)
    items, model = articles(200, topics=2), Model()
    model.apply(change(items, may_defer=True))
    assert (len(model.deferred(1000)), neighbours(model, "0")) == (200, {})

    model = model.copy(model.config)
    while some := model.deferred(70):
        model.apply(ModelDelta(searched=some))

    at_once = model_of(items)
    for item in items:
        assert neighbours(model, item.item_id) == pytest.approx(neighbours(at_once, item.item_id))


def test_a_small_load_is_searched_once_its_last_batch_has_come():
    items, model = articles(200, topics=2), Model()
    model.apply(change(items[:190], may_defer=True, has_more=True))
    assert len(model.deferred(1000)) == 190

    model.apply(change(items[190:], may_defer=True))

    at_once = Model()
    at_once.apply(change(items[:190]))
    at_once.apply(change(items[190:]))
    assert model.deferred(1000) == []
    assert [nearest_to(model, it.item_id) for it in items[190:]] == [
        nearest_to(at_once, it.item_id) for it in items[190:]
    ]
    assert all(neighbours(model, it.item_id) for it in items)


def test_an_expired_item_leaves_its_place_to_another():
    end = datetime(2024, 1, 31, tzinfo=UTC)
    model = model_of([Listing("old", "budget vote", expires=end), *titled("budget vote today")])
    assert nearest_to(model, "budget vote today") == "old"

    model.apply(change(titled("budget"), time=stored_time(end)))

    assert list(neighbours(model, "budget vote today")) == ["budget"]


def test_a_change_of_stock_alters_no_list():
    items = articles(50)
    model, again = model_of(items), change(items[:30], out_of_stock=["1"])
    model.apply(again)
    assert again.links.rows == b""


@pytest.mark.usefixtures("any_size")
def test_replicas_agree_and_reclaiming_keeps_the_neighbours():
    items, vectors = articles(200, topics=3), np.random.default_rng(0).normal(size=(200, 16))
    for item, vector in zip(items[::2], vectors, strict=False):
        item.embedding = tuple(vector)
    author, replica, serving = Model(), Model(), Model(only_serving=True)

    def commit(delta):
        author.apply(delta)
        replica.apply(decode_delta(msgpack.encode(delta)))
        assert contents(author) == contents(replica) == contents(author.copy(author.config))
        serving.apply(decode_delta(msgpack.encode(delta)))
        for it in serving, Model.restored(author.stored(), only_serving=True):
            assert not any(getattr(it.tables, name).tobytes().strip(b"\0") for name in FOR_SEARCH)
            assert contents(it)[2] == contents(author)[2] | dict.fromkeys(FOR_SEARCH, ANY)

    commit(change(items[:150], may_defer=True))
    commit(ModelDelta(searched=author.deferred(150)))
    commit(change(items[150:]))
    before = {it.item_id: set(neighbours(author, it.item_id)) for it in items[60:]}
    commit(change(deleted=[it.item_id for it in items[:60]]))

    assert len(author.item_ids) == 1 + 140
    for item_id, earlier in before.items():
        kept, found = earlier & before.keys(), neighbours(author, item_id).keys()
        assert found <= before.keys()
        assert len(kept & found) >= 0.75 * len(kept)  # the words' weights have shifted
    commit(change([Listing("twin", "", items[100].categories, embedding=items[100].embedding)]))
    assert nearest_to(author, "twin") == "100"


def most_popular(model):
    top = model.tables.trending[0]
    return model.ids_of(model.tables.items["key"][top["items"][np.argsort(-top["popularity"])]])


def shelves():
    sizes = {"Tents": 60, "Stoves": 30, "Boots": 20, "Maps": 10}
    return [
        Listing(f"{name} {at}", f"{name} model{at}", f"{name} > Kind {at % 2}")
        for name, size in sizes.items()
        for at in range(size)
    ]


@pytest.mark.usefixtures("any_size")
def test_with_no_views_the_categories_take_turns():
    top = most_popular(model_of(shelves()))

    assert {it.split()[0] for it in top[:4]} == {"Tents", "Stoves", "Boots", "Maps"}


def test_the_order_of_the_rows_does_not_decide_the_most_popular():
    assert most_popular(model_of(shelves())) == most_popular(model_of(shelves()[::-1]))


def test_the_newest_item_leads_its_category_and_one_view_outweighs_that():
    items = shelves()
    items[41].published = datetime(2024, 1, 31, tzinfo=UTC)
    model = model_of(items)
    assert most_popular(model)[0] == "Tents 41"

    learned([view("v", "Maps 7")], model)

    assert most_popular(model)[:2] == ["Maps 7", "Tents 41"]
