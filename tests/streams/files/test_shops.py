import pytest

from trodden.models.errors import InputError
from trodden.streams.catalogue.index import SearchIndex
from trodden.streams.files.catalogues.catalog import read_catalog
from trodden.streams.schemas.items import Item

SHOPIFY = """\
Handle,Title,Body (HTML),Vendor,Type,Tags,Published,Option1 Name,Option1 Value,Variant SKU,\
Variant Price,Variant Barcode,Image Src
bell,Bell,"<p>Loud &amp;
clear</p>",Ding,Parts,"brass, small",true,Color,Red,007,10.00,'0123,https://i.example/1.jpg
bell,,,,,,,,Blue,B-2,9.50,,https://i.example/2.jpg
bell,,,,,,,,,,,,https://i.example/3.jpg
pump,Pump,,,Tools,,true,Title,Default Title,,20.00,,
draft,Draft,,,Tools,,false,Title,Default Title,,1.00,,
,Nameless,,,,,,,,,,,
"""
FIELDS = "id item_group_id title link image_link price color product_type google_product_category"
OFFERS = [
    ["007", "bell", "Bell", "https://s.example/b", "1.jpg", "10.00 USD", "Red", "A > B", "3618"],
    ["008", "bell", "Bell", "https://s.example/b?2", "2.jpg", "9.50 USD", "Blue", "A > B", ""],
    ["7", "", "Pump", "https://s.example/p", "", "20.00 USD", "", "", "Tools"],
]


def xml(root, element):
    def tags(offer):
        cells = zip(FIELDS.split(), offer, strict=True)
        decoys = "<id>urn:1</id><g:shipping><g:price>1.00 USD</g:price></g:shipping>"
        return decoys + "".join(f"<g:{name}><![CDATA[{text}]]></g:{name}>" for name, text in cells)

    items = "\n".join(f"<{element}>{tags(offer)}</{element}>" for offer in OFFERS)
    return f'<{root} xmlns:g="http://base.google.com/ns/1.0"><title>Shop</title>{items}</{root}>'


def read(tmp_path, content, **chosen):
    (tmp_path / "items").write_text(content)
    return read_catalog(tmp_path / "items", chosen)


def items_in(tmp_path, content, **chosen):
    return {it.item_id: it for it in read(tmp_path, content, **chosen).items}


def on_offer(items):
    return {item_id for item_id, item in items.items() if item.is_in_stock()}


def found(items, **filters):
    index = SearchIndex(filter(Item.is_in_stock, items.values()))
    return {index.item_ids[row] for row in index.finder.find(filters)}


def test_a_shopify_export_gives_each_product_once_and_an_unpublished_one_as_sold_out(tmp_path):
    items, account = read(tmp_path, SHOPIFY)

    bell, pump = filter(Item.is_in_stock, items)
    assert bell == Item(
        "bell",
        "Bell",
        "Parts",
        {
            "color": "Red|Blue",
            "price": "9.50",
            "vendor": "Ding",
            "tags": "brass|small",
            "description": "Loud & clear",
        },
        url="/products/bell",
        image="https://i.example/1.jpg",
        price="9.50",
        variants=("007", "B-2", "0123"),
    )
    assert pump == Item(
        "pump", "Pump", "Tools", {"price": "20.00"}, url="/products/pump", price="20.00"
    )
    assert len(items) == 3
    assert [it.line for it in account.rejected()] == [8]


OLD_HEADERS = """\
Handle,Title,Published,Status,Option1 Name,Option1 Value,Variant Inventory Tracker,\
Variant Inventory Qty,Variant Inventory Policy,Variant Price,Image Src
"""
NEW_HEADERS = """\
URL handle,Title,Published on online store,Status,Option1 name,Option1 value,Inventory tracker,\
Inventory quantity,Continue selling when out of stock,Price,Product image URL
"""
INVENTORY = """\
gone,Gone,TRUE,active,Size,S,shopify,0,DENY,1.00,1.jpg
gone,,,,,L,shopify,'-2,deny,2.00,
gone,,,,,,,,,,2.jpg
sum,Large only,true,active,Size,S,shopify,0,deny,3.00,
sum,,,,,L,shopify,2,deny,4.00,
backorder,Backorder,true,Active,Size,S,shopify,0,CONTINUE,5.00,
untracked,Untracked,true,active,Size,M,,0,deny,6.00,
draft,Draft,true,draft,Size,S,shopify,1,deny,7.00,
unlisted,Unlisted,true,unlisted,Size,S,shopify,1,deny,8.00,
unpublished,Unpublished,FALSE,active,Size,S,shopify,1,deny,9.00,
"""


@pytest.mark.parametrize("headers", [OLD_HEADERS, NEW_HEADERS], ids=["old", "new"])
def test_only_what_shopify_would_sell_is_offered_priced_and_found_by_size(tmp_path, headers):
    items = items_in(tmp_path, headers + INVENTORY)

    assert on_offer(items) == {"sum", "backorder", "untracked"}
    assert items["sum"].price == "4.00"
    assert (found(items, size="S"), found(items, size="L")) == ({"backorder"}, {"sum"})
    assert items["gone"].attributes["size"] == "S|L"  # for when the API puts it back in stock


