"""Gives near-copies one key: a product that is listed once for each of its colours or sizes.

The key depends on the item alone, so it holds however the items arrive.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from unicodedata import normalize

from trodden.models.ontology.records import Listing
from trodden.models.recommend.hashing import short_keys

# What an attribute says, by its name in lower case and with only its letters.
_ROLES = re.compile(
    r"(?P<group>(item|product|variant)group(id|code)|groupid|parent(id|sku)|style(id|code|number))"
    r"|(?P<option>colou?r(name|way)?|size|farbe|größe|couleur|taille|colore|talla|色|颜色|サイズ)"
    r"|(?P<maker>brand|vendor|manufacturer|author|artist|gender)"
)
_COLOURS = frozenset(
    re.findall(
        r"\w+",
        """black white grey gray red blue green yellow orange pink purple brown beige navy khaki
        olive teal turquoise burgundy maroon ivory charcoal tan silver gold multicolour multicolor
        schwarz weiß weiss grau rot blau grün gelb braun rosa lila noir blanc gris rouge bleu vert
        jaune negro blanco rojo azul verde amarillo nero bianco rosso blu zwart wit rood blauw groen
        ブラック ホワイト グレー レッド ブルー グリーン ネイビー ベージュ ピンク 黒 白 赤 青
        黑色 白色 灰色 红色 蓝色 绿色 黄色 粉色""",
    )
)
_SHADES = frozenset(["light", "dark", "pale", "bright", "deep", "matte", "heather", "royal"])
_SIZE = r"x{0,3}[sl]|m|[2-5]xl|(?:x |extra )?(?:small|large)|medium|one size"
_NAMED_SIZE = r"(?:size|größe|gr|taille|talla|eu|uk|us) \d[\d ]*|size \w+"
_MEASURE = r"\d[\d ]*(?:ml|cl|l|g|kg|oz|lb|mm|cm)"
_IS_SIZE = re.compile(f"{_SIZE}|{_NAMED_SIZE}|{_MEASURE}").fullmatch
_SIZE_AT_END = re.compile(rf" (?:in )?(?:{_NAMED_SIZE}|x{{1,3}}[sl]|[2-5]xl)$")
_SEPARATOR = re.compile(r" [-\u2013\u2014]+ |, | in |\||/|\(|\)|\[|\]|【|】")  # a set is slower
_PUNCTUATION = re.compile(r"[!-\"'-*,-/:-?\[-`{-~]")  # C, C# and C++ differ
_LONGEST = 300  # characters of a title that count


def family_keys(items: Sequence[Listing]) -> list[int]:
    """An item with neither a title nor a group has 0."""
    names = list(map(_family_name, items))
    return [key if name else 0 for name, key in zip(names, short_keys(names).tolist(), strict=True)]


def _family_name(item: Listing) -> str:
    makers: list[str] = []
    options: list[str] = []
    for name, role in _roles_of(*item.attributes):
        if value := item.attributes[name].strip():
            if role == "group":
                return f"group: {value}"
            (makers if role == "maker" else options).append(_plain(value[:_LONGEST]))
    title = _without_options(item.title[:_LONGEST], options)
    return title and " | ".join([title, *sorted(makers)])


@lru_cache(1024)
def _roles_of(*attributes: str) -> list[tuple[str, str | None]]:
    matches = (_ROLES.fullmatch("".join(filter(str.isalpha, it.lower()))) for it in attributes)
    return [(name, it.lastgroup) for name, it in zip(attributes, matches, strict=True) if it]


@lru_cache(4096)
def _plain(text: str) -> str:
    return _words_of(normalize("NFKC", text).lower())


def _words_of(text: str) -> str:
    return " ".join(_PUNCTUATION.sub(" ", text).split())


def _without_options(title: str, options: list[str]) -> str:
    """`options` are the item's own colour and size. Others are told by their words and place.

    >>> [_without_options(it, []) for it in ("Shirt - Sky Blue / XL", "Red Linen Shirt", "Red Sea")]
    ['shirt', 'linen shirt', 'red sea']
    """
    parts = _SEPARATOR.split(normalize("NFKC", title).lower())
    parts = list(filter(None, map(_words_of, parts)))
    while len(parts) > 1 and (parts[-1] in options or _is_option(parts[-1])):
        parts.pop()
    rest = _SIZE_AT_END.sub("", " ".join(parts))
    for option in options:
        if option in rest and not option.isdigit():  # a size of 2 need not be a model's number
            rest = f" {rest} ".replace(f" {option} ", " ").strip() or rest
    words = rest.split()
    if _COLOURS.isdisjoint(words):
        return rest
    left = [it for it in words if it not in _COLOURS and it not in _SHADES]
    # With one word left, the colour is likely part of the name, as in green tea.
    return " ".join(left) if len(left) > 1 else rest


def _is_option(part: str) -> bool:
    words = part.split()
    is_colour = len(words) <= 2 and words[-1] in _COLOURS
    return is_colour or bool(_IS_SIZE(part))
