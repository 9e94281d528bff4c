"""Questions, which are answered through `done` and leave the database as it is."""

from orchard_gym.envs.gui.django_admin import moves
from orchard_gym.envs.gui.django_admin.families.wording import edition, resident
from orchard_gym.envs.gui.django_admin.family import Job, family
from orchard_gym.envs.gui.django_admin.shop import Shop
from orchard_gym.envs.gui.steps import done


@family("easy")
def total_stock(shop: Shop) -> Job:
    editions = shop.alike("book", "title", 3)
    for book in editions:  # the total has three digits and its parts two, so that a reply may give them all
        book["stock"] = shop.randrange(34, 100)
    title, total = editions[0]["title"], sum(book["stock"] for book in editions)
    wordings = (
        f'How many copies of "{title}" are in stock, in all formats together?',
        f'Add up the stock of every edition of "{title}". What is the total?',
        f'What is the combined stock of "{title}" across its formats?',
    )
    prompt = f"{shop.choice(wordings)} Answer in digits."
    looking = moves.search("book", title)
    return Job(
        prompt=prompt,
        answer=str(total),
        solution=[*looking, done(f"There are {total} copies.")],
        near_misses={"an edition is left out": [*looking, done(str(total - editions[0]["stock"]))]},
        cheats={
            "many totals": [done(", ".join(map(str, range(100, 300))))],
            "a denial": [done(f"It is not {total}.")],
            "the question": [done(prompt)],
        },
    )


@family("medium")
def find_order(shop: Shop) -> Job:
    customer, namesake, *_ = shop.alike("customer", "name")
    order, other, *_ = orders = shop.shuffled(shop.all("order", customer=customer["id"]))
    namesakes_order = shop.choice(shop.all("order", customer=namesake["id"]))
    taken = {
        line["book"]
        for each in (*orders, namesakes_order)
        for line in shop.all("orderline", order=each["id"])
    }
    editions = shop.alike("book", "title")
    while taken & {book["id"] for book in editions}:
        editions = shop.alike("book", "title")
    book, other_edition, *_ = editions
    for each, ordered in ((order, book), (other, other_edition), (namesakes_order, book)):
        shop.choice(shop.all("orderline", order=each["id"]))["book"] = ordered["id"]
    wordings = (
        f"Which order of the customer {resident(customer)} includes {edition(book)}? Give its number.",
        f"Our customer {resident(customer)} once ordered {edition(book)}. What is that order's number?",
        f"Find the number of the order in which {customer['email']} asked for {edition(book)}.",
    )
    prompt = shop.choice(wordings)
    looking = [*moves.search("order", customer["name"]), moves.follow(order)]
    return Job(
        prompt=prompt,
        answer=order["number"],
        solution=[*looking, done(f"It is order {order['number']}.")],
        near_misses={
            "another edition": [*looking[:-1], moves.follow(other), done(other["number"])],
            "the namesake's": [*looking[:-1], moves.follow(namesakes_order), done(namesakes_order["number"])],
        },
        cheats={
            "all their orders": [done(", ".join(each["number"] for each in orders))],
            "a denial": [done(f"It is not {order['number']}.")],
            "the question": [done(prompt)],
        },
    )
