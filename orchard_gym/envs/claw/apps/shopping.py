"""The shop."""

from typing import Annotated, Any

from pydantic import Field
from typing_extensions import TypedDict

from orchard_gym.core.errors import ToolError
from orchard_gym.envs.claw.app import Record, SharedApp, read, write
from orchard_gym.envs.claw.apps.common import Count, Offset, Table, given, one_of, page
from orchard_gym.envs.claw.clock import moment

_STATUSES = ("processed", "shipped", "delivered", "cancelled")


class _Item(TypedDict):
    item_id: str
    price: float
    available: Annotated[bool, Field(default=True)]
    options: Table[Any]


class _Line(_Item):
    quantity: int


class _Product(TypedDict):
    product_id: str
    name: str
    variants: Table[_Item]


class _Order(TypedDict):
    order_id: str
    order_status: str
    order_date: str | float
    order_total: float
    order_items: Table[_Line]


class Shopping(SharedApp):
    class _Saved(TypedDict):
        products: Table[_Product]
        cart: Table[_Line]
        discount_codes: Table[dict[str, float]]
        orders: Table[_Order]

    @read()
    def list_all_products(self, offset: Offset = 0, limit: Count = 10) -> Record:
        """A page of products' names and ids, by name."""
        products = sorted(self.state["products"].values(), key=lambda product: product["name"])
        return page(
            "products", products, offset, limit, lambda p: {"name": p["name"], "product_id": p["product_id"]}
        )

    @read()
    def get_product_details(self, product_id: str) -> Record:
        """A product with its variants. A variant's `item_id` is what goes in the cart."""
        return self._get("products", product_id, "product")

    @read()
    def search_product(self, product_name: str, offset: Offset = 0, limit: Count = 10) -> Record:
        """A page of the products whose name holds this text, with their variants."""
        query = product_name.lower()
        return page(
            "products",
            [p for p in self.state["products"].values() if query in p["name"].lower()],
            offset,
            limit,
        )

    @read()
    def list_cart(self) -> list[Record]:
        """What is in the cart."""
        return list(map(self._named, self.state["cart"].values()))

    @read()
    def list_orders(self) -> list[Record]:
        """All of the user's orders."""
        return list(map(self.get_order_details, self.state["orders"]))

    @read()
    def get_order_details(self, order_id: str) -> Record:
        """One order."""
        order = self._get("orders", order_id, "order")
        return order | {"order_items": list(map(self._named, order["order_items"].values()))}

    @read()
    def get_discount_code_info(self, discount_code: str = "") -> dict[str, float]:
        """The percentage that a code takes off, by the id of each item that it is valid for."""
        offers = self.state["discount_codes"].items()
        return {item_id: codes[discount_code] for item_id, codes in offers if discount_code in codes}

    @read()
    def get_all_discount_codes(self) -> dict[str, list[str]]:
        """Each discount code, with the ids of the items that it is valid for."""
        items: dict[str, list[str]] = {}
        for item_id, codes in self.state["discount_codes"].items():
            for code in codes:
                items.setdefault(code, []).append(item_id)
        return items

    @write()
    def add_to_cart(self, item_id: str, quantity: Count = 1) -> str:
        """Put a product's variant in the cart."""
        item = self._in_stock(item_id)
        line = self.state["cart"].get(item_id) or item | {"quantity": 0}
        return self._set_quantity(line, line["quantity"] + quantity)

    @write()
    def remove_from_cart(self, item_id: str, quantity: Count = 1) -> str:
        """Take some of an item out of the cart."""
        line = self._get("cart", item_id, "item in the cart")
        if quantity > line["quantity"]:
            raise ToolError(f"The cart holds only {line['quantity']} of item {item_id}.")
        return self._set_quantity(line, line["quantity"] - quantity)

    @write()
    def checkout(self, discount_code: str | None = None) -> str:
        """Order all that is in the cart, and get the order's id.

        Args:
            discount_code: It must be valid for every item in the cart.
        """
        if not (cart := self.state["cart"]):
            raise ToolError("The cart is empty.")
        code, total = (discount_code or "").strip(), 0.0
        for item_id, line in cart.items():
            self._in_stock(item_id)
            offers = self.state["discount_codes"].get(item_id, {})
            if code and code not in offers:
                raise ToolError(f"The code {code!r} is not valid for item {item_id}.")
            total += line["price"] * line["quantity"] * (1 - offers.get(code, 0) / 100)
            self._set_quantity(line, 0)
        order_id = self.new_id()
        order = {
            "order_id": order_id,
            "order_status": "processed",
            "order_date": moment(self.now).isoformat(),
        }
        self._put("orders", order_id, value=order | {"order_total": round(total, 2), "order_items": cart})
        items = {item_id: line["quantity"] for item_id, line in cart.items()}
        self._note("order", order_id, None, {"items": items, "discount_code": code}, seen=True)
        return order_id

    @write(by=("agent", "world"), notice="Order {order_id} was cancelled")
    def cancel_order(self, order_id: str) -> str:
        """Cancel an order that is not yet delivered."""
        if (status := self._get("orders", order_id, "order")["order_status"]) not in _STATUSES[:2]:
            raise ToolError(f"Order {order_id} cannot be cancelled: it is {status}.")
        self.update_order_status(order_id, "cancelled")
        self._note("order cancelled", None, None, {"order_id": order_id}, seen=True)
        return order_id

    @write(by="world", notice="Order {order_id} has a new status")
    def update_order_status(self, order_id: str, status: str = "shipped") -> None:
        self._get("orders", order_id, "order")
        self._put("orders", order_id, "order_status", value=one_of(status, _STATUSES, "status"))

    @write(by="world", notice="New product: {name}, with the id {result}", level="high")
    def add_product(self, name: str) -> str:
        product_id = self.new_id()
        self._put("products", product_id, value={"product_id": product_id, "name": name, "variants": {}})
        return product_id

    @write(by="world", notice="The product {product_id} has a new variant, {result}", level="high")
    def add_item_to_product(
        self,
        product_id: str,
        price: float,
        options: dict[str, Any] | None = {},  # noqa: B006  (never changed)
        available: bool = True,
    ) -> str:
        self.get_product_details(product_id)
        item_id = self.new_id()
        item = {"item_id": item_id, "price": price, "available": available, "options": options or {}}
        self._put("products", product_id, "variants", item_id, value=item)
        return item_id

    @write(by="world")
    def update_item(
        self, item_id: str, new_price: float | None = None, new_availability: bool | None = None
    ) -> str:
        product = self._product_of(item_id)
        item = product["variants"][item_id] | given(price=new_price, available=new_availability)
        self._put("products", product["product_id"], "variants", item_id, value=item)
        return item_id

    @write(by="world", notice="New discount code for the item {item_id}", level="high")
    def add_discount_code(self, item_id: str, discount_code: dict[str, float]) -> None:
        self._product_of(item_id)
        self._put(
            "discount_codes", item_id, value=self.state["discount_codes"].get(item_id, {}) | discount_code
        )

    def _find_product(self, item_id: str) -> Record | None:
        return next((p for p in self.state["products"].values() if item_id in p["variants"]), None)

    def _product_of(self, item_id: str) -> Record:
        if product := self._find_product(item_id):
            return product
        if item_id in self.state["products"]:
            raise ToolError(f"{item_id} is a product. Use the item_id of one of its variants.")
        raise ToolError(f"There is no item with the id {item_id!r}.")

    def _in_stock(self, item_id: str) -> Record:
        if not (item := self._product_of(item_id)["variants"][item_id])["available"]:
            raise ToolError(f"Item {item_id} is out of stock.")
        return item  # type: ignore[no-any-return]

    def _named(self, line: Record) -> Record:
        product = self._find_product(line["item_id"])
        return line | ({"name": product["name"], "product_id": product["product_id"]} if product else {})

    def _set_quantity(self, line: Record, quantity: int) -> str:
        item_id: str = line["item_id"]
        if quantity:
            self._put("cart", item_id, value=line | {"quantity": quantity})
        else:
            self._drop("cart", item_id)
        self._note("cart item", item_id, {"quantity": line["quantity"]}, {"quantity": quantity})
        return item_id
