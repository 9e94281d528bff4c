"""The shop's catalogue and discount codes, and the user's orders."""

from itertools import cycle

from orchard_gym.envs.claw.mobile.universe.dates import iso_time
from orchard_gym.envs.claw.mobile.universe.dice import Dice, Record
from orchard_gym.envs.claw.mobile.universe.sizes import Counts
from orchard_gym.envs.claw.mobile.universe.words import GOODS

_PRODUCTS = [
    (f"{brand} {good}", price, line["option"], line["values"])
    for line in GOODS["ranges"]
    for good, price in line["goods"].items()
    for brand in GOODS["brands"]
]
_VARIANTS = (3, 5, 4, 4)
# A status, and the most and least days since such an order was placed.
_PROCESSED, _SHIPPED = ("processed", 3, 1), ("shipped", 7, 3)
_DELIVERED, _CANCELLED = ("delivered", 60, 8), ("cancelled", 60, 8)
_ORDERS = (_PROCESSED, _SHIPPED, _DELIVERED, _CANCELLED, _DELIVERED, _PROCESSED, *[_DELIVERED] * 4)


class Shop:
    def __init__(self, dice: Dice, counts: Counts) -> None:
        self._dice = dice
        self._names: dict[str, str] = {}
        products = [
            self._product(variants, *product)
            for product, variants in zip(dice.sample(_PRODUCTS, counts.products), cycle(_VARIANTS))
        ]
        # No product is ordered twice, so its name picks out an order.
        unordered = dice.shuffled(products)
        orders = [
            self._order([unordered.pop() for _ in range(dice.randint(1, 3))], *kind)
            for _, kind in zip(range(counts.orders), cycle(_ORDERS))
        ]
        self.state: Record = {
            "products": {product["product_id"]: product for product in products},
            "cart": {},
            "discount_codes": self._codes(products, counts.codes),
            "orders": {order["order_id"]: order for order in sorted(orders, key=lambda o: o["order_date"])},
        }

    def receipt(self, order: Record) -> str:
        lines = [
            f"{line['quantity']} x {self._names[key]} ({', '.join(line['options'].values())})"
            f" at {line['price']:.2f}"
            for key, line in order["order_items"].items()
        ]
        return "\n".join([f"Order {order['order_id']}", *lines, f"Total: {order['order_total']:.2f}"])

    def _product(self, count: int, name: str, price: int, option: str, values: list[str]) -> Record:
        dice, colors, variants = self._dice, GOODS["colors"], {}
        # Three colours at most, so that a colour alone seldom picks out a variant.
        shade = dice.pick(range(len(colors)))
        choices = dice.sample(range(3 * len(values)), count)
        cents = dice.sample(range(price * 75, price * 125, 5), count)
        in_stock = dice.pick(range(count))
        for index, choice in enumerate(choices):
            key = dice.new_id()
            self._names[key] = name
            variants[key] = {
                "item_id": key,
                "price": cents[index] / 100,
                "available": index in (in_stock, (in_stock + 1) % count) or dice.random() < 0.6,
                "options": {"color": colors[shade - choice % 3], option: values[choice // 3]},
            }
        return {"product_id": dice.new_id(), "name": name, "variants": variants}

    def _order(self, products: list[Record], status: str, most_days: int, least_days: int) -> Record:
        dice, lines = self._dice, {}
        for product in products:
            item = dice.pick([item for item in product["variants"].values() if item["available"]])
            lines[item["item_id"]] = item | {
                "quantity": dice.pick((1, 1, 2, 3)),
                "options": dict(item["options"]),
            }
        return {
            "order_id": dice.new_id(),
            "order_status": status,
            "order_date": iso_time(dice.days_ago(most_days, least_days)),
            "order_total": round(sum(line["price"] * line["quantity"] for line in lines.values()), 2),
            "order_items": lines,
        }

    def _codes(self, products: list[Record], count: int) -> dict[str, dict[str, float]]:
        """A code takes the same off every variant of a few products, and no two take the same."""
        dice = self._dice
        codes: dict[str, dict[str, float]] = {}
        for word, percent in zip(
            dice.sample(GOODS["codes"], count), dice.shuffled(range(5, 36)), strict=False
        ):
            for product in dice.sample(products, 3 + len(products) // 80):
                for key in product["variants"]:
                    codes.setdefault(key, {})[f"{word}{percent}"] = float(percent)
        return codes
