import pytest

from models.errors import InputError
from streams.files.catalog import read_catalog
from streams.items import Item
from streams.searchable import Searchable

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
    assert list(Searchable(items).finder.features) == ["Price"]
    posted = [Item(it.item_id, price=it.price) for it in items]
    assert list(Searchable(posted).finder.features) == ["price"]