@pytest.mark.parametrize(
    ("column", "cell", "offered"),
    [("Variant Inventory Tracker", "shopify", {"mug"}), ("Variant Inventory Qty", "0", set())],
)
def test_a_shopify_export_may_lack_an_inventory_column(tmp_path, column, cell, offered):
    assert on_offer(items_in(tmp_path, f"Handle,Variant SKU,{column}\nmug,M,{cell}\n")) == offered


def test_an_option_that_is_named_like_a_field_does_not_replace_it(tmp_path):
    header = "Handle,Title,Option1 Name,Option1 Value,Option2 Name,Option2 Value,Variant Price\n"

    [item] = read(tmp_path, header + "card,Card,Image,Cat,Price,Ten,10\n").items

    assert (item.image, item.attributes) == (None, {"image": "Cat", "price": "10"})


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(map("\t".join, [FIELDS.split(), *OFFERS])),
        xml("rss", "item"),
        xml("feed", "entry"),
    ],
)
def test_a_merchant_feed_gives_each_group_once(tmp_path, content):
    bell, pump = read(tmp_path, content).items

    assert bell == Item(
        "bell",
        "Bell",
        "A > B",
        {"color": "Red|Blue", "price": "9.50 USD"},
        url="https://s.example/b",
        image="1.jpg",
        price="9.50 USD",
        variants=("007", "008"),
    )
    assert pump == Item(
        "7", "Pump", "Tools", {"price": "20.00 USD"}, url="https://s.example/p", price="20.00 USD"
    )


def test_a_merchant_group_is_described_by_a_variant_that_can_be_bought(tmp_path):
    feed = """\
id,item_group_id,title,link,color,availability,price
1,cap,Red cap,/cap?red,Red,out_of_stock,5 USD
2,cap,Blue cap,/cap?blue,Blue,backorder,7 USD
3,hat,Red hat,/hat?red,Red,out of stock,5 USD
4,hat,Blue hat,/hat?blue,Blue,discontinued,5 USD
"""
    items = items_in(tmp_path, feed)

    cap = items["cap"]
    assert on_offer(items) == {"cap"}
    assert (cap.title, cap.url, cap.price) == ("Blue cap", "/cap?blue", "7 USD")
    assert (cap.attributes["color"], cap.variants) == ("Blue", ("1", "2"))


@pytest.mark.parametrize(
    ("sale", "dates", "price"),
    [
        ("9.00 USD", "", "9.00 USD"),
        ("9.00 USD", "2001-02-24T13:00-0800/2201-02-28T15:30Z", "9.00 USD"),
        ("9.00 USD", "2001-02-24T13:00-0800 / 2001-02-28T15:30-0800", "10.00 USD"),
        ("9.00 USD", "2201-02-24/2201-02-28", "10.00 USD"),
        ("0.00 USD", "", "10.00 USD"),
        ("11.00 USD", "", "10.00 USD"),
    ],
)
def test_a_sale_price_holds_between_its_dates(tmp_path, sale, dates, price):
    feed = f"id,image_link,price,sale_price,sale_price_effective_date\n1,,10.00 USD,{sale},{dates}"

    items, account = read(tmp_path, feed)

    assert items[0].price == price
    assert not account.passed_over


def test_commas_separate_product_types_but_not_googles_categories(tmp_path):
    feed = """\
id\timage_link\tproduct_type\tgoogle_product_category
1\t\tHome > Tea, Gifts\tFood, Beverages & Tobacco
2\t\tFood, Beverages & Tobacco\tFood, Beverages & Tobacco
"""
    assert [it.categories for it in read(tmp_path, feed).items] == [
        "Home > Tea|Gifts|Food, Beverages & Tobacco",
        "Food, Beverages & Tobacco",
    ]


@pytest.mark.parametrize(
    "description",
    [
        "<summary>Loud and clear</summary>",
        '<summary type="html">&lt;p>Loud and clear&lt;/p></summary>',
        '<content type="xhtml"><div>Loud <b>and</b> clear</div></content>',
    ],
)
def test_an_atom_entry_gives_its_summary_its_own_page_and_its_product_types(tmp_path, description):
    links = '<link rel="enclosure" href="/bell.mp3"/><link href="/bell"/>'
    types = "<g:product_type>A</g:product_type><g:product_type>B,C</g:product_type>"
    entry = f"<g:id>1</g:id>{links}{description}<category>News</category>{types}"

    assert read(tmp_path, f"<feed><entry>{entry}</entry></feed>").items == [
        Item("1", "", "A|B|C", {"description": "Loud and clear"}, url="/bell")
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [(xml("rss", "item")[:-30], "not well-formed XML.*line 3"), (xml("rss", "offer"), "no <item>")],
)
def test_xml_that_is_no_feed_says_why(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_a_plain_table_gives_variants_and_a_price_to_search_by(tmp_path):
    rows = "".join(f"{it // 2},Bike,S-{it},{100 * (it // 2 % 4)}\n" for it in range(80))

    items = read(tmp_path, "Ref,Name,SKU,Price\n" + rows, item_id="Ref").items

    assert items[1] == Item("1", "Bike", "", {"Price": "100"}, price="100", variants=("S-2", "S-3"))
    assert list(SearchIndex(items).finder.features) == ["Price"]
    posted = [Item(it.item_id, price=it.price) for it in items]
    assert list(SearchIndex(posted).finder.features) == ["price"]
