"""One task's invented bookshop. Most records have a look-alike: a namesake, or another edition."""

import base64
import datetime
import hashlib
import itertools
import random
from typing import Any

Record = dict[str, Any]
Records = dict[str, dict[int, Record]]  # by model and id, with values as SQLite stores them

NOW = datetime.datetime(2025, 6, 10, 10, tzinfo=datetime.UTC)
PAGE_SIZE = 20
FORMATS = ("hardback", "paperback", "audiobook")
STATUSES = ("pending", "paid", "shipped", "cancelled")
SHIPPING = ("post", "courier", "freight")
SHOP_MODELS = ("author", "book", "customer", "order", "publisher")
VERBS = ("add", "change", "delete", "view")


def _listed(text: str) -> tuple[str, ...]:
    return tuple(text.split(", "))


CITIES = _listed("Bath, Bristol, Cardiff, Derby, Dundee, Exeter, Glasgow, Leeds, Oxford, Swansea")
COUNTRIES = _listed("Brazil, Canada, Ghana, India, Ireland, Japan, Kenya, Poland, Portugal, Sweden")
_FIRST_NAMES = _listed(
    "Alma, Anton, Bela, Cora, Dario, Edith, Femi, Gita, Henrik, Ines, Jamal, Keiko, Lars, Mina, Nuno, Oona, "
    "Pavel, Rhea, Soren, Talia, Umar, Vera, Wanda, Yuki"
)
_LAST_NAMES = _listed(
    "Adeyemi, Brandt, Costa, Duval, Ekberg, Ferris, Grimaldi, Hoang, Iqbal, Joshi, Kovacs, Laurent, Mensah, "
    "Nyberg, Osei, Petrov, Reyes, Strand, Takeda, Vance"
)
_ADJECTIVES = _listed(
    "Amber, Broken, Distant, Glass, Hidden, Hollow, Iron, Paper, Quiet, Salt, Silver, Winter"
)
_NOUNS = _listed("Atlas, Bridge, Compass, Garden, Harbor, Island, Lantern, Meadow, River, Tower")
_PUBLISHERS = _listed(
    "Alderwick Books, Alderwick Press, Fennmoor Editions, Fennmoor House, Tarnfield Books, Tarnfield Press"
)
_GROUPS = _listed("Buying, Buying leads, Sales, Sales leads, Support, Support leads")
_SALT = "k3VqTz8LmW1xRb6NcY4hPd"  # the project's


def password_hash(password: str) -> str:
    digest = hashlib.pbkdf2_hmac("sha256", password.encode(), _SALT.encode(), 1)
    return f"pbkdf2_sha256$1${_SALT}${base64.b64encode(digest).decode()}"


def stored(moment: datetime.datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}"


