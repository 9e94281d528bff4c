"""A table of orders, filtered, sorted and paged as its address asks."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

PAGE_SIZE = 8
_COLUMNS = {"code": "Order", "customer": "Customer", "placed": "Placed", "status": "Status", "total": "Total"}


@dataclass(frozen=True)
class Order:
    code: str
    customer: str
    placed: datetime.date
    status: str
    total: int


class Listing:
    """Whatever it does not understand in the query, it ignores."""

    columns = _COLUMNS

    def __init__(self, orders: Sequence[Order], query: Mapping[str, str]) -> None:
        self.statuses = sorted({order.status for order in orders})
        self.search = query.get("search", "").strip()
        self.status = query["status"] if query.get("status") in self.statuses else ""
        self.sort = query["sort"] if query.get("sort") in _COLUMNS else "code"
        self.is_descending = query.get("order") == "descending"
        found = [
            order
            for order in orders
            if self.status in ("", order.status)
            and self.search.casefold() in f"{order.code} {order.customer}".casefold()
        ]
        found.sort(key=lambda order: getattr(order, self.sort), reverse=self.is_descending)
        self.count = len(found)
        self.pages = range(1, max(1, -(-self.count // PAGE_SIZE)) + 1)
        self.page = next((page for page in self.pages if str(page) == query.get("page")), 1)
        self.rows = found[(self.page - 1) * PAGE_SIZE : self.page * PAGE_SIZE]

    @property
    def order(self) -> str:
        return "descending" if self.is_descending else "ascending"

    def link(self, **changes: object) -> str:
        query = {"search": self.search, "status": self.status, "sort": self.sort, "order": self.order}
        return "/?" + urlencode({name: value for name, value in (query | changes).items() if value})

    def sort_link(self, column: str) -> str:
        turns = column == self.sort and not self.is_descending
        return self.link(sort=column, order="descending" if turns else "ascending")
