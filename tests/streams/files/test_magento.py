from datetime import UTC, datetime

import pytest

from tests.streams.files.test_shops import found, items_in, on_offer, read
from trodden.streams.schemas.items import Item

EXPORT = r"""sku,store_view_code,product_type,categories,name,description,product_online,visibility,price,url_key,base_image,additional_attributes,is_in_stock,configurable_variations,associated_skus,bundle_values
tee-s,,simple,,Tee S,,1,Not Visible Individually,5.000000,tee-s,,"color=Red,size=S",0,,,
tee-m,,simple,,Tee M,,1,Not Visible Individually,9.500000,tee-m,,"color=Blue,size=M,cost=2",1,,,
tee-l,,simple,,Tee L,,1,"Catalog, Search",11.000000,tee-l,no_selection,"color=Blue,size=L",1,,,
tee,,configurable,"Shop,Shop/Men,Shop/Men/Tops\/Tees,Outlet/Odds, ends",Tee,<p>Soft</p>,1,"Catalog, Search",,tee,/t/e/tee.jpg,"has_options=1,care=Wash, then dry,material=Wool|Silk",1,"sku=tee-s,color=Red,size=S|sku=tee-m,color=Blue,size=M|sku=tee-l,color=Blue,size=L",,
tee,fr,configurable,,Maillot,,,,,maillot,,,,,,
cap,,configurable,,Cap,,1,Catalog,,cap,,,1,"sku=cap-s,size=S",,
cap-s,,simple,,Cap S,,2,Not Visible Individually,4,cap-s,,size=S,1,,,
hat,,configurable,,Hat,,1,Catalog,,hat,,"note=""Wide,brim=no"",fit=""Tall""|""Slim"" ",1,"sku=hat-s,size=S",,
set,,grouped,,Set,,1,Catalog,,set,,,1,,"tee-s=1.0000,tee-l=0.0000",
old-set,,grouped,,Old set,,1,Catalog,,old-set,,,1,,tee-s=1.0000,
kit,,bundle,,Kit,,1,Catalog,0.000000,kit,,,1,,,"name=Top,required=1,sku=tee-s|name=Top,required=1,sku=tee-m|name=Cap,required=0,sku=cap-s"
old-kit,,bundle,,Old kit,,1,Catalog,20,old-kit,,,1,,,"name=Top,required=1,sku=tee-m|name=Cap,required=1,sku=cap-s"
"""  # noqa: E501


def test_a_configurable_product_gathers_its_variations(tmp_path):
    items = items_in(tmp_path, EXPORT)

    assert items["tee"] == Item(
        "tee",
        "Tee",
        "Men > Tops/Tees|Odds, ends",
        {
            "color": "Blue",
            "size": "M|L",
            "price": "9.50",
            "care": "Wash, then dry",
            "material": "Wool|Silk",
            "description": "Soft",
        },
        url="/tee.html",
        image="/media/catalog/product/t/e/tee.jpg",
        price="9.50",
        variants=("tee-s", "tee-m"),
    )
    assert (found(items, size="S"), found(items, size="L")) == ({"hat"}, {"tee", "tee-l"})
    assert items["tee-l"].image is None


def test_variations_may_have_no_rows_and_attributes_may_be_enclosed(tmp_path):
    hat = items_in(tmp_path, EXPORT)["hat"]

    assert hat.variants == ("hat-s",)
    assert hat.attributes == {"size": "S", "note": "Wide,brim=no", "fit": "Tall|Slim"}


def test_a_product_made_of_others_is_offered_only_while_they_can_be_bought(tmp_path):
    items = items_in(tmp_path, EXPORT)

    assert on_offer(items) == {"tee", "tee-l", "hat", "set", "kit"}
    assert items.keys() - on_offer(items) == {"cap", "old-set", "old-kit"}
    assert [items[it].price for it in ("set", "kit", "old-kit")] == ["11.00", None, "20"]


def test_a_store_views_rows_are_counted_as_passed_over(tmp_path):
    assert list(read(tmp_path, EXPORT).account.passed_over.values()) == [1]


def test_only_what_is_enabled_visible_and_in_stock_is_offered(tmp_path):
    export = """\
sku,product_type,product_online,visibility,is_in_stock,qty,out_of_stock_qty,allow_backorders,\
manage_stock,use_config_manage_stock
plain,simple,1,"Catalog, Search",1,3.0000,0.0000,0,1,1
backorder,simple,1,Catalog,1,-1,0,1,1,1
unmanaged,virtual,1,Catalog,0,0,0,0,0,0
parent,configurable,1,Catalog,1,0,0,0,1,1
disabled,simple,2,Catalog,1,3,0,0,1,1
hidden,simple,1,Not Visible Individually,1,3,0,0,1,1
searchable,simple,1,Search,1,3,0,0,1,1
gone,simple,1,Catalog,0,3,0,0,0,1
reserved,simple,1,Catalog,1,2,2,0,1,1
"""
    items = items_in(tmp_path, export)

    assert on_offer(items) == {"plain", "backorder", "unmanaged", "parent"}
    assert not any(it.categories for it in items.values())  # `product_type` is no category here


@pytest.mark.parametrize(
    ("kind", "dates", "price", "unclear"),
    [
        ("simple", ",,", "9", 0),
        ("bundle", ",,", "10", 0),
        ("simple", "1/31/24,2/1/24,", "9", 0),
        ("simple", "1/30/24,1/31/24,", "10", 0),
        ("simple", '2/1/24,,"11/14/17, 9:40 AM"', "9", 0),
        ("simple", '2/1/24,,"14/11/17, 09:40"', "9", 0),
        ("simple", ',2/1/24,"14/11/17, 09:40"', "10", 0),
        ("simple", ",2/1/24,", "10", 1),
    ],
)
def test_a_special_price_holds_through_its_last_day_in_the_files_own_order_of_dates(
    tmp_path, monkeypatch, kind, dates, price, unclear
):
    noon = 1000 * datetime(2024, 2, 1, 12, tzinfo=UTC).timestamp()
    monkeypatch.setattr(
        "trodden.streams.files.catalogues.platforms.sales.milliseconds_now", lambda: noon
    )
    header = "sku,product_type,product_online,price,special_price,"
    header += "special_price_from_date,special_price_to_date,created_at"

    [item], account = read(tmp_path, f"{header}\nmug,{kind},1,10,9,{dates}")

    assert (item.price, account.passed_over.total()) == (price, unclear)