class Shop(random.Random):
    """The records, and the source of chance for the task that is set in them."""

    def __init__(self, task_id: str) -> None:
        super().__init__(f"django-admin-v1/{task_id}")
        self.records: Records = {}
        self._names = self.shuffled(list(itertools.product(_FIRST_NAMES, _LAST_NAMES)))
        self._titles = self.shuffled([f"The {first} {second}" for first in _ADJECTIVES for second in _NOUNS])
        self._codes = self.sample(range(1000, 10_000), 120)
        self._numbers = self.sample(range(48_100, 49_000), 120)
        self._fill_catalogue()
        self._fill_customers()
        self._fill_orders()
        self._fill_staff()

    def shuffled(self, items: list[Any]) -> list[Any]:
        self.shuffle(items)
        return items

    def all(self, model: str, **values: Any) -> list[Record]:
        return [record for record in self.records[model].values() if values.items() <= record.items()]

    def alike(self, model: str, field: str, count: int = 2) -> list[Record]:
        """All the records, `count` or more and in any order, that share some value of a field."""
        groups: dict[Any, list[Record]] = {}
        for record in self.all(model):
            groups.setdefault(record[field], []).append(record)
        return self.shuffled(self.choice([group for group in groups.values() if len(group) >= count]))

    def next_id(self, model: str) -> int:
        return max(self.records[model]) + 1

    # Each gives a value that no record has.

    def new_name(self) -> str:
        return " ".join(self._names.pop())

    def new_title(self) -> str:
        return str(self._titles.pop())

    def new_code(self) -> str:
        return f"BK-{self._codes.pop()}"

    def new_number(self) -> str:
        return f"SO-{self._numbers.pop()}"

    def new_user(self, first_name: str, last_name: str) -> Record:
        username = f"{first_name}.{last_name}".lower()
        return {
            "username": username,
            "first_name": first_name,
            "last_name": last_name,
            "email": f"{username}@bookshop.test",
            "is_active": True,
            "is_staff": True,
            "is_superuser": False,
            "user_permissions": [],
        }

    def price(self) -> float:
        return (self.randrange(6, 40) * 100 + self.choice((25, 50, 95, 99))) / 100

    def _store(self, model: str, records: list[Record]) -> None:
        """In any order, so that an id in an address tells nothing."""
        numbered = enumerate(self.shuffled(records), 1)
        self.records[model] = {number: {"id": number, **record} for number, record in numbered}

    def _fill_catalogue(self) -> None:
        self._store("publisher", [{"name": name, "city": self.choice(CITIES)} for name in _PUBLISHERS])
        authors = []
        for count in [2] * 10 + [1] * 6:
            name = self.new_name()
            for born in self.sample(range(1940, 1996), count):
                authors.append({"name": name, "born": born, "country": self.choice(COUNTRIES)})
        self._store("author", authors)
        books = []
        for count in [3] * 14 + [2] * 14 + [1] * 6:
            work = {"title": self.new_title(), "author": self.randint(1, len(authors))}
            for kind in self.sample(FORMATS, count):
                edition = {"format": kind, "code": self.new_code(), "publisher": self.randint(1, 6)}
                books.append(work | edition | {"price": self.price(), "stock": self.randrange(10, 100)})
        self._store("book", books)

    def _fill_customers(self) -> None:
        customers = []
        for count in [3] * 6 + [2] * 12 + [1] * 6:
            name = self.new_name()
            for city, tag in zip(self.sample(CITIES, count), self.sample(range(10, 99), count), strict=True):
                email = f"{name.replace(' ', '.').lower()}{tag}@example.com"
                phone, newsletter = f"020 7946 0{self.randrange(500):03}", self.random() < 0.5
                customers.append(
                    {"name": name, "email": email, "city": city, "phone": phone, "newsletter": newsletter}
                )
        self._store("customer", customers)

    def _fill_orders(self) -> None:
        orders = []
        for customer in self.records["customer"]:
            for age in self.sample(range(1, 60), self.randint(2, 3) if customer % 3 == 0 else 2):
                placed = NOW - datetime.timedelta(days=age)
                delivery = placed + datetime.timedelta(days=self.randint(3, 12), hours=self.randint(-1, 5))
                orders.append(
                    {
                        "number": self.new_number(),
                        "customer": customer,
                        "status": self.choice(STATUSES),
                        "shipping": self.choice(SHIPPING),
                        "placed": placed.date().isoformat(),
                        "delivery": stored(delivery),
                    }
                )
        self._store("order", orders)
        books = list(self.records["book"])
        lines = [
            {"order": order, "book": book, "quantity": self.randint(1, 5)}
            for order in self.records["order"]
            for book in self.sample(books, self.randint(1, 3))
        ]
        self._store("orderline", lines)

    def _fill_staff(self) -> None:
        codenames = [f"{verb}_{model}" for verb in VERBS for model in SHOP_MODELS]
        groups = [{"name": name, "permissions": sorted(self.sample(codenames, 5))} for name in _GROUPS]
        self._store("group", groups)
        users = [
            self._user("Shop", "Manager") | {"is_superuser": True, "last_login": stored(NOW), "groups": []}
        ]
        for last_name in self.sample(_LAST_NAMES, 7):
            for name in [name for name in self._names if name[1] == last_name][:2]:
                self._names.remove(name)
                users.append(self._user(*name))
        self._store("user", users)

    def _user(self, first_name: str, last_name: str) -> Record:
        return self.new_user(first_name, last_name) | {
            "password": password_hash(f"{self.getrandbits(128):x}"),
            "date_joined": stored(NOW - datetime.timedelta(minutes=self.randrange(50_000, 900_000))),
            "last_login": stored(NOW - datetime.timedelta(minutes=self.randrange(600, 40_000))),
            "groups": sorted(self.sample(range(1, len(_GROUPS) + 1), 2)),
        }
