"""The scenes that a STAC API lists for a place and some days."""

import datetime as dt
import re
from collections.abc import Mapping, Sequence
from typing import Any

from aerotrait.core.errors import AerotraitError, suggestion
from aerotrait.imagery.sentinel.products import (
    Asset,
    Product,
    band_code,
    moment,
    offset_of_baseline,
    offset_of_export,
    tile_of,
)

RETRIES = 4
TIMEOUT_S = 60
_BUSY = (429, 500, 502, 503, 504)
_MOST_ITEMS = 5000
# Earth Search's older collection: both this flag and the offset beside it are wrong at times.
_APPLIED = "earthsearch:boa_offset_applied"


def stac_products(
    address: str,
    collections: Sequence[str],
    bounds: Sequence[float],
    first: dt.date,
    last: dt.date,
    zone: dt.tzinfo,
) -> list[Product]:
    """Search by longitude, latitude and local days. Later collections fill the earlier's gaps."""
    from pystac import STACError
    from pystac_client import Client
    from pystac_client.exceptions import APIError
    from pystac_client.stac_api_io import StacApiIO
    from urllib3 import Retry

    retry = Retry(RETRIES, backoff_factor=0.5, status_forcelist=_BUSY, allowed_methods=None)
    # An item without a time of day is listed at midnight in UTC.
    start = min(dt.datetime.combine(first, dt.time.min, each) for each in (zone, dt.UTC))
    ends = (start, dt.datetime.combine(last, dt.time.max, zone))
    days = "/".join(f"{end.astimezone(dt.UTC):%Y-%m-%dT%H:%M:%SZ}" for end in ends)
    products: list[Product] = []
    try:
        client = Client.open(address, stac_io=StacApiIO(max_retries=retry), timeout=TIMEOUT_S)
        for collection in collections:
            items = _items(client, collection, bounds, days, optional=len(collections) > 1)
            had = {(each.date, tile_of(each.name)) for each in products}
            found = (item_product(item).seen_from(zone) for item in items)
            products += [each for each in found if (each.date, tile_of(each.name)) not in had]
        # A mistyped collection is not an error to every server: it just has no items.
        known = [] if products else [each.id for each in client.get_collections()]
    except (APIError, STACError, ValueError, KeyError, NotImplementedError, Warning) as error:
        raise AerotraitError(
            f"The STAC API at {address} gave no usable answer ({str(error)[:300]}). Check the "
            "address and the network, then run `aerotrait run` again."
        ) from None
    if known and not set(collections) & set(known):
        hint = suggestion(collections[0], known)
        raise AerotraitError(f'{address} has no collection "{collections[0]}". {hint}')
    return products


def _items(
    client: Any, collection: str, bounds: Sequence[float], days: str, optional: bool
) -> list[dict[str, Any]]:
    from pystac_client.exceptions import APIError

    query = {"bbox": list(bounds), "datetime": days, "max_items": _MOST_ITEMS + 1}
    try:
        items = list(client.search(collections=[collection], **query).items_as_dicts())
    except APIError:
        if optional and collection not in [each.id for each in client.get_collections()]:
            return []
        raise
    if len(items) > _MOST_ITEMS:
        raise AerotraitError(f"Over {_MOST_ITEMS:,} scenes match. Take fewer days or less ground.")
    return items


def item_product(item: Mapping[str, Any]) -> Product:
    """A STAC item as a scene, with what its fields say of the offset."""
    properties = item["properties"]
    if "1C" in properties.get("s2:product_type", properties.get("product:type", "")):
        raise AerotraitError(f"{item['id']} is Level-1C. Set `collection` to one of Level-2A.")
    bands = _finest(item["assets"])
    baseline = properties.get("s2:processing_baseline") or properties.get("s2:product_uri")
    if _APPLIED in properties:
        offset = offset_of_export(baseline or item["id"])
    elif (offset := _listed_offset(bands.get("B04", {}))) is None:
        offset = offset_of_baseline(baseline or item["id"])
    sensed = moment(properties["datetime"] or properties["start_datetime"])
    assets = {code: Asset(_web_address(item["id"], asset)) for code, asset in bands.items()}
    return Product(item["id"], sensed.date(), assets, offset, sensed)


def _finest(assets: Mapping[str, Any]) -> dict[str, Any]:
    """Each band's asset. Copernicus lists one for each resolution, as B04_10m and B04_20m."""
    keys = sorted(assets, reverse=True)
    named = ((band_code(re.sub(r"[_-]\d\dm$", "", key)), assets[key]) for key in keys)
    return {code: asset for code, asset in named if code}


def _web_address(item: str, asset: Mapping[str, Any]) -> str:
    for each in (asset, *asset.get("alternate", {}).values()):
        if each["href"].startswith(("https://", "http://")):
            return str(each["href"])
    raise AerotraitError(
        f"{item} keeps its bands at {asset['href'][:80]}, and only http and https are read. Use "
        "another catalogue, or download the scenes into a `folder`."
    )


def _listed_offset(asset: Mapping[str, Any]) -> float | None:
    """In stored numbers. STAC lists it in reflectance."""
    listed = (asset.get("raster:bands") or [{}])[0].get("offset", asset.get("raster:offset"))
    return None if listed is None else float(round(listed * 10_000))
