"""The shop's back office. Its tools take τ²-bench's names and arguments, and leave the same database."""

from collections import Counter
from typing import Annotated

from pydantic import Field

from orchard_gym.core.errors import ToolError
from orchard_gym.envs.claw.app import Record, SharedApp, read, write
from orchard_gym.envs.claw.tau2 import arithmetic

RETAIL = "Retail"
TRANSFER = f"{RETAIL}__transfer_to_human_agents"
CANCEL_REASONS = ("no longer needed", "ordered by mistake")

OrderId = Annotated[str, Field(description="With its leading #, as in #W1234567.")]
ItemIds = Annotated[list[str], Field(description="Item ids from the order, one entry for each unit.")]
NewItemIds = Annotated[
    list[str], Field(description="What replaces each of those, place by place: an item of the same product.")
]
MethodId = Annotated[str, Field(description="A key of the customer's payment_methods.")]
Street = Annotated[str, Field(description="House number and street.")]
Unit = Annotated[str, Field(description="Suite or flat; empty if there is none.")]
State = Annotated[str, Field(description="Its two-letter code.")]
Country = Annotated[str, Field(description="Spelt as in the shop's records, where the United States is USA.")]


class Retail(SharedApp):
    @read()
    def find_user_id_by_email(self, email: str) -> str:
        """Identify a customer from their email address."""
        for user_id, user in self.state["users"].items():
            if user["email"].lower() == email.lower():
                return str(user_id)
        raise ToolError("No customer has that email address.")

    @read()
    def find_user_id_by_name_zip(self, first_name: str, last_name: str, zip: str) -> str:
        """Identify a customer from their name and zip code, when an email address does not do it."""
        wanted = first_name.lower(), last_name.lower(), zip
        for user_id, user in self.state["users"].items():
            name = user["name"]
            if (name["first_name"].lower(), name["last_name"].lower(), user["address"]["zip"]) == wanted:
                return str(user_id)
        raise ToolError("No customer has that name and zip code.")

    @read()
    def get_user_details(self, user_id: str) -> Record:
        """A customer's profile, with their payment methods and the ids of their orders."""
        return self._get("users", user_id, "customer")

    @read()
    def get_order_details(self, order_id: OrderId) -> Record:
        """An order's status, items, address, parcels and payments."""
        return self._get("orders", order_id, "order")

    @read()
    def list_all_product_types(self) -> dict[str, str]:
        """The id of every product that the shop sells, by name."""
        return dict(sorted({each["name"]: key for key, each in self.state["products"].items()}.items()))

    @read()
    def get_product_details(self, product_id: str) -> Record:
        """A product with all its variants, each of which is an item with an id of its own."""
        return self._get("products", product_id, "product")

    @read()
    def get_item_details(self, item_id: str) -> Record:
        """One variant's options and price, and whether it is in stock. A product's id will not find it."""
        for product in self.state["products"].values():
            if item_id in product["variants"]:
                return dict(product["variants"][item_id])
        raise ToolError(f"There is no item with the id {item_id!r}.")

    @read()
    def calculate(self, expression: str) -> str:
        """Do arithmetic with + - * / and brackets, to two decimal places."""
        return str(round(arithmetic.value_of(expression), 2))

    @write()
    def cancel_pending_order(self, order_id: OrderId, reason: str) -> Record:
        """Call off a whole order that is still pending, once the customer has agreed.

        The money goes back the way it came: to a gift card at once, and otherwise in 5 to 7 business days.

        Args:
            reason: Exactly `no longer needed` or `ordered by mistake`.
        """
        order = self._order(order_id, "pending")
        if reason not in CANCEL_REASONS:
            raise ToolError(f"The reason must be {' or '.join(map(repr, CANCEL_REASONS))}.")
        # As in τ²-bench, an earlier refund is paid out again too.
        refunds = [entry | {"transaction_type": "refund"} for entry in order["payment_history"]]
        for refund in refunds:
            self._credit(order, refund["payment_method_id"], refund["amount"])
        history = order["payment_history"] + refunds
        return self._update(order, status="cancelled", cancel_reason=reason, payment_history=history)

    @write()
    def modify_pending_order_address(
        self,
        order_id: OrderId,
        address1: Street,
        address2: Unit,
        city: str,
        state: State,
        country: Country,
        zip: str,
    ) -> Record:
        """Send a pending order somewhere else, once the customer has agreed."""
        order = self._order(order_id, "pending", "pending (item modified)")
        return self._update(order, address=_address(address1, address2, city, state, country, zip))

    @write()
    def modify_pending_order_items(
        self, order_id: OrderId, item_ids: ItemIds, new_item_ids: NewItemIds, payment_method_id: MethodId
    ) -> Record:
        """Swap items of a pending order for other variants, once the customer has agreed.

        An order allows this once, so give all the swaps together. The payment method settles the difference.
        """
        order = self._order(order_id, "pending")
        variants, extra = self._replacements(order, item_ids, new_item_ids)
        if any(old == new for old, new in zip(item_ids, new_item_ids, strict=True)):
            raise ToolError("An item cannot replace itself. Leave out those that stay.")
        self._check_funds(order, payment_method_id, extra)
        self._credit(order, payment_method_id, -extra)
        items = list(order["items"])
        for old, new in zip(item_ids, new_item_ids, strict=True):
            place = [item["item_id"] for item in items].index(old)
            # As in τ²-bench, each gets the last variant's price and options. The verifier looks past that.
            last = variants[-1]
            items[place] = items[place] | {"item_id": new, "price": last["price"], "options": last["options"]}
        entry = _transaction("payment" if extra > 0 else "refund", abs(extra), payment_method_id)
        history = [*order["payment_history"], entry]
        return self._update(order, status="pending (item modified)", items=items, payment_history=history)

    @write()
    def modify_pending_order_payment(self, order_id: OrderId, payment_method_id: MethodId) -> Record:
        """Charge a pending order to another payment method and refund the first, once the customer agrees."""
        order = self._order(order_id, "pending", "pending (item modified)")
        paid, *later = order["payment_history"]
        if later or paid["transaction_type"] != "payment":
            raise ToolError("The method can only be changed while the order has a single payment.")
        if paid["payment_method_id"] == payment_method_id:
            raise ToolError("The order is already paid with that method.")
        self._check_funds(order, payment_method_id, paid["amount"])
        self._credit(order, payment_method_id, -paid["amount"])
        self._credit(order, paid["payment_method_id"], paid["amount"])
        moved = [paid | {"payment_method_id": payment_method_id}, paid | {"transaction_type": "refund"}]
        return self._update(order, payment_history=[paid, *moved])

    @write()
    def exchange_delivered_order_items(
        self, order_id: OrderId, item_ids: ItemIds, new_item_ids: NewItemIds, payment_method_id: MethodId
    ) -> Record:
        """Ask for delivered items to be swapped for other variants, once the customer has agreed.

        An order allows one exchange or one return in all. The payment method settles the difference.
        """
        order = self._order(order_id, "delivered")
        extra = round(self._replacements(order, item_ids, new_item_ids)[1], 2)
        self._check_funds(order, payment_method_id, extra)
        return self._update(
            order,
            status="exchange requested",
            exchange_items=sorted(item_ids),
            exchange_new_items=sorted(new_item_ids),
            exchange_payment_method_id=payment_method_id,
            exchange_price_difference=extra,
        )

    @write()
    def return_delivered_order_items(
        self, order_id: OrderId, item_ids: ItemIds, payment_method_id: MethodId
    ) -> Record:
        """Ask for delivered items to be taken back, once the customer has agreed. They are emailed the steps.

        An order allows one exchange or one return in all. The payment method gets the refund.
        """
        order = self._order(order_id, "delivered")
        is_gift_card = self._method(order, payment_method_id)["source"] == "gift_card"
        if not is_gift_card and payment_method_id != order["payment_history"][0]["payment_method_id"]:
            raise ToolError("A refund goes to the method that paid for the order, or to a gift card.")
        _check_held(order, item_ids)
        return self._update(
            order,
            status="return requested",
            return_items=sorted(item_ids),
            return_payment_method_id=payment_method_id,
        )

    @write()
    def modify_user_address(
        self,
        user_id: str,
        address1: Street,
        address2: Unit,
        city: str,
        state: State,
        country: Country,
        zip: str,
    ) -> Record:
        """Set the address in a customer's profile, once they have agreed. Their orders keep theirs."""
        self._get("users", user_id, "customer")
        self._put("users", user_id, "address", value=_address(address1, address2, city, state, country, zip))
        return self._get("users", user_id, "customer")

    @write()
    def transfer_to_human_agents(self, summary: str) -> str:
        """Hand the customer over to a person, if they ask for one or need what you cannot do.

        Args:
            summary: What the person who takes over has to know.
        """
        return "A person is taking over."

    def _order(self, order_id: str, *statuses: str) -> Record:
        order = self._get("orders", order_id, "order")
        if order["status"] not in statuses:
            raise ToolError(f"The order's status is {order['status']!r}, and this needs {statuses[0]!r}.")
        return order

    def _update(self, order: Record, **fields: object) -> Record:
        self._put("orders", order["order_id"], value=(updated := order | fields))
        return updated

    def _method(self, order: Record, method_id: str) -> Record:
        methods: dict[str, Record] = self._get("users", order["user_id"], "customer")["payment_methods"]
        if method_id not in methods:
            raise ToolError(f"The order's customer has no payment method {method_id!r}.")
        return methods[method_id]

    def _check_funds(self, order: Record, method_id: str, amount: float) -> None:
        method = self._method(order, method_id)
        if method["source"] == "gift_card" and method["balance"] < amount:
            raise ToolError(f"The gift card holds {method['balance']:.2f}, and this costs {amount:.2f}.")

    def _credit(self, order: Record, method_id: str, amount: float) -> None:
        """Only a gift card has a balance."""
        if (method := self._method(order, method_id))["source"] == "gift_card":
            balance = round(method["balance"] + amount, 2)
            self._put("users", order["user_id"], "payment_methods", method_id, "balance", value=balance)

    def _replacements(self, order: Record, olds: list[str], news: list[str]) -> tuple[list[Record], float]:
        """The new variants, and how much more they cost."""
        _check_held(order, olds)
        if len(olds) != len(news):
            raise ToolError(f"item_ids has {len(olds)} entries, but new_item_ids has {len(news)}.")
        variants, extra = [], 0.0
        for old, new in zip(olds, news, strict=True):
            item = next(item for item in order["items"] if item["item_id"] == old)
            variant = self._get("products", item["product_id"], "product")["variants"].get(new)
            if variant is None:
                raise ToolError(f"{new!r} is no variant of the product {item['name']}.")
            if not variant["available"]:
                raise ToolError(f"The item {new} is out of stock.")
            variants.append(variant)
            extra += variant["price"] - item["price"]
        return variants, extra


def _check_held(order: Record, item_ids: list[str]) -> None:
    held = Counter(item["item_id"] for item in order["items"])
    for item_id in Counter(item_ids) - held:
        raise ToolError(f"The order has {held[item_id]} of the item {item_id!r}, which is too few.")


def _address(address1: str, address2: str, city: str, state: str, country: str, zip: str) -> Record:
    street = {"address1": address1, "address2": address2}
    return street | {"city": city, "country": country, "state": state, "zip": zip}


def _transaction(kind: str, amount: float, method_id: str) -> Record:
    return {"transaction_type": kind, "amount": amount, "payment_method_id": method_id}
