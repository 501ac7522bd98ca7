"""What a column's name says of its role."""

import re
from functools import lru_cache

ROLES = ("user", "item", "rating", "timestamp")
ID_ROLES = frozenset(ROLES[:2])
RATING_ROLES = frozenset(ROLES[:3])
# What pivot tables call their margins.
MARGINS = ("Total", "TOTAL", "total", "Grand Total", "Sum", "Mean", "Average", "All")
_WEIGHTS = (
    "weight count plays playcount listens clicks views visits checkins purchases quantity amount freq frequency "
    "qty units unitssold quantitysold quantityordered orderquantity orderqty itemquantity lineitemquantity"
)
# Within a role, earlier names win: movieId over title, rating over score.
_NAMES = {
    "user": "user u uid usr customer cust reviewer rater member person profile reader visitor username "
    "client buyer shopper household customerunique customeremail customername",
    "item": "item i iid movie isbn book product joke asin parentasin anime business recipe game beer song track "
    "artist film app article hotel place restaurant stockcode sku productsku itemsku lineitemsku ean upc gtin barcode "
    "title productname itemname",
    "rating": "rating r ratings bookrating userrating movierating rate score stars star overall reviewscore "
    "reviewoverall grade vote value",
    "timestamp": "timestamp ts time date datetime unixreviewtime ratedat createdat ratingdate reviewtime "
    "eventtime eventtimestamp eventdate invoicedate orderdate ordertime orderdatetime ordertimestamp orderedat "
    "purchasedate purchasetime purchasedat transactiondate transactiontime saledate salesdate",
}
_MEANINGS = {name: (role, rank) for role, names in _NAMES.items() for rank, name in enumerate(names.split())}


def role_of(name: str) -> str | None:
    return _meaning(name)[0]


def rank_of(name: str) -> int:
    """0 for the name that says its role most surely."""
    return _meaning(name)[1]


def is_margin(label: str) -> bool:
    return label.strip(" :").removesuffix("s").title() in (*MARGINS, "Subtotal", "Avg")


def is_weight(name: str) -> bool:
    """Whether it counts events, and so is no rating."""
    return _plain(name).removeprefix("num") in _WEIGHTS.split()


def roles_among(names: list[str]) -> set[str]:
    return {role for role in map(role_of, names) if role}


def is_corner(name: str) -> bool:
    """Whether it could head the labels of a matrix's rows."""
    return name.lower() in ("", "id", "name", "unnamed: 0") or role_of(name) in ("user", "item")


def _plain(name: str) -> str:
    without_type = name.lower().split(":")[0]  # RecBole writes user_id:token
    return re.sub(r"[^a-z0-9]", "", without_type)


@lru_cache(4096)
def _meaning(name: str) -> tuple[str | None, int]:
    plain = _plain(name)
    without_id = re.sub(r"^id|(id|idx|index)$", "", plain)
    if meaning := _MEANINGS.get(plain) or _MEANINGS.get(without_id):
        return meaning
    # CustomerNo and product_code are ids too, though less surely than any name above.
    role, rank = _MEANINGS.get(re.sub(r"(?<=..)(no|nr|number|code|key)$", "", plain), (None, 0))
    return (role, rank + len(_MEANINGS)) if role in ID_ROLES else (None, 0)
