"""The shop: its catalogue, cart, discount codes and orders."""

from typing import Any, NamedTuple

from orchard_gym.core.errors import ToolError
from orchard_gym.envs.claw.app import Record
from orchard_gym.envs.gui.office import fields
from orchard_gym.envs.gui.office.visit import Missing, Saved, Section, View, Visit

SHOP = Section("shop", "Shopping", "Shop", "products")

_MOST = 999  # of one item


class _Offer(NamedTuple):
    """What a code takes off some of a product's variants."""

    product: Record
    percent: float
    variants: list[Record]


@SHOP.get("")
def catalogue(visit: Visit) -> View:
    found = [product for product in visit.state["products"].values() if visit.finds(product["name"])]
    if visit.query.get("sort") == "price":
        found.sort(key=lambda product: min(item["price"] for item in product["variants"].values()))
    else:
        found.sort(key=lambda product: product["name"])
    return _view(
        visit, "catalogue", "Search results" if visit.q else "All products", page=visit.paged(found, 20)
    )


@SHOP.get("product/*")
def details(visit: Visit, key: str) -> View:
    product = visit.record("products", key)
    return _view(visit, "product", product["name"], product=product)


@SHOP.get("codes")
def codes(visit: Visit) -> View:
    offers: dict[str, list[_Offer]] = {}
    for product in sorted(visit.state["products"].values(), key=lambda product: product["name"]):
        variants: dict[tuple[str, float], list[Record]] = {}
        for key, item in product["variants"].items():
            for offer in visit.state["discount_codes"].get(key, {}).items():
                variants.setdefault(offer, []).append(item)
        for (code, percent), items in variants.items():
            offers.setdefault(code, []).append(_Offer(product, percent, items))
    return _view(visit, "codes", "Discount codes", offers=sorted(offers.items()))


@SHOP.get("cart")
def cart(visit: Visit) -> View:
    lines, code = visit.call("list_cart"), visit.query.get("code", "").strip().upper()
    problem = _problem_with(visit, code) if code and lines else ""
    percents = {} if problem else visit.call("get_discount_code_info", discount_code=code)
    costs = [(line["price"] * line["quantity"], percents.get(line["item_id"], 0)) for line in lines]
    sums = {
        "subtotal": round(sum(cost for cost, _ in costs), 2),
        "total": round(sum(cost * (1 - percent / 100) for cost, percent in costs), 2),
    }
    return _view(
        visit, "cart", "Your cart", lines=lines, code="" if problem else code, problem=problem, **sums
    )


@SHOP.get("orders")
def orders(visit: Visit) -> View:
    newest_first = sorted(visit.call("list_orders"), key=lambda order: order["order_date"], reverse=True)
    found = [each for each in newest_first if visit.query.get("status", "") in ("", each["order_status"])]
    return _view(visit, "orders", "Your orders", page=visit.paged(found, 20))


@SHOP.get("orders/*")
def order(visit: Visit, key: str) -> View:
    visit.record("orders", key)
    return _view(visit, "order", "Order details", order=visit.call("get_order_details", order_id=key))


@SHOP.post("product/*")
def add_to_cart(visit: Visit, key: str) -> Saved:
    if (item := visit.record("products", key)["variants"].get(visit.text("item"))) is None:
        raise ToolError("Choose a variant first.")
    if not item["available"]:
        raise ToolError("That variant is out of stock.")
    visit.call("add_to_cart", item_id=item["item_id"], quantity=fields.number(visit, "quantity", _MOST))
    return Saved("/shop/cart", "Added to your cart.")


@SHOP.post("cart/*")
def change_quantity(visit: Visit, key: str) -> Saved:
    held, change = visit.record("cart", key)["quantity"], visit.text("change")
    if change == "more":
        visit.call("add_to_cart", item_id=key)
    elif change in ("fewer", "remove"):
        visit.call("remove_from_cart", item_id=key, quantity=held if change == "remove" else 1)
    else:
        raise Missing
    return Saved(visit.here)


@SHOP.post("checkout")
def checkout(visit: Visit) -> Saved:
    if (code := visit.text("code")) and (problem := _problem_with(visit, code)):
        raise ToolError(problem)
    key = visit.call("checkout", discount_code=code or None)
    return Saved(f"/shop/orders/{key}", "Thank you. Your order has been placed.")


@SHOP.post("orders/*/cancel")
def cancel(visit: Visit, key: str) -> Saved:
    visit.record("orders", key)
    visit.call("cancel_order", order_id=key)
    return Saved(visit.here, "Order cancelled.")


def _view(visit: Visit, template: str, title: str, **values: Any) -> View:
    in_cart = sum(line["quantity"] for line in visit.state["cart"].values())
    return View(f"shop/{template}", title, {"in_cart": in_cart} | values)


def _problem_with(visit: Visit, code: str) -> str:
    """The tool would name the item by its id."""
    if not (valid := visit.call("get_discount_code_info", discount_code=code)):
        return f"There is no code “{code}”."
    left_out = (line["name"] for line in visit.call("list_cart") if line["item_id"] not in valid)
    return next(
        (f"{code} is not valid for {name}. A code must cover the whole order." for name in left_out), ""
    )
