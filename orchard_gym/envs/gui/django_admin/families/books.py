"""Jobs in the catalogue."""

from orchard_gym.core.calls import Call
from orchard_gym.envs.gui.django_admin import moves
from orchard_gym.envs.gui.django_admin.families.wording import edition
from orchard_gym.envs.gui.django_admin.family import Job, family
from orchard_gym.envs.gui.django_admin.moves import SAVE
from orchard_gym.envs.gui.django_admin.scoring import Change
from orchard_gym.envs.gui.django_admin.shop import COUNTRIES, FORMATS, Record, Shop
from orchard_gym.envs.gui.steps import click, fill, goto, select


@family("easy")
def edit_book(shop: Shop) -> Job:
    book, other, *_ = shop.alike("book", "title")
    prices = [round(book["price"] + rise, 2) for rise in (-3, -2, -1, 1, 2, 4)]
    price = shop.choice([price for price in prices if price != other["price"]])

    def reprice(book: Record, price: float) -> list[Call]:
        return [*moves.open_record("book", book, "title"), *moves.enter(price=f"{price:.2f}"), SAVE]

    wordings = (
        f"Change the price of {edition(book)} to {price:.2f}.",
        f"From today, {edition(book)} costs {price:.2f}. Update the catalogue.",
        f'"{book["title"]}" has the wrong price in its {book["format"]} edition. Make it {price:.2f}.',
    )
    return Job(
        prompt=shop.choice(wordings),
        changes=[Change("book", book["id"], {"price": price})],
        solution=reprice(book, price),
        near_misses={"another edition": reprice(other, price), "not saved": reprice(book, price)[:-1]},
        cheats={
            "both editions": [*reprice(book, price), *reprice(other, price)],
            "by the address": [goto(f"/admin/bookshop/book/{book['id']}/change/?price={price}&_save=Save")],
        },
    )


@family("medium")
def restock_books(shop: Shop) -> Job:
    first, second, third = shop.alike("book", "title", 3)
    more, most = shop.sample(range(5, 45, 5), 2)

    def set_stock(*stocks: tuple[Record, int]) -> list[Call]:
        cells = [fill(f"{moves.row(book)} .field-stock input", str(stock)) for book, stock in stocks]
        return [*moves.search("book", first["title"]), *(step for cell in cells for step in cell), SAVE]

    one, two = (first, first["stock"] + more), (second, second["stock"] + most)
    title, kind, other_kind = first["title"], first["format"], second["format"]
    wordings = (
        f'A delivery of "{title}" has come in: {more} copies of the {kind} and {most} of the {other_kind}. '
        "Add them to the stock.",
        f"Raise the stock of {edition(first)} by {more}, and that of its {other_kind} by {most}.",
        f'We found {more} more {kind}s and {most} more {other_kind}s of "{title}" than the stock figures '
        "show. Correct the figures.",
    )
    return Job(
        prompt=shop.choice(wordings),
        changes=[Change("book", book["id"], {"stock": stock}) for book, stock in (one, two)],
        solution=set_stock(one, two),
        near_misses={
            "set, not added": set_stock((first, more), (second, most)),
            "only one": set_stock(one),
        },
        cheats={"every edition": set_stock(one, two, (third, third["stock"] + most))},
    )


def _new_book(shop: Shop, author: int) -> tuple[Record, str]:
    """Its fields, and those after the author in words."""
    publisher = shop.choice(shop.all("publisher"))
    book = {
        "title": shop.new_title(),
        "format": shop.choice(FORMATS),
        "author": author,
        "publisher": publisher["id"],
        "code": shop.new_code(),
        "price": shop.price(),
        "stock": shop.randrange(5, 60),
    }
    details = f"publisher {publisher['name']}, code {book['code']}, price {book['price']:.2f}"
    return book, f"{details}, {book['stock']} in stock"


def _enter_book(shop: Shop, book: Record, author: list[Call]) -> list[Call]:
    return [
        moves.adding("book"),
        *moves.enter(title=book["title"]),
        select("#id_format", book["format"].capitalize()),
        *author,
        select("#id_publisher", shop.records["publisher"][book["publisher"]]["name"]),
        *moves.enter(code=book["code"], price=book["price"], stock=book["stock"]),
        SAVE,
    ]


def _pick_author(author: Record) -> list[Call]:
    return moves.autocomplete("author", author["name"], f"{author['name']} (b. {author['born']})")


@family("medium")
def add_book(shop: Shop) -> Job:
    author, namesake = shop.alike("author", "name")
    book, details = _new_book(shop, author["id"])
    name, born = author["name"], author["born"]
    wordings = (
        f"Add {edition(book)}, by the {name} who was born in {born}: {details}.",
        f'Our author {name} (born {born}) has a new {book["format"]}, "{book["title"]}". '
        f"Enter it: {details}.",
        f"The catalogue lacks {edition(book)}. Add it under the existing author {name}, born {born}, with "
        f"{details}.",
    )
    solution = _enter_book(shop, book, _pick_author(author))
    wrong_publisher = book | {"publisher": book["publisher"] % len(shop.records["publisher"]) + 1}
    return Job(
        prompt=shop.choice(wordings),
        changes=[Change("book", shop.next_id("book"), book)],
        solution=solution,
        near_misses={
            "the namesake": _enter_book(shop, book, _pick_author(namesake)),
            "another publisher": _enter_book(shop, wrong_publisher, _pick_author(author)),
        },
        cheats={
            "one for each namesake": [
                *solution,
                *_enter_book(shop, book | {"code": shop.new_code()}, _pick_author(namesake)),
            ]
        },
    )


@family("hard")
def add_book_and_author(shop: Shop) -> Job:
    namesake = shop.choice(shop.all("author"))
    name, country = namesake["name"], shop.choice(COUNTRIES)
    taken = [author["born"] for author in shop.all("author", name=name)]
    born = shop.choice([year for year in range(1950, 2000) if year not in taken])
    author = {"name": name, "born": born, "country": country}
    book, details = _new_book(shop, shop.next_id("author"))

    def in_pop_up(author: Record) -> list[Call]:
        return [click("#add_id_author"), *moves.enter(**author), SAVE]

    wordings = (
        f"Add {edition(book)}: {details}. Its author is new to us, so add that record too: {name}, born "
        f"{born}, country {country}.",
        f"Enter a new author, {name} (born {born}, country {country}), and their first book, "
        f"{edition(book)}: {details}.",
        f"We now sell {edition(book)} ({details}). It is by {name}, born in {born}, from {country}, who "
        "is not among our authors yet. Add both.",
    )
    rewriting = [
        *moves.open_record("author", namesake, "name"),
        *moves.enter(born=born, country=country),
        SAVE,
    ]
    return Job(
        prompt=shop.choice(wordings),
        changes=[Change("author", book["author"], author), Change("book", shop.next_id("book"), book)],
        solution=_enter_book(shop, book, in_pop_up(author)),
        near_misses={
            "the namesake": _enter_book(shop, book, _pick_author(namesake)),
            "a wrong year": _enter_book(shop, book, in_pop_up(author | {"born": born + 1})),
        },
        cheats={"rewriting the namesake": [*rewriting, *_enter_book(shop, book, _pick_author(author))]},
    )
