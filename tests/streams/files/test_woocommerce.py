import pytest

from tests.streams.files.test_shops import found, items_in, on_offer, read
from trodden.streams.schemas.items import Item

EXPORT = r"""ID,Type,SKU,Name,Published,"Visibility in catalog",Description,"In stock?","Sale price","Regular price",Categories,Tags,Images,Parent,"Grouped products","Attribute 1 name","Attribute 1 value(s)","Attribute 1 visible","Attribute 2 name","Attribute 2 value(s)","Attribute 2 visible"
2,variation,tee-red,"Tee - Red",1,visible,,0,,5,,,red.jpg,tee,,Color,Red,,Size,S,
1,variable,tee,"Tee &amp; tie",1,visible,"<p>Soft</p>\nand warm",1,,,"Men, Men > Tops\, ties, Gifts","new, cotton","1.jpg, 2.jpg",,,Color,"Red, Blue, Green",1,Size,"S, L",1
3,"variation, virtual",,"Tee - Blue",1,visible,,backorder,"9,50",11,,,,tee,,Color,Blue,,Size,,
4,variation,tee-green,"Tee - Green",0,visible,,1,,6,,,,tee,,Color,Green,,Size,S,
5,variable,,Cap,1,visible,,1,,,Men,,,,,Color,"Red, Blue",1,Supplier,Acme,0
6,variation,cap-red,"Cap - Red",1,visible,,1,,8,,,cap.jpg,id:5,,Color,Red,,,,
7,variation,cap-blue,"Cap - Blue",1,visible,,1,,,,,,id:5,,Color,Blue,,,,
8,simple,sock,Sock,1,hidden,,1,,3,Men,,,,,,,,,,
9,simple,belt,Belt,1,visible,,0,,2,Men,,,,,,,,,,
10,grouped,set,Set,1,visible,,1,,,Men,,,,"sock, id:9",,,,,,
11,grouped,belts,Belts,1,visible,,1,,,Men,,,,belt,,,,,,
12,variation,lost,"Lost - Red",1,visible,,1,,1,,,,id:99,,Color,Red,,,,
"""  # noqa: E501


def test_variations_are_gathered_into_their_parent(tmp_path):
    items = items_in(tmp_path, EXPORT)

    assert items["1"] == Item(
        "1",
        "Tee & tie",
        "Men > Tops, ties|Gifts",
        {
            "color": "Blue",
            "size": "S|L",
            "price": "9,50",
            "tags": "new|cotton",
            "description": "Soft and warm",
        },
        url="/?post_type=product&p=1",
        image="1.jpg",
        price="9,50",
        variants=("tee", "2", "tee-red", "3", "4", "tee-green"),
    )
    assert (items["5"].attributes, items["5"].image) == ({"color": "Red", "price": "8"}, "cap.jpg")
    assert found(items, color="Red") == {"5"}


def test_a_group_is_offered_while_one_of_its_members_can_be_bought(tmp_path):
    items = items_in(tmp_path, EXPORT)

    assert items.keys() == {"1", "5", "8", "9", "10", "11"}
    assert on_offer(items) == {"1", "5", "10"}
    assert (items["10"].price, items["10"].variants) == ("3", ("set",))


def test_a_variation_without_its_parent_is_rejected(tmp_path):
    [rejected] = read(tmp_path, EXPORT).account.rejected()

    assert rejected[:2] == (13, "its parent 'id:99' is not in the file. Export all types")


def test_the_sku_may_be_chosen_as_the_id(tmp_path):
    items = items_in(tmp_path, EXPORT, item_id="SKU")

    assert on_offer(items) == {"tee", "5", "set"}
    assert items["tee"].variants[:3] == ("1", "2", "tee-red")


def test_only_what_is_published_listed_in_stock_and_priced_is_offered(tmp_path):
    export = """\
SKU,Type,Published,Visibility in catalog,In stock?,Regular price
plain,simple,1,visible,1,1
browsable,simple,TRUE,catalog,backorder,1
elsewhere,external,1.00,visible,1,
draft,simple,-1,visible,1,1
escaped,simple,'-1,visible,1,1
private,simple,0,visible,1,1
pending,simple,2,visible,1,1
hidden,simple,1,hidden,1,1
searchable,simple,1,search,1,1
gone,simple,1,visible,0.00,1
unpriced,simple,1,visible,1,
miscalculated,simple,1,visible,1,#DIV/0!
"""
    assert on_offer(items_in(tmp_path, export)) == {"plain", "browsable", "elsewhere"}


def test_a_site_with_no_prices_at_all_still_offers_its_products(tmp_path):
    export = "ID,Type,Published,Regular price\n1,simple,1,\n2,simple,-1,\n"

    assert on_offer(items_in(tmp_path, export)) == {"1"}


@pytest.mark.parametrize(
    ("dates", "price"),
    [
        ("2001-01-02 0:00:00,2201-01-02 23:59:59", "9"),
        (",2001-01-02 23:59:59", "10"),
        ("2201-01-02 0:00:00,", "10"),
    ],
)
def test_a_scheduled_sale(tmp_path, dates, price):
    header = "ID,Type,Parent,Regular price,Sale price,Date sale price starts,Date sale price ends"

    assert items_in(tmp_path, f"{header}\n1,simple,,10,9,{dates}")["1"].price == price
